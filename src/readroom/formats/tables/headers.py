"""Find where each table starts among rows of cells, and which rows name its columns."""

import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from readroom.formats.documents.markdown import MERGED_LEFT
from readroom.formats.tables import records
from readroom.formats.tables.records import Row
from readroom.formats.tables.values import kind

HEAD_ROWS = 60
_PREAMBLE_ROWS = 8
_VALUES = {"number", "date"}


class Header(NamedTuple):
    names: list[str]  # Empty for a column that has no name.
    rows: list[Row]  # Empty if the table has no header.
    start: int  # Data is on this line and later ones.
    titles: list[Row]


def filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("") - cells.count(MERGED_LEFT)


def split(rows: Iterable[Row]) -> Iterator[Iterator[Row]]:
    """Yield each table's rows. A different header after an empty row starts a new table."""
    count, has_gap, seen = 0, False, list[list[str]]()
    last: list[str] = []

    def table_of(row: Row) -> int:
        nonlocal count, has_gap, last
        cells = row[1]
        if len(cells) - cells.count("") < 2:
            has_gap = has_gap or not any(cells)
            return count
        if has_gap and filled(cells) == len(cells := _trimmed(cells)) and cells not in seen:
            is_preamble = len(seen) < (_PREAMBLE_ROWS if filled(last) < len(cells) else 2)
            has_values = _VALUES & {*map(kind, last[: len(cells)])}
            if has_values and not is_preamble and {*map(kind, cells)} == {"word"}:
                count += 1
                seen.clear()
        if len(seen) < HEAD_ROWS:
            seen.append(_trimmed(cells))
        has_gap, last = False, cells
        return count

    groups = itertools.groupby(itertools.dropwhile(lambda row: not any(row[1]), rows), table_of)
    return (group for _, group in groups)


def of_csv(head: Sequence[str]) -> tuple[str, Header]:
    """Return the delimiter and the header of a CSV text, from its first lines."""
    delimiter = records.delimiter_of(head)
    return delimiter, find(records.of_csv(head, delimiter))


def find(rows: Iterable[Row]) -> Header:
    """Return the header among a table's first rows."""
    head, after_gaps = list[Row](), set[int]()
    for row in rows:
        if not any(row[1]):
            after_gaps.add(len(head))
        elif len(head) < HEAD_ROWS:
            head.append(row)
        else:
            break
    if not head:
        return Header([], [], 0, [])
    counts = [filled(cells) for _, cells in head]
    wide = [count for count in counts if count > 1]
    is_list = len(counts) > 5 * len(wide) + 5 and counts[0] == 1
    usual = statistics.median_high(wide) if wide and not is_list else 1
    kinds = [[kind(cell) for cell in cells] for _, cells in head]

    def is_title(at: int) -> bool:
        first = next(filter(None, head[at][1]))
        if usual > 1 and (first.endswith((":", "：")) or first.startswith("# ")):
            return True
        is_odd = not _VALUES.isdisjoint(kinds[at]) and any(map(is_names, (at + 1, at + 2)))
        return 2 * counts[at] <= usual or (is_odd and counts[at] < usual)

    def is_names(at: int) -> bool:
        """Return whether a row looks like a header: only words, above numbers or dates."""
        if at + 1 >= len(head) or {*kinds[at]} - {""} != {"word"}:
            return False
        pairs = zip(kinds[at], kinds[at + 1], strict=False)
        return any(top and under in _VALUES for top, under in pairs)

    at = next((at for at in range(len(head)) if not is_title(at)), 0)
    # Lines of remarks can be as wide as the table under them.
    least = max(counts[at : at + 2]) + (is_names(at) and not is_title(at + 1))
    later = (one for one in sorted(after_gaps) if at < one <= _PREAMBLE_ROWS and is_names(one))
    at = next((one for one in later if counts[one] >= least), at)
    is_partial = len({*head[at][1]} - {"", MERGED_LEFT}) < max(counts[at : at + 2])
    at += is_partial and is_names(at + 1) and not is_names(at)
    width = max(len(_trimmed(cells)) for _, cells in head[at:])
    (line, cells), top = head[at], at
    if not _is_header(cells, kinds[at], kinds[at + 1 :]):
        return Header([""] * width, [], line, head[:at])
    names = [cell.replace(MERGED_LEFT, "") for cell in cells + [""] * width][:width]
    while top and head[top - 1][0] >= head[top][0] - 2 and _is_group(head[top - 1][1], names):
        top -= 1
        group, has_twins = "", len({*names} - {""}) < filled(names)
        for column, (upper, name) in enumerate(
            zip(head[top][1] + [""] * width, names, strict=False)
        ):
            group = group if upper == MERGED_LEFT or (name and not upper) else upper
            names[column] = f"{group} {name}" if has_twins and group != name else name or group
    return Header(
        [" ".join(name.split()) for name in names], head[top : at + 1], line + 1, head[:top]
    )


def _is_header(cells: list[str], kinds: list[str], below: list[list[str]]) -> bool:
    years = [int(cell) for cell in cells if re.fullmatch(r"(19|20)\d\d", cell)]
    if _VALUES.isdisjoint(kinds) or (years[1:] and abs(years[1] - years[0]) == 1):
        return True
    columns = (set(column) - {""} for column in itertools.zip_longest(*below[:5], fillvalue=""))
    pairs = zip(kinds, columns, strict=False)
    return any(top and under and top not in under and "word" not in under for top, under in pairs)


def _is_group(upper: list[str], names: list[str]) -> bool:
    """Return whether `upper` is the top row of a two-row header, and not a title."""
    is_unclear = len({*names} - {""}) < len(names)
    is_title = not filled(upper[1:]) or upper[0].endswith((":", "："))
    return not is_title and (is_unclear or MERGED_LEFT in upper)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell), default=0)]
