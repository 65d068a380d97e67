"""A table for a terminal. Rows stream: widths come from a batch at a time, and only grow."""

import itertools
import shutil
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from readroom.cli.terminal import output

_BATCH = 1000
_WIDEST = 60  # One long cell overflows, instead of pushing its neighbours off the screen.
_LEAST_ROOM = 12


def write(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is set right. The last is a remark, which is cut to fit the screen."""
    screen, widths = shutil.get_terminal_size().columns, [0] * len(headings)
    left = iter(rows)
    heading = [headings]
    while batch := [list(map(output.inert_line, row)) for row in itertools.islice(left, _BATCH)]:
        if heading and not any(row[-1] for row in batch):
            heading = [[*headings[:-1], ""]]
        for at, column in enumerate(zip(*heading, *batch, strict=True)):
            widths[at] = max(widths[at], min(_WIDEST, max(map(_width, column))))
        lines = [output.paint(_line(row, widths, screen), bold=True) for row in heading]
        output.write("\n".join([*lines, *(_line(row, widths, screen) for row in batch), ""]))
        heading = []


def _width(cell: str) -> int:
    return len(cell) if cell.isascii() else cell_len(cell)


def _line(row: Sequence[str], widths: Sequence[int], screen: int) -> str:
    first, *middle, remark = row
    cells = [" " * (widths[0] - _width(first)) + first]
    cells += [cell + " " * (widths[at] - _width(cell)) for at, cell in enumerate(middle, 1)]
    line = "  ".join(cells)
    if not remark or (room := screen - _width(line) - 2) < _LEAST_ROOM:
        return line.rstrip()
    if _width(remark) > room:
        remark = set_cell_size(remark, room - 1).rstrip() + "…"
    return f"{line}  {output.paint(remark, dim=True)}"
