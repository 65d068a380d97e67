"""Convert OpenDocument spreadsheets, whose cells hold both a value and its displayed text."""

import functools
import math
import re
from collections.abc import Iterator
from typing import Any

from readroom.formats.documents import arrows, errors, markdown, text_style
from readroom.formats.documents.markdown import Writer, one_line
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import layout, number_formats
from readroom.formats.documents.sheets.number_formats import Mask
from readroom.formats.documents.text_style import PLAIN, TextStyle

_MANIFEST = "META-INF/manifest.xml"
_MAX_SPACES = 100
_ENDS = ("start", "end")
_SIGNS = re.compile("[-\u2212()▲△]")
_AMOUNT = re.compile(r"(\D*)\d(?:[\d.,'\s]*\d)?(\D*)")  # With any way of grouping digits.
_NUMBER = re.compile(r"(?P<before>\D*)(?P<digits>\d[\d,]*(?:\.(?P<decimals>\d+))?)(?P<after>\D*)")

type Styles = dict[str, dict[str, Any]]  # By name, the fields of a `TextStyle` that each sets.


def write(data: bytes, out: Writer) -> None:
    package = Package(data)
    if _MANIFEST in package and any(True for _ in package.elements(_MANIFEST, "encryption-data")):
        raise errors.encrypted()
    content = package.xml("content.xml")
    book = find(content, "body/spreadsheet")
    if book is None:
        raise ValueError("not a spreadsheet")
    named = {attribute(s, "name"): s for s in content.iterfind("{*}automatic-styles/{*}style")}
    styles = {
        name: _text_style_fields(find(style, "text-properties")) for name, style in named.items()
    }
    for table in book.iterfind("{*}table"):
        properties = find(named.get(attribute(table, "style-name")), "table-properties")
        sheet = layout.Sheet(attribute(table, "name"), attribute(properties, "display") == "false")
        _read_cells(sheet, table, styles)
        shapes = table.iter("{*}custom-shape", "{*}text-box")
        sheet.add_shapes(one_line(_paragraphs(shape, styles, PLAIN)) for shape in shapes)
        sheet.add_shapes(_graphics(package, table, named, out))
        for link in table.iter("{*}a"):
            sheet.add_link("".join(map(str, link.itertext())), attribute(link, "href"))
        layout.write(sheet, out)


def _graphics(
    package: Package, table: Element, named: dict[str, Element], out: Writer
) -> Iterator[str]:
    for element in table.iter("{*}image", "{*}object", "{*}object-ole"):
        part, frame = attribute(element, "href").removeprefix("./"), element.getparent()
        if f"{part}/content.xml" in package:
            inner = package.template(f"{part}/content.xml")
            titles = (_paragraphs(title, {}, PLAIN) for title in inner.iter("{*}title"))
            label = "Object" if find(inner, "body/chart") is None else "Chart"
            yield f"{label}: {', '.join(titles)}"
            rows = inner.iter("{*}table-row")
            yield markdown.table([_paragraphs(cell, {}, PLAIN) for cell in row] for row in rows)
        elif part not in package:
            yield markdown.marker("Linked file, not fetched", part) if part else ""
        elif frame is not None and not part.startswith("ObjectReplacements/"):
            about = frame.findtext("{*}desc") or frame.findtext("{*}title") or ""
            label = "Embedded object" * (tag(element) != "image")
            yield out.picture(functools.partial(package.picture, part), about, part, label)
    shapes = table.iter("{*}custom-shape", "{*}rect", "{*}ellipse")
    labels = {attribute(one, "id", "-"): one_line(_paragraphs(one, {}, PLAIN)) for one in shapes}
    for line in table.iter("{*}connector"):
        style = find(named.get(attribute(line, "style-name")), "graphic-properties")
        first, last = (labels.get(attribute(line, f"{end}-shape")) or "?" for end in _ENDS)
        head, tail = (bool(attribute(style, f"marker-{end}")) for end in _ENDS)
        yield f"{first} {arrows.SIGNS[head, tail]} {last}"


def _text_style_fields(properties: Element | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    lines = [attribute(properties, f"text-line-through-{part}") for part in ("type", "style")]
    if any(lines):
        found["struck"] = "none" not in lines
    if position := attribute(properties, "text-position"):
        found["vertical_align"] = text_style.vertical_align_of(position)
    return found


def _columns(table: Element) -> list[Element]:
    columns: list[Element] = []
    for column in table.iter("{*}table-column"):
        width = min(int(attribute(column, "number-columns-repeated", "1")), layout.MAX_COLUMNS)
        if len(columns) < layout.MAX_COLUMNS:
            columns += [column] * width
    return columns


def _is_hidden(line: Element) -> bool:
    return attribute(line, "visibility", "visible") != "visible"


def _read_cells(sheet: layout.Sheet, table: Element, styles: Styles) -> None:
    columns = _columns(table)
    styled = {one: attribute(one, "default-cell-style-name") for one in set(columns)}
    hidden = set(filter(_is_hidden, styled))
    defaults = dict(enumerate(map(styled.__getitem__, columns)))
    sheet.hidden_columns = [range(at, at + 1) for at, one in enumerate(columns) if one in hidden]
    number = count = 0
    for source in table.iter("{*}table-row"):
        row: layout.Row = {}
        column = 0
        for cell in source:
            width = int(attribute(cell, "number-columns-repeated", "1"))
            style = attribute(cell, "style-name", defaults.get(column, "")) if len(cell) else ""
            if len(cell) and (text := _cell_text(cell, styles, TextStyle(**styles.get(style, {})))):
                layout.check_cells(count + len(row) + width)
                row |= dict.fromkeys(range(column, column + width), text)
                down, across = (
                    int(attribute(cell, f"number-{way}-spanned", "1")) - 1
                    for way in ("rows", "columns")
                )
                if down or across:
                    sheet.merges.append((number, number + down, column, column + across))
            if len(cell) and (note := cell.find("{*}annotation")) is not None:
                sheet.add_comment(number, column, _paragraphs(note, styles, PLAIN))
            column += width
        height = max(int(attribute(source, "number-rows-repeated", "1")), 1)
        if row:
            count += len(row) * height
            layout.check_cells(count)
            sheet.rows |= {number + offset: dict(row) for offset in range(height)}
            sheet.hidden_rows.update(range(number, number + height * _is_hidden(source)))
        number += height


def _cell_text(cell: Element, styles: Styles, style: TextStyle) -> str:
    kind = attribute(cell, "value-type")
    if kind in ("", "string"):
        return _paragraphs(cell, styles, style)
    return text_style.mark_up(_value(cell, kind, _paragraphs(cell, {}, PLAIN)), style)


def _value(cell: Element, kind: str, text: str) -> str:
    if kind == "date":
        date = attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00")
        return f"{date} ({text})" if text.startswith(number_formats.ERA_NAMES) else date
    if kind == "percentage":
        return number_formats.percentage(float(attribute(cell, "value")))
    return _number(float(attribute(cell, "value")), text) if kind in ("float", "currency") else text


def _number(value: float, displayed: str) -> str:
    """Format a cell's number at full precision, with the units and zeros that it displays."""
    digits = re.sub(r"\D", "", displayed)
    if digits and float(digits) == value and not re.search(r"\d[.,'\s]\d", displayed):
        return displayed.strip()
    if not (parts := _NUMBER.fullmatch(displayed)):
        if not digits and any(map(str.isalpha, displayed)):
            return f"{displayed} ({number_formats.plain(value)})"
        if found := _AMOUNT.fullmatch(displayed):
            before, after = (_SIGNS.sub("", some) for some in found.groups())
            return Mask(before, "0", after, None).apply(value)
        return displayed if displayed[:1].isalpha() else number_formats.plain(value)
    size, decimals = float(parts["digits"].replace(",", "")), len(parts["decimals"] or "")
    scale = max(round(math.log(abs(value) / size, 1000)), 0) if size and value else 0
    if scale == 1 and decimals == 3:  # The point groups thousands, as in German.
        scale = decimals = 0
    before, after = (_SIGNS.sub("", p) if value < 0 else p for p in parts.group("before", "after"))
    return Mask(before, "0." + "0" * decimals + "," * scale, after, None).apply(value)


def _paragraphs(parent: Element, styles: Styles, style: TextStyle) -> str:
    lines = (text_style.join_runs(_runs(one, styles, style)) for one in parent.iterfind("{*}p"))
    return "\n".join(lines).strip()


def _runs(element: Element, styles: Styles, style: TextStyle) -> Iterator[tuple[str, TextStyle]]:
    name = tag(element)
    if name == "s":
        yield " " * min(int(attribute(element, "c", "1")), _MAX_SPACES), style
    elif (fixed := {"tab": "\t", "line-break": "\n", "ruby-text": ""}.get(name)) is not None:
        yield fixed, style
    else:
        if name == "span":
            style = style._replace(**styles.get(attribute(element, "style-name"), {}))
        yield element.text or "", style
        for child in element:
            yield from _runs(child, styles, style)
            yield child.tail or "", style
