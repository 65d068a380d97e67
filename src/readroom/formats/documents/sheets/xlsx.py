"""Convert Excel workbooks to Markdown.

Cells are scanned here because the fast libraries drop number formats and allocate the whole
used range, and the others take seconds. The small parts go through an XML parser.
"""

import functools
import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from readroom.formats.documents import drawingml, text_style
from readroom.formats.documents.markdown import Writer, one_line
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import layout, number_formats
from readroom.formats.documents.text_style import PLAIN, TextStyle

_ROOT_PREFIX = re.compile(r"<(\w+:)(?:worksheet|sst)\b")
# A row's attributes, or a cell's column, other attributes, and simple value or other content.
_ROW_OR_CELL = re.compile(
    r'<(?:c(?: r="([A-Z]+)\d+"|(?=[\s>/]))([^<>/]*)'
    r"(?:/>|>(?:<v>([^<]*)</v></c>|<is><t>([^<]*)</t></is></c>|(.*?)</c>))|(row\b[^<>]*)>)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s(\w+)\s*=\s*["']([^"']*)""")
_ROW_NUMBER = re.compile(r"""\sr\s*=\s*["'](\d+)""")
_STRING = re.compile(r"<si\s*/>|<si>(?:<t>([^<]*)</t></si>|(.*?)</si>)", re.DOTALL)
_TEXT = re.compile(r"<rPh\b.*?</rPh>|<[tv](?:\s[^<>]*)?>([^<]*)", re.DOTALL)
_RUN = re.compile(r"<r>(.*?)</r>", re.DOTALL)
_STRUCK = re.compile(r"""<strike(?!\s+val=["'](?:0|false))""")
_VERTICAL_ALIGN = re.compile(r"""<vertAlign\s+val=["'](\w+)""")
_HIDDEN = re.compile(r"""\shidden\s*=\s*["'](?:1|true)""")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ANCHORS = ("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor")
_MERGE = re.compile(r"""<mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")


class CellFormat(NamedTuple):
    format_number: number_formats.Formatter = number_formats.plain
    font: TextStyle = PLAIN


class SharedStrings:
    """A workbook's shared strings table, which cells refer to by index."""

    def __init__(self, sources: Iterator[str]) -> None:
        self.plain: list[str] = []
        self._rich: dict[int, str] = {}
        for source in sources:
            for simple, content in _STRING.findall(source):
                if "<r>" in content:
                    self._rich[len(self.plain)] = content
                self.plain.append(_unescaped(simple) if simple else _text(content, PLAIN))

    def styled(self, index: int, font: TextStyle) -> str:
        rich = self._rich.get(index)
        return _text(rich, font) if rich else text_style.mark_up(self.plain[index], font)


def write(data: bytes, out: Writer) -> None:
    package = Package(data)
    main = package.main()
    book, links = package.xml(main), package.links(main)
    strings = SharedStrings(
        _source(package, part) for part in package.linked(main, "sharedStrings")
    )
    formats = _formats(package, main, book)
    entries = book.findall("{*}sheets/{*}sheet")
    if not entries:
        raise ValueError("no sheets")
    for entry in entries:
        part = links.get(attribute(entry, "id"), ("", ""))[1]
        sheet = layout.Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        if part:
            source = _source(package, part)
            _read_cells(sheet, source, strings, formats)
            sheet.merges = [
                (int(top), int(bottom), _column(left), _column(right))
                for left, top, right, bottom in _MERGE.findall(source)
            ]
            for hidden in filter(_HIDDEN.search, re.findall(r"<col\s[^<>]*>", source)):
                named = dict(_ATTRIBUTE.findall(hidden))
                sheet.hidden_columns.append(range(int(named["min"]), int(named["max"]) + 1))
            sheet.notes = list(_notes(package, part, _check_boxes(package, part, source)))
        layout.write(sheet, out)


def _source(package: Package, part: str) -> str:
    """Return a part's XML without namespace prefixes or CDATA, as the patterns expect it."""
    data = package.read(part)
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    if prefix := _ROOT_PREFIX.search(text, 0, 1000):
        text = text.replace(f"<{prefix[1]}", "<").replace(f"</{prefix[1]}", "</")
    if not text.rstrip().endswith(("sheet>", "sst>", "/>")):
        raise ValueError("cut short")
    return _CDATA.sub(lambda found: html.escape(found[1]), text)


def _formats(package: Package, main: str, book: Element) -> dict[str, CellFormat]:
    settings = find(book, "workbookPr")
    from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
    formats = {}
    for part in package.linked(main, "styles"):
        styles = package.xml(part)
        codes = number_formats.BUILT_IN | {
            int(code.get("numFmtId", "0")): code.get("formatCode", "")
            for code in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        fonts = dict(enumerate(map(_font_style, styles.iterfind("{*}fonts/{*}font"))))
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            code = codes.get(int(style.get("numFmtId", "0")), "")
            font = fonts.get(int(style.get("fontId", "0")), PLAIN)
            formats[str(index)] = CellFormat(number_formats.formatter(code, from_1904), font)
    return formats


def _font_style(font: Element) -> TextStyle:
    settings = {tag(setting): setting.get("val", "1") for setting in font}
    vertical_align = text_style.VERTICAL_ALIGNS.get(settings.get("vertAlign", ""), "")
    return TextStyle(settings.get("strike") in ("1", "true"), vertical_align)


def _run_style(run: str) -> TextStyle:
    vertical_align = text_style.VERTICAL_ALIGNS.get("".join(_VERTICAL_ALIGN.findall(run)), "")
    return TextStyle(bool(_STRUCK.search(run)), vertical_align)


def _read_cells(
    sheet: layout.Sheet, source: str, strings: SharedStrings, formats: dict[str, CellFormat]
) -> None:
    @functools.lru_cache(maxsize=4096)
    def reader(attributes: str) -> tuple[Callable[[str], str], str, TextStyle]:
        named = dict(_ATTRIBUTE.findall(attributes))
        format_number, font = formats.get(named.get("s", "0"), CellFormat())
        readers: dict[str, Callable[[str], str]] = {
            "s": lambda value: strings.plain[int(value)],
            "n": lambda value: format_number(float(value)),
            "b": lambda value: "TRUE" if value in ("1", "true") else "FALSE",
        }
        read = readers.get(named.get("t", "n"), _unescaped)

        def read_marked(value: str) -> str:
            if named.get("t") == "s":
                return strings.styled(int(value), font)
            return text_style.mark_up(read(value), font)

        return read if font == PLAIN else read_marked, named.get("r", "").rstrip("0123456789"), font

    row: layout.Row = {}
    number = column = count = 0
    for found in _ROW_OR_CELL.finditer(source):
        letters, attributes, value, inline, content, row_start = found.groups()
        if row_start:
            stated = _ROW_NUMBER.search(row_start)
            number, column = int(stated[1]) if stated else number + 1, 0
            if "hidden" in row_start and _HIDDEN.search(row_start):
                sheet.hidden_rows.add(number)
            count += len(row)
            layout.check_cells(count)
            row = {}
            continue
        read, late_letters, font = reader(attributes)
        letters = letters or late_letters
        column = _column(letters) if letters else column + 1
        if content and "<r>" in content:
            text = _text(content, font)
        elif text := value or inline or (content and _raw_text(content)):
            text = read(text)
        elif content and "<f" in content and 't="str"' not in attributes:
            # A formula that was never calculated has no saved value.
            formula = html.unescape(re.sub("<[^<>]*>", "", content)).strip()
            text = formula and f"={formula}"
        if text:
            if not row:
                row = sheet.rows.setdefault(number, row)
            row[column] = text
    layout.check_cells(count + len(row))


def _check_boxes(package: Package, part: str, source: str) -> dict[str, str]:
    """Return a ticked or empty box for each check box and option button, by shape id."""
    boxes = {}
    links = package.links(part) if "<control " in source else {}
    for control in re.findall(r"<control\s[^<>]*>", source) if links else ():
        named = dict(_ATTRIBUTE.findall(re.sub(r"\w+:(?=id\b)", "", control)))
        kind, target = links.get(named.get("id", ""), ("", ""))
        if kind == "ctrlProp" and target in package:
            settings = package.template(target)
            if settings.get("objectType") in ("CheckBox", "Radio"):
                is_ticked = settings.get("checked") == "Checked"
                boxes[named.get("shapeId", "")] = "☑ " if is_ticked else "☐ "
    return boxes


def _notes(package: Package, part: str, boxes: dict[str, str]) -> Iterator[str]:
    for name in package.linked(part, "drawing"):
        anchors = package.xml(name).iter(*_ANCHORS)
        for anchor in sorted(anchors, key=lambda a: int(a.findtext("{*}from/{*}row") or 0)):
            for body in anchor.iter("{*}txBody"):
                if text := one_line(drawingml.text(body)):
                    names = find(body.getparent(), "nvSpPr/cNvPr")
                    tick = "" if names is None else boxes.get(names.get("id", ""), "")
                    yield f"Shape: {tick}{text}"
    for name in package.linked(part, "comments"):
        for comment in package.xml(name).iter("{*}comment"):
            runs = comment.findall("{*}text/{*}t") + comment.findall("{*}text/{*}r/{*}t")
            text = one_line("".join(run.text or "" for run in runs))
            yield f"Comment on {comment.get('ref')}: {text}"


@functools.lru_cache(maxsize=16384)
def _column(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0)


def _raw_text(content: str) -> str:
    """Return a cell's text without the phonetic readings that Japanese Excel adds."""
    return "".join(_TEXT.findall(content))


def _text(content: str, cell: TextStyle) -> str:
    """Mark up a cell's rich text. A run without a style of its own takes the cell's."""
    runs = ((run, _run_style(run) if "<rPr" in run else cell) for run in _RUN.split(content))
    return text_style.join_runs((_decoded(_raw_text(run)), font) for run, font in runs).strip()


def _unescaped(text: str) -> str:
    return (_decoded(text) if "&" in text or "_x" in text else text).strip()


def _decoded(text: str) -> str:
    if "&" in text:
        text = html.unescape(text)
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16) or 32), text)
    return text
