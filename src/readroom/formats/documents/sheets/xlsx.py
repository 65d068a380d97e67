"""Convert Excel workbooks to Markdown.

Cells are read here because the fast libraries drop number formats and allocate the whole used
range, and the others take seconds. Sheets and shared strings are parsed as streams.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from readroom.formats.documents import METAFILES, arrows, drawingml, markdown, text_style
from readroom.formats.documents.markdown import Writer, one_line
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import layout, number_formats
from readroom.formats.documents.text_style import PLAIN, TextStyle

type Runs = list[tuple[str, TextStyle | None]]  # A run without a style takes its cell's.

_TRUE = ("1", "true")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ANCHORS = ("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor")
_SHEET_TAGS = ("row", "col", "mergeCell", "control", "hyperlink", "oleObject", "headerFooter")
_CELL = re.compile(r"([A-Z]+)(\d+)")
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"[,)]')
_HEADER_CODE = re.compile(r'&(?:(&)|"[^"]*"|K[\dA-F+-]{6}|\d+|([LCR])|[A-Z])')
_PAGE_NUMBER = re.compile(r"(?:\W|page|of|ページ)*", re.IGNORECASE)
_IN_CELLS = "xl/richData/richValueRel.xml"
_RANGE = re.compile(r"([A-Z]+)(\d+):([A-Z]+)(\d+)")


class CellFormat(NamedTuple):
    format_number: number_formats.Formatter = number_formats.plain
    font: TextStyle = PLAIN


def write(data: bytes, out: Writer) -> None:
    package = Package(data)
    main = package.main()
    book, links = package.xml(main), package.links(main)
    parts = package.linked(main, "sharedStrings")
    strings = [_string(item) for part in parts for item in package.elements(part, "si")]
    formats = _formats(package, main, book)
    entries = book.findall("{*}sheets/{*}sheet")
    if not entries:
        raise ValueError("no sheets")
    for entry in entries:
        if entry.get("state") == "veryHidden":
            layout.write_very_hidden(out)
            continue
        part = links.get(attribute(entry, "id"), ("", ""))[1]
        sheet = layout.Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        if part:
            _read_sheet(sheet, package, part, strings, formats, out)
        layout.write(sheet, out)
    for name in () if out.omitted else package.linked(_IN_CELLS, "image"):
        load = functools.partial(package.picture, name)
        out.add("Shape: " + out.picture(load, "in one of this workbook's cells", name))


def _formats(package: Package, main: str, book: Element) -> dict[str, CellFormat]:
    settings = find(book, "workbookPr")
    from_1904 = settings is not None and settings.get("date1904") in _TRUE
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
    return TextStyle(settings.get("strike") in _TRUE, vertical_align)


def _read_sheet(
    sheet: layout.Sheet,
    package: Package,
    part: str,
    strings: list[str | Runs],
    formats: dict[str, CellFormat],
    out: Writer,
) -> None:
    controls, graphics = {}, drawingml.Graphics(package, part, out)
    number = count = 0
    for element in package.elements(part, *_SHEET_TAGS):
        kind, is_hidden = tag(element), element.get("hidden") in _TRUE
        if kind == "row" and not (element.text or "").strip():  # An anchor's row holds a number.
            number = int(element.get("r") or number + 1)
            if is_hidden:
                sheet.hidden_rows.add(number)
            if row := _row(element, strings, formats, sheet):
                sheet.rows.setdefault(number, {}).update(row)
                layout.check_cells(count := count + len(row))
        elif kind == "col" and is_hidden:
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            sheet.hidden_columns.append(range(first, last + 1))
        elif kind == "mergeCell" and (found := _RANGE.match(element.get("ref", ""))):
            left, top, right, bottom = found.groups()
            sheet.merges.append((int(top), int(bottom), _column(left), _column(right)))
        elif kind == "control":
            controls[element.get("shapeId", "")] = attribute(element, "id")
        elif kind == "hyperlink" and (found := _CELL.match(element.get("ref", ""))):
            target = graphics.links.get(attribute(element, "id"), ("", ""))[1]
            text = sheet.rows.get(int(found[2]), {}).get(_column(found[1]), "")
            sheet.add_link(text, f"{target}#{element.get('location', '')}".rstrip("#"))
        elif kind == "oleObject":
            sheet.add_shapes(
                b for b in graphics.blocks(element) if f"Shape: {b}" not in sheet.notes[-1:]
            )
        elif kind == "headerFooter":
            for margin in element:
                text = _HEADER_CODE.sub(
                    lambda code: code[1] or " " * bool(code[2]), margin.text or ""
                )
                if not _PAGE_NUMBER.fullmatch(text):
                    sheet.notes.append(
                        f"<!-- page {tag(margin)[-6:].lower()}: {one_line(text)} -->"
                    )
    sheet.add_shapes(_shapes(package, part, _check_boxes(package, part, controls), out))
    sheet.notes += _comments(package, part)


def _row(
    cells: Element, strings: list[str | Runs], formats: dict[str, CellFormat], sheet: layout.Sheet
) -> layout.Row:
    namespace = str(cells.tag).removesuffix("row")
    value_tag, inline_tag = namespace + "v", namespace + "is"
    row, column, unformatted = {}, 0, CellFormat()
    for cell in cells.iterchildren(namespace + "c"):
        address, kind = cell.get("r"), cell.get("t", "n")
        column = _column(address.rstrip("0123456789")) if address else column + 1
        format_number, font = formats.get(cell.get("s", "0"), unformatted)
        content: str | Runs = ""
        link = None
        # A list is quicker to make than lxml's iterator.
        for child in cell[:]:  # type: ignore[index]
            if (name := child.tag) == inline_tag:
                content = _string(child)
            elif name != value_tag:
                # A formula that was never calculated has no saved value.
                if tag(child) == "f" and (formula := child.text):
                    content = "" if kind == "str" else f"={formula.strip()}"
                    link = _LINK_FORMULA.match(formula)
            elif value := child.text:
                if kind == "n":
                    content = format_number(float(value))
                elif kind == "s":
                    content = strings[int(value)]
                elif value == "#VALUE!" and cell.get("vm"):  # What is saved for older programs.
                    content = "[Picture or linked data]"
                elif kind == "b":
                    content = "TRUE" if value.strip() in _TRUE else "FALSE"
                else:
                    content = _unescaped(value).strip()
        if not isinstance(content, str):
            content = text_style.join_runs((run, own or font) for run, own in content).strip()
        elif font != PLAIN:
            content = text_style.mark_up(content, font)
        if content:
            row[column] = content
            if link:
                sheet.add_link(content, link[1])
    return row


def _string(item: Element) -> str | Runs:
    """Return a string's text or rich runs, without the readings that Japanese Excel adds."""
    if len(item) == 1 and str((only := item[0]).tag).endswith("}t"):
        return _unescaped(only.text or "").strip()
    runs: Runs = []
    for run in (item, *item.iterchildren("{*}r")):
        font = next(map(_font_style, run.iterchildren("{*}rPr")), None)
        runs += [(_unescaped(text.text or ""), font) for text in run.iterchildren("{*}t")]
    return runs if any(font for _, font in runs) else "".join(text for text, _ in runs).strip()


def _check_boxes(package: Package, part: str, controls: dict[str, str]) -> dict[str, str]:
    """Return a ticked or empty box for each check box and option button, by shape id."""
    boxes = {}
    links = package.links(part) if controls else {}
    for shape, link in controls.items():
        kind, target = links.get(link, ("", ""))
        if kind == "ctrlProp" and target in package:
            settings = package.template(target)
            if settings.get("objectType") in ("CheckBox", "Radio"):
                boxes[shape] = "☑ " if settings.get("checked") == "Checked" else "☐ "
    return boxes


def _shapes(package: Package, part: str, boxes: dict[str, str], out: Writer) -> Iterator[str]:
    for name in package.linked(part, "drawing"):
        drawing, graphics = package.xml(name), drawingml.Graphics(package, name, out)
        anchors = drawing.iter(*_ANCHORS)
        for anchor in sorted(anchors, key=lambda a: int(a.findtext("{*}from/{*}row") or 0)):
            for body in anchor.iter("{*}txBody"):
                is_second_copy = next(body.iterancestors("{*}Fallback"), None) is not None
                if not is_second_copy and (text := one_line(drawingml.text(body, graphics.links))):
                    names = find(body.getparent(), "nvSpPr/cNvPr")
                    tick = "" if names is None else boxes.get(names.get("id", ""), "")
                    yield tick + markdown.link(text, drawingml.hyperlink(names, graphics.links))
            yield from graphics.within(anchor)
        yield from dict.fromkeys(arrows.describe(drawing))
    for name in package.linked(part, "vmlDrawing"):  # Pictures in headers, and objects' previews.
        for picture in package.linked(name, "image"):
            if not picture.lower().endswith(METAFILES):
                yield out.picture(functools.partial(package.picture, picture), name=picture)


def _comments(package: Package, part: str) -> Iterator[str]:
    for name in package.linked(part, "comments"):
        for comment in package.xml(name).iter("{*}comment"):
            runs = comment.findall("{*}text/{*}t") + comment.findall("{*}text/{*}r/{*}t")
            text = one_line("".join(run.text or "" for run in runs))
            yield f"Comment on {comment.get('ref')}: {text}"


@functools.lru_cache(maxsize=16384)
def _column(letters: str) -> int:
    return functools.reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters, 0)


def _unescaped(text: str) -> str:
    """Decode the `_x000D_` escapes that Excel writes for characters that XML cannot hold."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16) or 32), text) if "_x" in text else text
