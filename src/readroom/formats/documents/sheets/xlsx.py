"""Excel workbooks.

Cells are scanned here because the fast libraries drop number formats and allocate the whole
used range, and the others take seconds. The small parts go through an XML parser.
"""

import functools
import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from readroom.formats.documents import drawingml, text_style
from readroom.formats.documents.markdown import Writer, flat
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import layout, masks, number_formats
from readroom.formats.documents.text_style import PLAIN, Look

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
_SHIFT = re.compile(r"""<vertAlign\s+val=["'](\w+)""")
_HIDDEN = re.compile(r"""\shidden\s*=\s*["'](?:1|true)""")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_MERGE = re.compile(r"""<mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")


class Style(NamedTuple):
    show: number_formats.Formatter = masks.plain
    look: Look = PLAIN


class Strings:
    """The texts that cells share."""

    def __init__(self, sources: Iterator[str]) -> None:
        self.plain: list[str] = []
        self._rich: dict[int, str] = {}
        for source in sources:
            for simple, content in _STRING.findall(source):
                if "<r>" in content:
                    self._rich[len(self.plain)] = content
                self.plain.append(_unescaped(simple) if simple else _text(content, PLAIN))

    def shown(self, index: int, look: Look) -> str:
        rich = self._rich.get(index)
        return _text(rich, look) if rich else text_style.marked(self.plain[index], look)


def write(data: bytes, out: Writer) -> None:
    package = Package(data)
    main = package.main()
    book, links = package.xml(main), package.links(main)
    strings = Strings(_source(package, part) for part in package.linked(main, "sharedStrings"))
    formats = _formats(package, main, book)
    entries = book.findall("{*}sheets/{*}sheet")
    if not entries:
        raise ValueError("no sheets")
    for entry in entries:
        part = links.get(attribute(entry, "id"), ("", ""))[1]
        sheet = layout.Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        if part:
            source = _source(package, part)
            _fill(sheet, source, strings, formats)
            sheet.merges = [
                (int(top), int(bottom), _column(left), _column(right))
                for left, top, right, bottom in _MERGE.findall(source)
            ]
            for hidden in filter(_HIDDEN.search, re.findall(r"<col\s[^<>]*>", source)):
                named = dict(_ATTRIBUTE.findall(hidden))
                sheet.hidden_columns.append(range(int(named["min"]), int(named["max"]) + 1))
            sheet.notes = list(_notes(package, part, _ticks(package, part, source)))
        layout.write(sheet, out)


def _source(package: Package, part: str) -> str:
    """A part's XML in the one spelling that the patterns expect."""
    data = package.read(part)
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    if prefix := _ROOT_PREFIX.search(text, 0, 1000):
        text = text.replace(f"<{prefix[1]}", "<").replace(f"</{prefix[1]}", "</")
    if not text.rstrip().endswith(("sheet>", "sst>", "/>")):
        raise ValueError("cut short")
    return _CDATA.sub(lambda found: html.escape(found[1]), text)


def _formats(package: Package, main: str, book: Element) -> dict[str, Style]:
    settings = find(book, "workbookPr")
    from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
    formats = {}
    for part in package.linked(main, "styles"):
        styles = package.xml(part)
        codes = number_formats.BUILT_IN | {
            int(code.get("numFmtId", "0")): code.get("formatCode", "")
            for code in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        fonts = dict(enumerate(map(_font_look, styles.iterfind("{*}fonts/{*}font"))))
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            code = codes.get(int(style.get("numFmtId", "0")), "")
            look = fonts.get(int(style.get("fontId", "0")), PLAIN)
            formats[str(index)] = Style(number_formats.formatter(code, from_1904), look)
    return formats


def _font_look(font: Element) -> Look:
    settings = {tag(setting): setting.get("val", "1") for setting in font}
    shift = text_style.SHIFTS.get(settings.get("vertAlign", ""), "")
    return Look(settings.get("strike") in ("1", "true"), shift)


def _run_look(run: str) -> Look:
    shift = text_style.SHIFTS.get("".join(_SHIFT.findall(run)), "")
    return Look(bool(_STRUCK.search(run)), shift)


def _fill(sheet: layout.Sheet, source: str, strings: Strings, formats: dict[str, Style]) -> None:
    @functools.lru_cache(maxsize=4096)
    def reader(attributes: str) -> tuple[Callable[[str], str], str, Look]:
        named = dict(_ATTRIBUTE.findall(attributes))
        show, look = formats.get(named.get("s", "0"), Style())
        readers: dict[str, Callable[[str], str]] = {
            "s": lambda value: strings.plain[int(value)],
            "n": lambda value: show(float(value)),
            "b": lambda value: "TRUE" if value in ("1", "true") else "FALSE",
        }
        read = readers.get(named.get("t", "n"), _unescaped)

        def read_marked(value: str) -> str:
            is_shared = named.get("t") == "s"
            return (
                strings.shown(int(value), look)
                if is_shared
                else text_style.marked(read(value), look)
            )

        return read if look == PLAIN else read_marked, named.get("r", "").rstrip("0123456789"), look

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
        read, late_letters, look = reader(attributes)
        letters = letters or late_letters
        column = _column(letters) if letters else column + 1
        if content and "<r>" in content:
            text = _text(content, look)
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


def _ticks(package: Package, part: str, source: str) -> dict[str, str]:
    """The state of each check box and option button, by the id of its shape."""
    ticks = {}
    links = package.links(part) if "<control " in source else {}
    for control in re.findall(r"<control\s[^<>]*>", source) if links else ():
        named = dict(_ATTRIBUTE.findall(re.sub(r"\w+:(?=id\b)", "", control)))
        kind, target = links.get(named.get("id", ""), ("", ""))
        if kind == "ctrlProp" and target in package:
            settings = package.template(target)
            if settings.get("objectType") in ("CheckBox", "Radio"):
                is_ticked = settings.get("checked") == "Checked"
                ticks[named.get("shapeId", "")] = "☑ " if is_ticked else "☐ "
    return ticks


def _notes(package: Package, part: str, ticks: dict[str, str]) -> Iterator[str]:
    for name in package.linked(part, "drawing"):
        anchors = package.xml(name).iter(
            "{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor"
        )
        for anchor in sorted(anchors, key=lambda a: int(a.findtext("{*}from/{*}row") or 0)):
            for body in anchor.iter("{*}txBody"):
                if text := flat(drawingml.text(body)):
                    names = find(body.getparent(), "nvSpPr/cNvPr")
                    tick = "" if names is None else ticks.get(names.get("id", ""), "")
                    yield f"Shape: {tick}{text}"
    for name in package.linked(part, "comments"):
        for comment in package.xml(name).iter("{*}comment"):
            runs = comment.findall("{*}text/{*}t") + comment.findall("{*}text/{*}r/{*}t")
            yield f"Comment on {comment.get('ref')}: {flat(''.join(t.text or '' for t in runs))}"


@functools.lru_cache(maxsize=16384)
def _column(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0)


def _raw_text(content: str) -> str:
    """Without the readings that Japanese Excel saves beside what was typed."""
    return "".join(_TEXT.findall(content))


def _text(content: str, cell: Look) -> str:
    """A run with no settings of its own looks like its cell."""
    runs = ((run, _run_look(run) if "<rPr" in run else cell) for run in _RUN.split(content))
    return text_style.joined((_decoded(_raw_text(run)), look) for run, look in runs).strip()


def _unescaped(text: str) -> str:
    return (_decoded(text) if "&" in text or "_x" in text else text).strip()


def _decoded(text: str) -> str:
    if "&" in text:
        text = html.unescape(text)
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16) or 32), text)
    return text
