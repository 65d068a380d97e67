"""OpenDocument spreadsheets. A cell holds its text as shown, beside its value."""

import math
import re
from collections.abc import Iterator
from typing import Any

from readroom.formats.documents import errors, text_style
from readroom.formats.documents.markdown import Writer, flat
from readroom.formats.documents.ooxml import Element, Package, attribute, find, tag
from readroom.formats.documents.sheets import layout, masks, number_formats
from readroom.formats.documents.text_style import PLAIN, Look

_MANIFEST = "META-INF/manifest.xml"
_MOST_SPACES = 100
_NUMBER = re.compile(r"(?P<before>\D*)(?P<digits>\d[\d,]*(?:\.(?P<decimals>\d+))?)(?P<after>\D*)")

type Styles = dict[str, dict[str, Any]]  # By name, the fields of a `Look` that each sets.


def write(data: bytes, out: Writer) -> None:
    package = Package(data)
    if _MANIFEST in package and b"encryption-data" in package.read(_MANIFEST):
        raise errors.encrypted()
    content = package.xml("content.xml")
    book = find(content, "body/spreadsheet")
    if book is None:
        raise ValueError("not a spreadsheet")
    hidden = {
        attribute(style, "name")
        for style in content.iterfind("{*}automatic-styles/{*}style")
        if attribute(find(style, "table-properties"), "display") == "false"
    }
    styles = {
        attribute(style, "name"): _settings(find(style, "text-properties"))
        for style in content.iterfind("{*}automatic-styles/{*}style")
    }
    for table in book.iterfind("{*}table"):
        sheet = layout.Sheet(attribute(table, "name"), attribute(table, "style-name") in hidden)
        _fill(sheet, table, styles)
        for shape in table.iter("{*}annotation", "{*}custom-shape", "{*}text-box"):
            if text := flat(_paragraphs(shape, styles, PLAIN)):
                sheet.notes.append(
                    f"{'Comment' if tag(shape) == 'annotation' else 'Shape'}: {text}"
                )
        layout.write(sheet, out)


def _settings(properties: Element | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    lines = [attribute(properties, f"text-line-through-{part}") for part in ("type", "style")]
    if any(lines):
        found["struck"] = "none" not in lines
    if position := attribute(properties, "text-position"):
        found["shift"] = text_style.shift_by(position)
    return found


def _columns(table: Element) -> list[Element]:
    columns: list[Element] = []
    for column in table.iter("{*}table-column"):
        width = min(int(attribute(column, "number-columns-repeated", "1")), layout.MOST_COLUMNS)
        if len(columns) < layout.MOST_COLUMNS:
            columns += [column] * width
    return columns


def _is_hidden(line: Element) -> bool:
    return attribute(line, "visibility", "visible") != "visible"


def _fill(sheet: layout.Sheet, table: Element, styles: Styles) -> None:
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
            if len(cell) and (text := _shown(cell, styles, Look(**styles.get(style, {})))):
                layout.check_cells(count + len(row) + width)
                row |= dict.fromkeys(range(column, column + width), text)
                down, across = (
                    int(attribute(cell, f"number-{way}-spanned", "1")) - 1
                    for way in ("rows", "columns")
                )
                if down or across:
                    sheet.merges.append((number, number + down, column, column + across))
            column += width
        height = max(int(attribute(source, "number-rows-repeated", "1")), 1)
        if row:
            count += len(row) * height
            layout.check_cells(count)
            sheet.rows |= {number + offset: dict(row) for offset in range(height)}
            sheet.hidden_rows.update(range(number, number + height * _is_hidden(source)))
        number += height


def _shown(cell: Element, styles: Styles, look: Look) -> str:
    kind = attribute(cell, "value-type")
    if kind in ("", "string"):
        return _paragraphs(cell, styles, look)
    return text_style.marked(_value(cell, kind, _paragraphs(cell, {}, PLAIN)), look)


def _value(cell: Element, kind: str, text: str) -> str:
    if kind == "date":
        date = attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00")
        return f"{date} ({text})" if text.startswith(number_formats.ERA_NAMES) else date
    if kind == "percentage":
        return number_formats.percentage(float(attribute(cell, "value")))
    return _number(float(attribute(cell, "value")), text) if kind in ("float", "currency") else text


def _number(value: float, shown: str) -> str:
    """With the units and the zeros that are shown, and the digits that are not."""
    digits = re.sub(r"\D", "", shown)
    if digits and float(digits) == value and not re.search(r"\d[.,'\s]\d", shown):
        return masks.without_currency(shown).strip()
    if not (parts := _NUMBER.fullmatch(shown)):
        if not digits and any(map(str.isalpha, shown)):
            return f"{shown} ({masks.plain(value)})"
        return shown if shown[:1].isalpha() else masks.plain(value)
    size, decimals = float(parts["digits"].replace(",", "")), len(parts["decimals"] or "")
    scale = max(round(math.log(abs(value) / size, 1000)), 0) if size and value else 0
    if scale == 1 and decimals == 3:  # The point groups thousands, as in German.
        scale = decimals = 0
    before, after = (masks.without_currency(parts[side]) for side in ("before", "after"))
    mask = "0." + "0" * decimals + "," * scale
    return masks.Mask(before.rstrip("-\u2212(▲△"), mask, after.lstrip(")"), None).show(value)


def _paragraphs(parent: Element, styles: Styles, look: Look) -> str:
    lines = (text_style.joined(_runs(one, styles, look)) for one in parent.iterfind("{*}p"))
    return "\n".join(lines).strip()


def _runs(element: Element, styles: Styles, look: Look) -> Iterator[tuple[str, Look]]:
    name = tag(element)
    if name == "s":
        yield " " * min(int(attribute(element, "c", "1")), _MOST_SPACES), look
    elif (fixed := {"tab": "\t", "line-break": "\n", "ruby-text": ""}.get(name)) is not None:
        yield fixed, look
    else:
        if name == "span":
            look = look._replace(**styles.get(attribute(element, "style-name"), {}))
        yield element.text or "", look
        for child in element:
            yield from _runs(child, styles, look)
            yield child.tail or "", look
