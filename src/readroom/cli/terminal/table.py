"""Stream a table to a terminal. Column widths are measured a batch of rows at a time."""

import itertools
import shutil
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from readroom.cli.terminal import output

_BATCH = 1000
_WIDEST = 60  # One long cell overflows, instead of pushing its neighbours off the screen.
_NARROWEST_NOTE = 12


def write(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. The first column is right-aligned, and the last is cut to fit the screen."""
    screen, widths = shutil.get_terminal_size().columns, [0] * len(headings)
    heading = [headings]
    escaped = (list(map(output.escape_line, row)) for row in rows)
    for batch in itertools.batched(escaped, _BATCH, strict=False):
        if heading and not any(row[-1] for row in batch):
            heading = [[*headings[:-1], ""]]
        for at, column in enumerate(zip(*heading, *batch, strict=True)):
            widths[at] = max(widths[at], min(_WIDEST, max(map(cell_len, column))))
        lines = [output.paint(_line(row, widths, screen), bold=True) for row in heading]
        output.write("\n".join([*lines, *(_line(row, widths, screen) for row in batch), ""]))
        heading = []


def _line(row: Sequence[str], widths: Sequence[int], screen: int) -> str:
    first, *middle, note = row
    cells = [" " * (widths[0] - cell_len(first)) + first]
    cells += [cell + " " * (widths[at] - cell_len(cell)) for at, cell in enumerate(middle, 1)]
    line = "  ".join(cells)
    if not note or (available := screen - cell_len(line) - 2) < _NARROWEST_NOTE:
        return line.rstrip()
    if cell_len(note) > available:
        note = set_cell_size(note, available - 1).rstrip() + "…"
    return f"{line}  {output.paint(note, dim=True)}"
