"""Divide a page into columns of prose, in reading order."""

import statistics
from collections import Counter
from collections.abc import Iterator

from readroom.formats.documents.pdf import lines
from readroom.formats.documents.pdf.lines import Line
from readroom.formats.documents.pdf.model import Run

_PROSE_EMS = 11  # The shortest line of a column.
_MAX_GUTTERS = 16  # Tried in one region.
_MAX_DEPTH = 12


def split(runs: list[Run], depth: int = 0) -> Iterator[list[Line]]:
    """Split text runs into regions, such as columns, and yield each region's lines in order."""
    rows = [lines.phrases(line) for line in lines.group(runs)]
    edges = Counter(round(run.left) for row in rows for run in row if _is_long(run))
    margin = min((row[0].left for row in rows), default=0)
    gutters = [x - 2 for x, count in edges.most_common(_MAX_GUTTERS) if x > margin + 50]
    found = [
        (end - start, -x, start)
        for x in (gutters if depth < _MAX_DEPTH else ())
        for start, end in _clear_stretches(rows, x)
        if _is_gutter(rows[start:end], x)
    ]
    if not found:
        yield rows
        return
    length, x, start = max(found)
    beside = [run for row in rows[start : start + length] for run in row]
    for part in (
        [run for row in rows[:start] for run in row],
        [run for run in beside if run.x < -x],
        [run for run in beside if run.x >= -x],
        [run for row in rows[start + length :] for run in row],
    ):
        if part:
            yield from split(part, depth + 1)


def _clear_stretches(rows: list[Line], x: float) -> Iterator[tuple[int, int]]:
    """Yield each (start, end) range of rows with no text at `x` and no large vertical gap."""
    start, floor = 0, rows[0][0].bottom
    for index, row in enumerate(rows):
        if any(run.left < x < run.right for run in row):
            yield start, index
            start = index + 1
        elif floor - max(run.top for run in row) > 3 * row[0].size:
            yield start, index
            start = index
        floor = min(floor, *(run.bottom for run in row))
    yield start, len(rows)


def _is_gutter(rows: list[Line], x: float) -> bool:
    """Return whether the gap at `x` separates columns of prose, and not the cells of a table."""
    left = [side[-1] for row in rows if (side := [run for run in row if run.x < x])]
    right = [side[0] for row in rows if (side := [run for run in row if run.x >= x])]
    if min(len(left), len(right)) < 2:
        return False
    prose = _is_prose(left) + _is_prose(right)
    fewer = min(len(left), len(right))
    # A table's cells line up, are of one size, and are short beside a column of descriptions.
    is_staggered = fewer > 5 and len(left) + len(right) - len(rows) < fewer / 2
    small, large = sorted(statistics.median(run.size for run in side) for side in (left, right))
    is_wordy = fewer > 5 and all(2 * sum(map(_is_long, side)) > len(side) for side in (left, right))
    return prose == 2 or (prose == 1 and (is_staggered or is_wordy or large > 1.15 * small))


def _is_prose(runs: list[Run]) -> bool:
    """Return whether text runs look like prose: long, even lines that sentences wrap across."""
    widths = [run.right - run.left for run in runs if _is_long(run)]
    width = statistics.median_high(widths or [0])
    if sum(one > 0.8 * width for one in widths) < max(2, min(0.4 * len(runs), 12)):
        return False
    running = sum(run.text[0].isalpha() and not run.text[0].isupper() for run in runs)
    return running >= len(runs) / 4 or width > 20 * runs[0].size


def _is_long(run: Run) -> bool:
    return lines.ems(run.text) >= _PROSE_EMS
