"""Convert Excel's binary workbooks with calamine, which also reads what xlrd calls damaged."""

import io
from collections.abc import Iterable

import python_calamine as calamine

from readroom.formats.documents import errors, ooxml
from readroom.formats.documents.markdown import Writer
from readroom.formats.documents.sheets import layout, number_formats

_GENERAL = number_formats.formatter("", from_1904=False)


def write(data: bytes, out: Writer) -> None:
    ooxml.refuse_encrypted(data)
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except calamine.PasswordError:
        raise errors.encrypted() from None
    written = {label for _, label in out.sections}  # By xlrd, before it gave up.
    for about in (one for one in book.sheets_metadata if f"sheet {one.name}" not in written):
        if about.visible == calamine.SheetVisibleEnum.VeryHidden:
            layout.write_very_hidden(out)
            continue
        sheet = layout.Sheet(about.name, about.visible == calamine.SheetVisibleEnum.Hidden)
        source, count = book.get_sheet_by_name(about.name, load_merged_cells=True), 0
        rows: Iterable[Iterable[object]] = source.to_python(False, preserve_errors=True)
        for number, row in enumerate(rows):
            sheet.rows[number] = {at: text for at, text in enumerate(map(_text, row)) if text}
            layout.check_cells(count := count + len(sheet.rows[number]))
        sheet.merges = [(a[0], b[0], a[1], b[1]) for a, b in source.merged_cell_ranges or ()]
        layout.write(sheet, out)


def _text(value: object) -> str:
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, float):
        return _GENERAL(value)
    return str(value).upper() if isinstance(value, bool) else str(value).strip()
