"""Read the tables of a CSV text or of a converted workbook.

The rows are read twice: for a sample that decides the types, and then to check every value.
"""

import functools
import itertools
import os
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from readroom.core import humanize
from readroom.core.source import Body
from readroom.formats import mime
from readroom.formats.tables import headers, literal, quoted, records, values
from readroom.formats.tables.records import Row
from readroom.formats.tables.table import Builder, Column
from readroom.formats.text import Text

DELIMITED = ("text/csv", "text/tab-separated-values")
_SAMPLE_ROWS = 1000


class Table(NamedTuple):
    name: str
    columns: list[Column]
    rows: int
    notes: list[str]
    select: str  # The DuckDB statement that gives its rows.
    first_rows: list[str]  # As written, for an outline.
    sheet: str


def is_delimited(body: Body) -> bool:
    return bool({mime.essence(body.info.mime or ""), mime.by_name(body.info.name)} & {*DELIMITED})


def is_workbook(body: Body) -> bool:
    return any(label.startswith("sheet ") for _, label in body.info.sections[:1])


def read(text: Text, folder: Path | None = None, sheet_at: int = 0) -> list[Table]:
    """Return the tables of a text. Their rows are written into `folder`, for `Table.select`.

    `sheet_at` is the first line of the only sheet to read.
    """
    if not is_workbook(text.body):
        mark = records.delimiter_of(records.lines(text))
        return _tables("data", lambda: records.of_csv(records.lines(text), mark), mark, folder)
    lines, sheets, tables = list(records.lines(text)), text.body.info.sections, []
    for (start, label), (end, _) in itertools.pairwise([*sheets, (len(lines) + 1, "")]):
        text.call.check()
        if sheet_at not in (0, start):
            continue
        rows = functools.partial(records.of_sheet, lines[start : end - 1], start + 1)
        found = _tables(label.removeprefix("sheet "), rows, "", folder)
        if found and (hidden := sum("(hidden row)" in line for line in lines[start : end - 1])):
            found[0].notes.append(f"hidden rows are included: {hidden:,}")
        tables += found
    return tables


def main_table(tables: list[Table]) -> Table | None:
    """Return the table that SQL calls `data`, or None if several sheets could be meant.

    That is the sheet named "data", or else the main table of the only sheet that has rows.
    """
    firsts = [one for one in tables if one.name == one.sheet]
    named = [one for one in firsts if one.name.lower() == "data"]
    filled = [one for one in firsts if one.rows]
    found = named or [one for one in filled if one.columns[1:]] or filled or firsts
    return found[0] if len(found) == 1 else None


def _tables(
    name: str, rows: Callable[[], Iterator[Row]], delimiter: str, folder: Path | None
) -> list[Table]:
    """Return the tables in `rows`. The longest comes first, and is named `name` with no suffix."""
    plans, tables = [_plan(part, delimiter) for part in headers.split(rows())], []
    for (header, types), part in zip(plans, headers.split(rows()), strict=False):
        if not types:
            continue
        path = folder / f"{uuid.uuid4().hex}.csv" if folder else Path(os.devnull)
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            builder = Builder(header, types, file)
            builder.add(part)
        columns, notes = builder.finish()
        if not header.rows:
            notes.insert(0, f"no header was found, so data starts at line {header.start}")
        elif header.titles:
            notes.insert(0, f"the header is line {header.start - 1}; what is above is left out")
        select = _select(path, columns, len(types) + 2)
        tables.append(Table(name, columns, builder.count, notes, select, builder.shown, name))
    tables.sort(key=lambda table: -table.rows * len(table.columns))
    if others := [one._replace(name=f"{name} ({at})") for at, one in enumerate(tables[1:], 2)]:
        more = humanize.counted(len(others), "more table")
        tables[0].notes.insert(0, f'{more} under other headers, such as "{others[0].name}"')
    return tables[:1] + others


def _plan(rows: Iterator[Row], delimiter: str) -> tuple[headers.Header, list[values.Type]]:
    """Find the header, and choose types from rows that are spread evenly over the table."""
    head = list(itertools.islice(rows, 10 * headers.HEAD_ROWS))
    header, step = headers.find(head), 1
    spread: list[Row] = []
    for count, row in enumerate(rows):
        if not count % step:
            spread.append(row)
            if len(spread) == 2 * _SAMPLE_ROWS:
                spread, step = spread[::2], 2 * step
    skipped = [cells for _, cells in header.rows]
    sample = [
        cells for line, cells in head + spread if line >= header.start and cells not in skipped
    ]
    sample = [cells for cells in sample if headers.filled(cells) > 1] or sample
    columns = [
        [cells[at] for cells in sample if cells[at:] and cells[at] != "←"]
        for at in range(len(header.names))
    ]
    evidence = sum(map(values.comma_evidence, columns))
    has_comma = evidence > 0 if evidence else delimiter == ";"
    is_japanese = bool(re.search("[ぁ-鿿]", "".join(header.names)))
    named = zip(header.names, columns, strict=True)
    return header, [values.choose(*column, has_comma, is_japanese) for column in named]


def _select(path: Path, columns: list[Column], fields: int) -> str:
    names = (f"{one.source} AS {quoted(one.name)}" for one in columns)
    types = ", ".join(f"c{at}: 'VARCHAR'" for at in range(fields))
    return (
        f"SELECT {', '.join(names)} FROM read_csv({literal(path)}, hive_partitioning = false, "
        f"columns = {{{types}}}, header = false, auto_detect = false, quote = '\"', escape = '\"')"
    )
