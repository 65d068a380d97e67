"""Resolve a selector (lines, section, outline or time range) to the part of a text to read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from readroom.core import humanize
from readroom.core.errors import Argument, BadRequest
from readroom.core.selectors import Selector
from readroom.core.source import MemoryBody
from readroom.formats.text import Position, Text

_LINE, _LINES = Argument("line"), Argument("lines")


class Range(NamedTuple):
    """The part of a text that a selector names: where it starts, and how many lines it spans."""

    text: Text  # The text that was given, or else its outline or a copy of its section.
    start: Position
    lines: int | None = None  # None runs to the end.
    tail: int = 0  # For a range that is counted from the end, the lines from `start` to there.
    label: str = ""  # What `text` is, if it is not the text that was given.
    notes: Sequence[str] = ()
    times: dict[str, str | None] | None = None  # `since` and `until`, as they were understood.
    summarise: Callable[[], str] | None = None  # For a log's entries, if they are too many to show.


def resolve(text: Text, selector: Selector) -> Range:
    """Find the range that the selector names. Raises `BadRequest` if the text has no such part."""
    line, lines = selector.line, selector.lines
    if line == 0:
        raise BadRequest(_LINE, " starts at 1. A negative one counts from the end.")
    if lines is not None and lines < 1:
        raise BadRequest(_LINES, " must be 1 or more. Leave it out to read on to the end.")
    if selector.since or selector.until:
        return _of_log(text, selector)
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
    """Return a range over a copy of the outline or the section that the selector names."""
    from readroom.formats.outline import syntaxes

    asked = Argument("section" if selector.section else "outline")
    if selector.line not in (None, 1):
        raise BadRequest(_LINE, " and ", asked, " both say what to read. Give one of them.")
    if not selector.section and syntaxes.is_log(text):
        return _of_log(text, selector)
    if not (outliner := syntaxes.outliner_of(text.body)):
        problem = "This kind of text has no outline or sections. Search it, or leave out "
        raise BadRequest(problem, asked, " and read it by lines.")
    view = outliner(text, selector)
    copy = Text(MemoryBody(view.content), text.call)
    return Range(copy, Position(0, view.line), selector.lines, label=view.label)


def _of_log(text: Text, selector: Selector) -> Range:
    """Return a log's entries within a time range, or a summary of them if an outline is wanted."""
    from readroom.formats import logs
    from readroom.formats.logs import selection, summary

    asked = Argument("until" if selector.until and not selector.since else "since")
    if selector.section or selector.line not in (None, 1):
        other = Argument("section") if selector.section else _LINE
        raise BadRequest(other, " and ", asked, " both say what to read. Give one of them.")
    if not (log := logs.format_of(text)):
        problem = "No lines at the start or the end of this text have a date and time, so "
        raise BadRequest(problem, asked, " cannot apply. Search it, or read it by lines.")
    since, until = selector.since or "", selector.until or ""
    log, spans, bounds, notes = selection.select(text, log, since, until)
    notes = [*log.notes, *notes]

    def summarise() -> str:
        return summary.Summary(text, log, spans, bounds).render()

    if selector.outline:
        outline, label = Text(MemoryBody(summarise()), text.call), "outline"
        label += f" {bounds}" * any(bounds)
        return Range(outline, Position(0, 0), selector.lines, label=label, notes=notes)
    entries = Text(selection.Excerpt(text, spans), text.call)
    entries.encoding, entries.line_end = text.encoding, text.line_end
    start = Position(entries.start.offset, spans[0].line if len(spans) == 1 else 0)
    label = f"{'entries' if spans else 'no entries'} {bounds}"
    times = {name: time and str(time) for name, time in bounds._asdict().items()}
    return Range(entries, start, selector.lines, 0, label, notes, times, summarise)
