"""The tables of a CSV text or of one sheet, split and headed as a query would read them."""

from collections.abc import Iterable, Iterator

from readroom.catalog import streaming
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.json import Json
from readroom.formats.tables import headers, records
from readroom.formats.text import Text
from readroom.ui.targets import BrowseTarget

_ROWS, _COLUMNS = 1000, 100


def of_csv(text: Text) -> Json:
    lines, is_whole = _lines(text, 1, None)
    return _tables(records.of_csv(lines, records.delimiter_of(lines)), is_whole)


def sheet(target: BrowseTarget, call: Call, uri: str, line: int, count: int) -> Iterator[Json]:
    """Yield the tables and notes of the sheet that takes `count` lines from `line` on."""
    if line < 1 or count < 0:
        raise BadRequest("`line` starts at 1, and `count` at 0.")
    with target.cached_bodies.get(uri) or streaming.open_or_list(target.catalog, uri, call) as body:
        lines, is_whole = _lines(Text(body, call), line, count)
    rows = dict(records.of_sheet(lines, 0))
    notes = [one for at, one in enumerate(lines) if at not in rows and not one.startswith("|")]
    if any(" (hidden row)" in one or " (hidden column)" in one for one in lines):
        notes.append("Hidden rows and columns are shown. Text marks them.")
    yield {**_tables(rows.items(), is_whole or len(lines) == count), "notes": notes}


def _lines(text: Text, line: int, count: int | None) -> tuple[list[str], bool]:
    """Return the whole lines within 1 MB from `line`, and whether that reaches the text's end."""
    start = text.find_line(line)
    end = min(text.body.size, start.offset + limits.MIB)
    content = "".join(streaming.text_pieces(text, start, end, count))
    *ended, last = content.replace("\r\n", "\n").replace(text.line_end, "\n").split("\n")
    is_whole = end == text.body.size
    return [one + "\n" for one in ended] + ([last] if last and is_whole else []), is_whole


def _tables(rows: Iterable[records.Row], is_whole: bool) -> Json:
    tables, left = [], _ROWS
    for part in map(list, headers.split(rows)):
        header = headers.find(part)
        below = [cells for line, cells in part if line >= header.start and any(cells)]
        is_whole &= len(below) <= left and all(len(cells) <= _COLUMNS for _, cells in part)
        head = [cells[:_COLUMNS] for _, cells in header.rows]
        shown = [cells[:_COLUMNS] for cells in below[:left]]
        tables.append({"titles": [one for _, one in header.titles], "head": head, "rows": shown})
        if (left := left - len(below)) < 0:
            break
    return {"tables": tables, "isCut": not is_whole}
