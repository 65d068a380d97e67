"""OpenDocument spreadsheets. A cell holds its text as shown, beside its value."""

from readroom.formats.converters import grid, numbers, refusals
from readroom.formats.converters.markdown import Writer, flat
from readroom.formats.converters.package import Element, Package, attribute, find, tag

_MANIFEST = "META-INF/manifest.xml"
_MOST_SPACES = 100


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
    for table in book.iterfind("{*}table"):
        sheet = grid.Sheet(attribute(table, "name"), attribute(table, "style-name") in hidden)
        _fill(sheet, table)
        for shape in table.iter("{*}annotation", "{*}custom-shape", "{*}text-box"):
            if text := flat(_paragraphs(shape)):
                sheet.notes.append(
                    f"{'Comment' if tag(shape) == 'annotation' else 'Shape'}: {text}"
                )
        grid.write(sheet, out)


def _fill(sheet: grid.Sheet, table: Element) -> None:
    number = count = 0
    for source in table.iter("{*}table-row"):
        row: grid.Row = {}
        column = 0
        for cell in source:
            width = int(attribute(cell, "number-columns-repeated", "1"))
            if len(cell) and (text := _shown(cell)):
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


def _shown(cell: Element) -> str:
    text, kind = _paragraphs(cell), attribute(cell, "value-type")
    if kind == "date":
        date = attribute(cell, "date-value").replace("T", " ").removesuffix(" 00:00:00")
        return f"{date} ({text})" if text.startswith(numbers.ERA_NAMES) else date
    if kind == "percentage":
        return numbers.percentage(float(attribute(cell, "value")))
    is_code = text[:1].isalpha() or (text.startswith("0") and text.replace("-", "").isdigit())
    if kind in ("float", "currency") and (text == "0" or not is_code):
        return numbers.plain(float(attribute(cell, "value")))
    return text


def _paragraphs(parent: Element) -> str:
    return "\n".join(map(_inline, parent.iterfind("{*}p"))).strip()


def _inline(element: Element) -> str:
    name = tag(element)
    if name == "s":
        return " " * min(int(attribute(element, "c", "1")), _MOST_SPACES)
    if (fixed := {"tab": "\t", "line-break": "\n", "ruby-text": ""}.get(name)) is not None:
        return fixed
    return (element.text or "") + "".join(_inline(child) + (child.tail or "") for child in element)
