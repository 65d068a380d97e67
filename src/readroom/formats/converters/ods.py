"""OpenDocument spreadsheets. A cell holds its text as shown, beside its value."""

from collections.abc import Iterator

from readroom.formats.converters import grid, looks, numbers, refusals
from readroom.formats.converters.looks import PLAIN, Look
from readroom.formats.converters.markdown import Writer, flat
from readroom.formats.converters.package import Element, Package, attribute, find, tag

_MANIFEST = "META-INF/manifest.xml"
_MOST_SPACES = 100
_MOST_COLUMNS = 16384

Styles = dict[str, dict[str, bool]]  # By name, the fields of a `Look` that each sets.


def write(data: bytes, out: Writer) -> None:
    package = Package(data)
    if _MANIFEST in package and b"encryption-data" in package.read(_MANIFEST):
        raise refusals.encrypted()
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
        sheet = grid.Sheet(attribute(table, "name"), attribute(table, "style-name") in hidden)
        _fill(sheet, table, styles)
        for shape in table.iter("{*}annotation", "{*}custom-shape", "{*}text-box"):
            if text := flat(_paragraphs(shape, styles, PLAIN)):
                sheet.notes.append(
                    f"{'Comment' if tag(shape) == 'annotation' else 'Shape'}: {text}"
                )
        grid.write(sheet, out)


def _settings(properties: Element | None) -> dict[str, bool]:
    found = {}
    lines = [attribute(properties, f"text-line-through-{part}") for part in ("type", "style")]
    if any(lines):
        found["struck"] = "none" not in lines
    if position := attribute(properties, "text-position"):
        found["raised"] = not position.startswith(("0", "-", "sub"))
    return found


def _column_styles(table: Element) -> list[str]:
    names: list[str] = []
    for column in table.iter("{*}table-column"):
        width = min(int(attribute(column, "number-columns-repeated", "1")), _MOST_COLUMNS)
        if len(names) < _MOST_COLUMNS:
            names += [attribute(column, "default-cell-style-name")] * width
    return names


def _fill(sheet: grid.Sheet, table: Element, styles: Styles) -> None:
    defaults = dict(enumerate(_column_styles(table)))
    number = count = 0
    for source in table.iter("{*}table-row"):
        row: grid.Row = {}
        column = 0
        for cell in source:
            width = int(attribute(cell, "number-columns-repeated", "1"))
            style = attribute(cell, "style-name", defaults.get(column, "")) if len(cell) else ""
            if len(cell) and (text := _shown(cell, styles, Look(**styles.get(style, {})))):
                grid.check_cells(count + len(row) + width)
                row |= dict.fromkeys(range(column, column + width), text)
                if (span := int(attribute(cell, "number-rows-spanned", "1"))) > 1:
                    sheet.merges.append((number, number + span - 1, column))
            column += width
        height = max(int(attribute(source, "number-rows-repeated", "1")), 1)
        if row:
            count += len(row) * height
            grid.check_cells(count)
            sheet.rows |= {number + offset: dict(row) for offset in range(height)}
        number += height


def _shown(cell: Element, styles: Styles, look: Look) -> str:
    kind = attribute(cell, "value-type")
    if kind in ("", "string"):
        return _paragraphs(cell, styles, look)
    return looks.marked(_value(cell, kind, _paragraphs(cell, {}, PLAIN)), look)


def _value(cell: Element, kind: str, text: str) -> str:
    if kind == "date":
        date = attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00")
        return f"{date} ({text})" if text.startswith(numbers.ERA_NAMES) else date
    if kind == "percentage":
        return numbers.percentage(float(attribute(cell, "value")))
    is_code = text[:1].isalpha() or (text.startswith("0") and text.replace("-", "").isdigit())
    if kind in ("float", "currency") and (text == "0" or not is_code):
        return numbers.plain(float(attribute(cell, "value")))
    return text


def _paragraphs(parent: Element, styles: Styles, look: Look) -> str:
    lines = (looks.joined(_runs(one, styles, look)) for one in parent.iterfind("{*}p"))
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
