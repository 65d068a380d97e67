"""Excel 97 to 2003 workbooks, through xlrd, which keeps their number formats."""

import io

import xlrd

from readroom.formats.converters import grid, numbers, refusals, xlsx
from readroom.formats.converters.markdown import Writer, flat
from readroom.formats.converters.package import refuse_encrypted


def write(data: bytes, out: Writer) -> None:
    if data.startswith(b"PK"):  # Exports often give a new workbook the old extension.
        xlsx.write(data, out)
        return
    refuse_encrypted(data)
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            ragged_rows=True,
            on_demand=True,
            logfile=io.StringIO(),  # The default is standard output.
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise refusals.encrypted() from None
        raise
    codes = {key: code.format_str or "" for key, code in book.format_map.items()} | numbers.BUILT_IN
    formats = [
        numbers.formatter(codes.get(style.format_key, ""), bool(book.datemode))
        for style in book.xf_list
    ]
    for index in range(book.nsheets):
        grid.write(_sheet(book.sheet_by_index(index), formats), out)
        book.unload_sheet(index)


def _sheet(source: xlrd.sheet.Sheet, formats: list[numbers.Formatter]) -> grid.Sheet:
    sheet = grid.Sheet(source.name, bool(source.visibility))
    count = 0
    for number in range(source.nrows):
        row = {}
        for column, value in enumerate(source.row_values(number)):
            if isinstance(value, str):
                text = value.strip()
            elif (kind := source.cell_type(number, column)) == xlrd.XL_CELL_BOOLEAN:
                text = "TRUE" if value else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                text = xlrd.error_text_from_code.get(value, "#ERROR")
            else:
                text = formats[source.cell_xf_index(number, column)](value)
            if text:
                row[column] = text
        sheet.rows[number] = row
        count += len(row)
        grid.check_cells(count)
    sheet.merges = [(top, end - 1, left) for top, end, left, _ in source.merged_cells]
    sheet.notes = [
        f"Comment on {xlrd.cellname(*place)}: {flat(note.text)}"
        for place, note in sorted(source.cell_note_map.items())
    ]
    return sheet
