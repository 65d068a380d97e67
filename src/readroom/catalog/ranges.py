"""Turn a selector into the range of a text that it names. Every read goes through here."""

from typing import NamedTuple

from readroom.core import humanize
from readroom.core.errors import Argument, BadRequest
from readroom.core.selectors import Selector
from readroom.formats.text import Position, Text

_LINE, _LINES = Argument("line"), Argument("lines")


class Range(NamedTuple):
    """A part of a text."""

    start: Position
    lines: int | None = None  # None runs to the end.
    tail: int = 0  # For a range that is counted from the end, the lines from `start` to there.


def resolve(text: Text, selector: Selector) -> Range:
    """Find the range that the selector names. Raises `BadRequest` if the text has no such part."""
    line, lines = selector.line, selector.lines
    if line == 0:
        raise BadRequest(_LINE, " starts at 1. A negative one counts from the end.")
    if lines is not None and lines < 1:
        raise BadRequest(_LINES, " must be 1 or more. Leave it out to read on to the end.")
    if line is None or line == 1:
        return Range(text.start, lines)
    start, tail = text.find_tail(-line) if line < 0 else (text.find_line(line), 0)
    if text.body.info.next_uri and (line < 0 or start.offset >= text.body.size):
        raise BadRequest(
            "This is one page of a table, and ",
            _LINE,
            " counts from its top only. "
            "Follow the next page's URI, search for a value, or add ?after=N to skip N rows.",
        )
    if line > 0 and start.offset >= text.body.size:
        total = humanize.counted(start.line - 1, "line")
        problem = f" {line} is past the end: the text has {total}. Use a negative "
        raise BadRequest(_LINE, problem, _LINE, " to count from the end.")
    return Range(start, lines, tail)
