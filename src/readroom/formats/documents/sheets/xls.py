"""Convert Excel 97 to 2003 workbooks with xlrd, which keeps their number formats."""

import io
import itertools
import re
import struct
from collections.abc import Iterator

import xlrd

from readroom.core.errors import Unreadable
from readroom.formats.documents import errors, text_style
from readroom.formats.documents.markdown import Writer
from readroom.formats.documents.ooxml import refuse_encrypted
from readroom.formats.documents.sheets import layout, number_formats
from readroom.formats.documents.text_style import PLAIN, TextStyle

_VERY_HIDDEN = 2
_DRAWINGS, _CONTINUE, _END = 0xEB, 0x3C, 0x0A  # Types of record.
# A stored PNG or JPEG: its type, its length, then one or two digests.
_PICTURE = re.compile(rb"(?s)[\x1d\x1e]\xf0(....)(?:.{16}){1,2}?\xff(?=\x89PNG|\xff\xd8)")


def write(data: bytes, out: Writer) -> None:
    try:
        _write(data, out)
    except (Unreadable, MemoryError):
        raise
    except Exception:  # xlrd refuses some files that Excel opens.
        from readroom.formats.documents.sheets import xlsb

        xlsb.write(data, out)


def _write(data: bytes, out: Writer) -> None:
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
            raise errors.encrypted() from None
        raise
    codes = {key: code.format_str or "" for key, code in book.format_map.items()}
    codes |= number_formats.BUILT_IN
    formats = [
        number_formats.formatter(codes.get(style.format_key, ""), bool(book.datemode))
        for style in book.xf_list
    ]
    aligns = {1: "^", 2: "_"}
    fonts = [TextStyle(bool(f.struck_out), aligns.get(f.escapement, "")) for f in book.font_list]
    for index in range(book.nsheets):
        if (source := book.sheet_by_index(index)).visibility == _VERY_HIDDEN:
            layout.write_very_hidden(out)
        else:
            layout.write(_sheet(source, formats, dict(enumerate(fonts))), out)
        book.unload_sheet(index)
    if not out.omitted:  # A picture's sheet is not known, so it may be a very hidden one.
        out.extend(f"Shape: {marker}" for marker in _pictures(book, out))


def _pictures(book: xlrd.Book, out: Writer) -> Iterator[str]:
    """Yield a marker for each picture in the workbook's shared store, which xlrd skips."""
    at, kind, pieces = book.base, 0, []
    while kind != _END and at + 4 <= len(book.mem):
        found, length = struct.unpack_from("<HH", book.mem, at)
        kind, at = kind if found == _CONTINUE else found, at + 4 + length
        if kind == _DRAWINGS:
            pieces.append(book.mem[at - length : at])
    store = memoryview(b"".join(pieces))
    for head in _PICTURE.finditer(store):
        picture = store[head.end() : head.end(1) + int.from_bytes(head[1], "little")]
        yield out.picture(picture.tobytes, "on one of this workbook's sheets")


def _sheet(
    source: xlrd.sheet.Sheet, formats: list[number_formats.Formatter], fonts: dict[int, TextStyle]
) -> layout.Sheet:
    sheet = layout.Sheet(source.name, bool(source.visibility))
    count = 0
    for number in range(source.nrows):
        row = {}
        for column, value in enumerate(source.row_values(number)):
            if isinstance(value, str):
                text = value
            elif (kind := source.cell_type(number, column)) == xlrd.XL_CELL_BOOLEAN:
                text = "TRUE" if value else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                text = xlrd.error_text_from_code.get(value, "#ERROR")
            else:
                text = formats[source.cell_xf_index(number, column)](value)
            if text.strip():
                own = source.book.xf_list[source.cell_xf_index(number, column)].font_index
                changes = source.rich_text_runlist_map.get((number, column), ())
                row[column] = _marked(text, [(0, own), *changes], fonts).strip()
        sheet.rows[number] = row
        count += len(row)
        layout.check_cells(count)
    sheet.merges = [(a, b - 1, left, right - 1) for a, b, left, right in source.merged_cells]
    sheet.hidden_rows = {at for at, info in source.rowinfo_map.items() if info.hidden}
    sheet.hidden_columns = [range(at, at + 1) for at, c in source.colinfo_map.items() if c.hidden]
    for (row, column), note in sorted(source.cell_note_map.items()):
        sheet.add_comment(row, column, note.text)
    for link in source.hyperlink_list:
        target = link.url_or_path or ""
        target = target.decode("latin-1") if isinstance(target, bytes) else target
        text = sheet.rows.get(link.frowx, {}).get(link.fcolx, "")
        sheet.add_link(text, f"{target}#{link.textmark or ''}".rstrip("#"))
    return sheet


def _marked(text: str, runs: list[tuple[int, int]], fonts: dict[int, TextStyle]) -> str:
    """Mark up a cell's text, given the start offset and the font of each run in it."""
    if len(runs) == 1:
        return text_style.mark_up(text, fonts.get(runs[0][1], PLAIN))
    units = text.encode("utf-16-le", "replace")  # Offsets count UTF-16 code units.
    return text_style.join_runs(
        (units[2 * start : 2 * end].decode("utf-16-le", "replace"), fonts.get(font, PLAIN))
        for (start, font), (end, _) in itertools.pairwise([*runs, (len(units), 0)])
    )
