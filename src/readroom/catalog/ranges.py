"""Turn a selector into the range of a text that it names. Every read goes through here."""

from typing import NamedTuple

from readroom.core import humanize
from readroom.core.errors import Argument, BadRequest
from readroom.core.selectors import Selector
from readroom.core.source import MemoryBody
from readroom.formats.text import Position, Text

_LINE, _LINES = Argument("line"), Argument("lines")


class Range(NamedTuple):
    """A part of a text."""

    text: Text  # The text that was given, or else its outline or a copy of its section.
    start: Position
    lines: int | None = None  # None runs to the end.
    tail: int = 0  # For a range that is counted from the end, the lines from `start` to there.
    label: str = ""  # What `text` is, if it is not the text that was given.


def resolve(text: Text, selector: Selector) -> Range:
    """Find the range that the selector names. Raises `BadRequest` if the text has no such part."""
    line, lines = selector.line, selector.lines
    if line == 0:
        raise BadRequest(_LINE, " starts at 1. A negative one counts from the end.")
    if lines is not None and lines < 1:
        raise BadRequest(_LINES, " must be 1 or more. Leave it out to read on to the end.")
    if selector.needs_outline:
        return _outlined(text, selector)
    if line is None or line == 1:
        return Range(text, text.start, lines)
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
    return Range(text, start, lines, tail)


def _outlined(text: Text, selector: Selector) -> Range:
    """Return the outline or the section that the selector names, as a text of its own."""
    from readroom.formats.outline import syntaxes

    asked = Argument("section" if selector.section else "outline")
    if selector.line not in (None, 1):
        raise BadRequest(_LINE, " and ", asked, " both say what to read. Give one of them.")
    if not (outliner := syntaxes.outliner_of(text.body)):
        problem = "This kind of text has no outline or sections. Search it, or leave out "
        raise BadRequest(problem, asked, " and read it by lines.")
    view = outliner(text, selector)
    copy = Text(MemoryBody(view.content), text.call)
    return Range(copy, Position(0, view.line), selector.lines, label=view.label)
