"""Cut text into pages that fit a budget.

Pages never split a character, end at a line break when one is in reach, and join to the original.
A cursor carries a fingerprint of what was read, so it outlives appends and restarts, and notices a
rewrite or a rotation.
"""

from typing import NamedTuple

import stringzilla

from readroom.core import cursors, humanize
from readroom.core.budget import Budget
from readroom.core.errors import BadRequest, Changed
from readroom.core.limits import MIB
from readroom.core.source import Body
from readroom.formats.text import Position, Text

_FINGERPRINT_REACH = 4 * MIB
_EDGE = 256


class Page(NamedTuple):
    content: str
    start: Position
    end: Position
    data: bytes  # The body's bytes between the two.
    at_end: bool  # Nothing is left but, at most, half a character.
    whole_lines: int
    lines: int  # One more, if the last has no line end.


def start_of(text: Text, line: int | None, lines: int | None) -> tuple[Position, int]:
    """Where a window begins and, for a tail, how many lines that has."""
    if line == 0:
        raise BadRequest("`line` starts at 1. A negative one counts from the end.")
    if lines is not None and lines < 1:
        raise BadRequest("`lines` must be 1 or more. Leave it out to read on to the end.")
    if line is None or line == 1:
        return text.start, 0
    found, tail = text.find_tail(-line) if line < 0 else (text.find_line(line), 0)
    if text.body.next_uri and (line < 0 or found.offset >= text.body.size):
        raise BadRequest(
            "This is one page of a table, and `line` counts from its top only. "
            "Follow the next page's URI, search for a value, or add ?after=N to skip N rows."
        )
    if line > 0 and found.offset >= text.body.size:
        raise BadRequest(
            f"`line` {line} is past the end: the text has {humanize.counted(found.line - 1, 'line')}. "
            "Use a negative `line` to count from the end."
        )
    return found, tail


def cut(text: Text, start: Position, budget: Budget, lines: int | None = None) -> Page:
    """As much as fits, and at least one character."""
    data = text.body.read(start.offset, max(budget.bytes, 16) * text.unit)
    data = data[: text.after_lines(data, lines) if lines else None]
    reached = start.offset + len(data) >= text.body.size
    content, end = text.decode(data, start)
    while (
        len(data) > 16 and not budget.surely_holds(content) and (load := budget.load(content)) > 1
    ):
        data, reached = data[: max(16, int(len(data) / load * 0.99))], False
        content, end = text.decode(data, start)
    if not reached and 0 < (whole := text.whole_lines(data)) < len(data):
        content, end = text.decode(data[:whole], start)
    ended = content.count(text.line_end)
    count = ended + (content[-1:] not in (text.line_end, ""))
    return Page(content, start, end, data[: end.offset - start.offset], reached, ended, count)


def cursor_after(page: Page, body: Body, snapshot: int = 0) -> str:
    check = _fingerprint(body, page.end.offset, body.size, page.data)
    return cursors.pack("r", *page.end, body.size, check, key=f"{snapshot:x}" if snapshot else "")


def snapshot_in(cursor: str) -> int:
    key = cursors.unpack(cursor, "r", 5)[1]
    try:
        return int(key or "0", 16)
    except ValueError:
        raise cursors.bad_cursor() from None


def resume(cursor: str, body: Body) -> Position:
    (offset, line, state, size, check), _ = cursors.unpack(cursor, "r", 5)
    if body.size < size or _fingerprint(body, offset, size) != check:
        raise Changed(
            f"it was {'truncated' if body.size < size else 'rewritten'} or rotated since the last "
            "page, so the next would not join it. Read it again without `cursor`."
        )
    return Position(offset, line, state)


def _fingerprint(body: Body, offset: int, size: int, just_read: bytes = b"") -> int:
    """Covers what came before `offset`, and the two ends that the body had."""
    begin = max(0, offset - _FINGERPRINT_REACH)
    before = body.read(begin, max(0, offset - len(just_read) - begin))
    ends = body.read(0, min(_EDGE, size)) + body.read(max(0, size - _EDGE), min(_EDGE, size))
    covered = b"".join((ends, before, just_read[-_FINGERPRINT_REACH:]))
    return int(stringzilla.hash(covered)) & 0xFFFFFFFF
