"""Lay out the filled cells of a sheet, in memory and output proportional to their number.

A sheet is often a page of squared paper: titles, notes and several tables, with merged cells
and many empty columns. Each table keeps only its own columns, and a lone cell is a line of text.
What follows a table within its columns, as after an empty row, stays lined up with them.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from readroom.core import limits
from readroom.formats import detect
from readroom.formats.documents import errors, markdown
from readroom.formats.documents.sheets.number_formats import CURRENCY

type Row = dict[int, str]
type Spans = list[tuple[int, int]]
_MAX_SLOTS_PER_CELL = 20
MAX_COLUMNS = 16384
_AMOUNT = re.compile(rf"-?(({CURRENCY})\s?-?)?(?!0\d)\d+(\.\d+)?(%|\s?({CURRENCY}))?")


@dataclass
class Sheet:
    name: str
    hidden: bool
    rows: dict[int, Row] = field(default_factory=dict)
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The top row, bottom row, first column and last column of each merged range."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What follows the cells. `tables.records` tells these from cells by how they start."""

    def add_shapes(self, blocks: Iterable[str]) -> None:
        """Add the shapes' text as "Shape:" lines, so that SQL does not read it as table rows."""
        lines = (line for block in blocks for line in block.split("\n"))
        self.notes += [f"Shape: {line}" for line in lines if line.strip("|- ")]

    def add_comment(self, row: int, column: int, text: str) -> None:
        from xlrd import cellname

        self.notes.append(f"Comment on {cellname(row, column)}: {markdown.one_line(text)}")

    def add_link(self, text: str, target: str) -> None:
        if target and target.removeprefix("mailto:").rstrip("/") != text.rstrip("/"):
            self.notes.append(markdown.one_line(f"<!-- link: [{text}]({target}) -->"))


def check_cells(count: int) -> None:
    if count > limits.CELLS:
        raise errors.over(f"{limits.CELLS:,} cells in a sheet")


def write_very_hidden(out: markdown.Writer) -> None:
    """Write a note that a "very hidden" Excel sheet exists, without its name or content."""
    out.add("<!-- a very hidden sheet is left out -->")
    out.omitted = detect.VERY_HIDDEN


def write(sheet: Sheet, out: markdown.Writer) -> None:
    out.section(f"sheet {sheet.name}", "hidden" if sheet.hidden else "")
    numbers = sorted(number for number, row in sheet.rows.items() if row)
    merged = _spread_merges(sheet, numbers)
    _mark_hidden(sheet, numbers)
    # Many cells can share one long string.
    markdown.check_length(sum(sum(map(len, row.values())) for row in sheet.rows.values()))
    head: Row = {}
    above: list[int] = []
    for group in _groups(sheet, numbers):
        rows, spans = [sheet.rows[n] for n in group], [merged.get(n, []) for n in group]
        columns = sorted(set().union(*rows))
        if _continues_table(columns, above):
            beyond = columns[bisect_right(columns, above[-1]) :]
            lined_up = above[: bisect_right(above, columns[-1])] + beyond
            out.add(_render_rows(rows, spans, lined_up, head))
        else:
            out.add(_render_rows(rows, spans, columns, rows[0]))
            if len(columns) > 1:
                head, above = rows[0], columns
    out.extend(sheet.notes)
    if not numbers and not sheet.notes:
        out.add("[This sheet has no text.]")


def _continues_table(columns: list[int], above: list[int]) -> bool:
    within = columns[: bisect_right(columns, above[-1])] if above else []
    is_enough = len(within) >= min(len(columns), 2)
    return is_enough and all(above[bisect_left(above, column)] == column for column in within)


def _render_rows(rows: list[Row], spans: list[Spans], columns: list[int], head: Row) -> str:
    if len(rows) * len(columns) > _MAX_SLOTS_PER_CELL * sum(map(len, rows)):
        return "\n".join(_labelled(row, {} if row is head else head) for row in rows)
    cells = [[row.get(column, "") for column in columns] for row in rows]
    for line, merged in zip(cells, spans, strict=True):
        for left, right in merged:
            for at in range(bisect_right(columns, left), bisect_right(columns, right)):
                line[at] = line[at] or markdown.MERGED_LEFT
    if rows[0] is not head and not all(cells[0]):  # No header has gaps, so the table goes on.
        return "\n".join(markdown.row(line, len(columns)) for line in cells)
    return markdown.table(cells) if len(rows) > 1 else " | ".join(cells[0])


def _labelled(row: Row, head: Row) -> str:
    """Format a row of a sparse table as "header: value" pairs, leaving out empty cells."""
    labels = (
        (head.get(column, "")[: markdown.LONGEST_LABEL], row[column]) for column in sorted(row)
    )
    return " | ".join(f"{label}: {text}" if label else text for label, text in labels)


def _spread_merges(sheet: Sheet, numbers: list[int]) -> dict[int, Spans]:
    """Copy merged cells' labels down, and return each row's merged column ranges."""
    spans: dict[int, Spans] = {}
    repeated = 0
    for top, bottom, left, right in sheet.merges:
        if label := markdown.repeated(sheet.rows.get(top, {}).get(left, "")):
            if _AMOUNT.fullmatch(label):
                label = "↑"  # Repeated, it would be added up more than once.
            covered = numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
            repeated += len(covered) - 1
            check_cells(repeated)
            for number in covered:
                sheet.rows[number].setdefault(left, label)
                if right > left:
                    spans.setdefault(number, []).append((left, right))
    return spans


def _mark_hidden(sheet: Sheet, numbers: list[int]) -> None:
    """Append a note to the first cell of each hidden row and column."""
    columns = {column for some in sheet.hidden_columns for column in some[:MAX_COLUMNS]}
    for number in numbers if columns or sheet.hidden_rows else ():
        row = sheet.rows[number]
        for column in columns.intersection(row):
            row[column] += " (hidden column)"
            columns.remove(column)
        if number in sheet.hidden_rows:
            row[min(row)] += " (hidden row)"


def _has_amount(row: Row) -> bool:
    return any(map(_AMOUNT.fullmatch, row.values()))


def _groups(sheet: Sheet, numbers: list[int]) -> Iterator[list[int]]:
    """Yield the row numbers of each table in a sheet. A row outside any table is its own group."""
    group: list[int] = []
    columns: set[int] = set()
    previous = 0
    for number in numbers:
        row = sheet.rows[number]
        gap, previous = number - previous - 1, number
        if len(columns) < 2:
            belongs = False
        elif gap:
            # Words alone, under a row with numbers, are the header of another table.
            is_header = _has_amount(sheet.rows[group[-1]]) and not _has_amount(row)
            belongs = gap == 1 and row.keys() == columns and not is_header
        elif not (belongs := row.keys() <= columns):
            new = row.keys() - columns
            is_indented = len(row) > 1 and new == {min(row)} and min(row) > min(columns)
            belongs = is_indented or 2 * (len(row) - len(new)) > min(len(row), len(columns) - 1)
        if group and not belongs:
            yield group
            group, columns = [], set()
        group.append(number)
        columns.update(row)
    if group:
        yield group
