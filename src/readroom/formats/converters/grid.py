"""Lay out the filled cells of a sheet, in memory and output proportional to their number.

A sheet is often a page of squared paper: titles, notes and several tables, with merged cells
and many empty columns. Each table keeps only its own columns, and a lone cell is a line of text.
What follows a table within its columns, as after an empty row, stays lined up with them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from readroom.core import limits
from readroom.formats.converters import markdown, refusals

Row = dict[int, str]
_MOST_SLOTS_PER_CELL = 20


@dataclass
class Sheet:
    name: str
    hidden: bool
    rows: dict[int, Row] = field(default_factory=dict)
    merges: list[tuple[int, int, int]] = field(default_factory=list)
    """The top row, bottom row and first column of each merged range."""
    notes: list[str] = field(default_factory=list)


def check_cells(count: int) -> None:
    if count > limits.CELLS:
        raise refusals.over(f"{limits.CELLS:,} cells in a sheet")


def write(sheet: Sheet, out: markdown.Writer) -> None:
    out.section(f"sheet {sheet.name}", "hidden" if sheet.hidden else "")
    numbers = sorted(number for number, row in sheet.rows.items() if row)
    _repeat_labels(sheet, numbers)
    # Many cells can share one long string.
    markdown.check_length(sum(sum(map(len, row.values())) for row in sheet.rows.values()))
    head: Row = {}
    above: list[int] = []
    for rows in _groups(sheet, numbers):
        columns = sorted(set().union(*rows))
        if _lies_under(columns, above):
            beyond = columns[bisect_right(columns, above[-1]) :]
            out.add(_laid_out(rows, above[: bisect_right(above, columns[-1])] + beyond, head))
        else:
            out.add(_laid_out(rows, columns, rows[0]))
            if len(columns) > 1:
                head, above = rows[0], columns
    out.extend(sheet.notes)
    if not numbers and not sheet.notes:
        out.add("[This sheet has no text.]")


def _lies_under(columns: list[int], above: list[int]) -> bool:
    within = columns[: bisect_right(columns, above[-1])] if above else []
    is_enough = len(within) >= min(len(columns), 2)
    return is_enough and all(above[bisect_left(above, column)] == column for column in within)


def _laid_out(rows: list[Row], columns: list[int], head: Row) -> str:
    if len(rows) * len(columns) > _MOST_SLOTS_PER_CELL * sum(map(len, rows)):
        return "\n".join(_labelled(row, {} if row is head else head) for row in rows)
    cells = [[row.get(column, "") for column in columns] for row in rows]
    if len(rows) > 1:
        return markdown.table(cells)
    return " | ".join(cells[0]) if all(cells[0]) else markdown.row(cells[0], len(columns))


def _labelled(row: Row, head: Row) -> str:
    """Where a table would be nearly all empty cells, each filled one names its column."""
    labels = ((markdown.repeated(head.get(column, "")), row[column]) for column in sorted(row))
    return " | ".join(f"{label}: {text}" if label else text for label, text in labels)


def _repeat_labels(sheet: Sheet, numbers: list[int]) -> None:
    repeated = 0
    for top, bottom, column in sheet.merges:
        if label := markdown.repeated(sheet.rows.get(top, {}).get(column, "")):
            covered = numbers[bisect_right(numbers, top) : bisect_left(numbers, bottom + 1)]
            repeated += len(covered)
            check_cells(repeated)
            for number in covered:
                sheet.rows[number].setdefault(column, label)


def _groups(sheet: Sheet, numbers: list[int]) -> Iterator[list[Row]]:
    """Runs of rows that make one table. Any other row comes alone."""
    group: list[Row] = []
    columns: set[int] = set()
    previous = 0
    for number in numbers:
        row = sheet.rows[number]
        after_gap, previous = number > previous + 1, number
        if len(columns) < 2:
            belongs = False
        elif after_gap:
            belongs = row.keys() == columns
        else:
            belongs = row.keys() <= columns or 2 * len(row.keys() & columns) > min(
                len(row), len(columns) - 1
            )
        if group and not belongs:
            yield group
            group, columns = [], set()
        group.append(row)
        columns.update(row)
    if group:
        yield group
