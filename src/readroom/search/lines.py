"""Read a text in blocks of whole lines, and find the matching lines in a block."""

import functools
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import stringzilla

from readroom.core.files import FileBody
from readroom.core.limits import KIB, MIB
from readroom.formats.text import CHUNK, Position, Text
from readroom.search import parallel, prefilter
from readroom.search.matchers import Matcher
from readroom.search.prefilter import Span

_CONTEXT_BYTES = 200  # Shown on each side of a match in a long line.
_LONG_LINE_BYTES = 600
_OVERLAP = 8 * KIB  # The longest match that is sure to be found in a line that is cut into blocks.
_MISSES_BEFORE_LOOKAHEAD = 16  # A common word fills its page sooner.
_HUGE_FILE_BYTES = 256 * MIB  # A smaller one is searched before a second process has started.
_STRETCH_BYTES = 8 * MIB


class Block(NamedTuple):
    """A piece of a text, as UTF-8. `data` is empty if the piece cannot match."""

    start: Position
    raw: bytes  # The body's own bytes.
    data: bytes = b""  # With context on each side where the block cuts a line.
    begin: int = 0  # With `end`, the part of `data` that is not context.
    end: int = 0


class Match(NamedTuple):
    """A matching line, or the part of a long line around a match."""

    line: int
    text: str
    span: tuple[int, int]  # The match, in `text`.
    next: int  # Where to look for the next match, counted from the block's `begin`.


class _Lookahead:
    """Finds the runs of lines that cannot match ahead of the reader, once matches prove rare."""

    def __init__(self, text: Text, matcher: Matcher) -> None:
        self._text, self._matcher, self._misses = text, matcher, 0
        self._spans: Iterator[Span] = iter(())
        self._span: Span | None = None

    def record_miss(self, offset: int) -> None:
        """Count a block without a match, whose last line break is at this offset."""
        self._misses += 1
        if self._misses == _MISSES_BEFORE_LOOKAHEAD:
            self._spans = _spans_without_match(self._text, offset, self._matcher)
            self._span = Span(0, 0, 0)

    def next_span(self, offset: int) -> Span | None:
        """Return the first known run of lines without a match that starts at or after an offset."""
        while self._span and self._span.start < offset:
            self._span = next(self._spans, None)
        return self._span


def blocks(text: Text, at: Position, matcher: Matcher) -> Iterator[Block]:
    """Yield the text from a position on. A block ends at a line break, unless a line fills it."""
    body, lookahead = text.body, _Lookahead(text, matcher)
    context = b"" if _is_line_start(text, at.offset) else "…".encode()
    while at.offset < body.size:
        span = lookahead.next_span(at.offset)
        if span and span.start == at.offset and span.lines and not context:
            yield Block(at, body.read(at.offset, KIB))
            at = Position(span.end, at.line + span.lines)
            continue
        gap = span.start - at.offset if span else 0
        raw = body.read(at.offset, min(gap or CHUNK, CHUNK))
        is_last = at.offset + len(raw) >= body.size
        whole = len(raw) if is_last else text.whole_lines(raw)
        is_plain_lines = whole and not context and not at.state and text.line_end == "\n"
        if is_plain_lines and matcher.cannot_match_block(raw, text.encoding):
            lookahead.record_miss(at.offset + whole - 1)
            yield Block(at, raw)
        elif is_plain_lines and text.is_utf8(raw, at):
            yield Block(at, raw, raw, 0, whole)
        else:
            block, at = _decode_block(text, at, raw, whole, context)
            yield block
            if is_last:
                return
            context = b"" if whole else block.data[block.begin : block.end][-_LONG_LINE_BYTES - 1 :]
            continue
        at = Position(at.offset + whole, at.line + stringzilla.count(raw, b"\n"))


def _is_line_start(text: Text, offset: int) -> bool:
    if offset in (0, text.start.offset):
        return True
    return text.breaks(text.body.read(offset - text.unit, text.unit)) == b"\n"


def _decode_block(
    text: Text, at: Position, raw: bytes, whole: int, before: bytes
) -> tuple[Block, Position]:
    """Return a UTF-8 block and its end. If `raw` has no whole line, the block overlaps the next."""
    content, end = text.decode(raw[: whole or None], at)
    overlap = "" if whole else text.decode(text.body.read(end.offset, _OVERLAP), end)[0]
    data, after = (part.replace(text.line_end, "\n").encode() for part in (content, overlap))
    return Block(at, raw, before + data + after, len(before), len(before) + len(data)), end


def _spans_without_match(text: Text, offset: int, matcher: Matcher) -> Iterator[Span]:
    """Scan the rest of a huge file on two cores. Yields nothing for any other body."""
    body = text.body
    if not isinstance(body, FileBody) or not body.path or body.size - offset < _HUGE_FILE_BYTES:
        return
    scan = functools.partial(
        prefilter.spans_without_match, matcher, text.encoding, body.path, body.identity
    )
    starts = range(offset, body.size, _STRETCH_BYTES)
    stretches = ((start, min(start + _STRETCH_BYTES, body.size)) for start in starts)
    with closing(parallel.ordered_map(scan, stretches, share_after=0)) as results:
        for start, spans in zip(starts, results, strict=True):
            # An empty span stops the caller from scanning further ahead than it has read.
            yield from spans or [Span(start, start, 0)]


def matches(matcher: Matcher, block: Block, skip: int = 0) -> Iterator[Match]:
    """Yield one match for each line, or for each part of a line that is too long to show."""
    data, begin, end = block.data, block.begin, block.end
    is_cut = data is not block.raw and end < len(data) and data.find(b"\n", end - 1) < 0
    if matcher.drops_cr and b"\r" in data:
        end -= data.count(b"\r\n", 0, end)
        data = data.replace(b"\r\n", b"\n")
    # One byte short of a cut, $ does not take it for the end of the line.
    stop = len(data) - 1 if is_cut else len(data)
    has_last_line = not data.endswith(b"\n", 0, end)
    at, counted, line = begin + skip, begin, block.start.line
    while at < end and (span := matcher.find(data, at, stop)) and span[0] < end + has_last_line:
        line += data.count(b"\n", counted, span[0])
        counted = span[0]
        text, span_in_text, at = _excerpt(data, *span)
        yield Match(line, text, span_in_text, at - begin)


def _excerpt(data: bytes, start: int, end: int) -> tuple[str, tuple[int, int], int]:
    """Return the text to show for a match, its span in that text, and where to search on."""
    first = data.rfind(b"\n", 0, start) + 1
    last = found if (found := data.find(b"\n", start)) >= 0 else len(data)
    end = min(end, last)
    left, right = first, last
    if last - first > _LONG_LINE_BYTES:
        end = min(end, start + _CONTEXT_BYTES)
        left, right = max(first, start - _CONTEXT_BYTES), min(last, end + _CONTEXT_BYTES)
    before = "…" * (left > first) + data[left:start].decode("utf-8", "ignore")
    match = data[start:end].decode("utf-8", "ignore")
    text = before + data[start:right].decode("utf-8", "ignore").removesuffix("\r")
    # In a long line, a match that the excerpt shows only in part must still be found.
    resume_at = last + 1 if right == last else max(end, start + 1, right - (end - start))
    while resume_at < len(data) and data[resume_at] & 0xC0 == 0x80:
        resume_at += 1
    return text + "…" * (right < last), (len(before), len(before) + len(match)), resume_at


def count_matches(matcher: Matcher, block: Block, skip: int = 0) -> int:
    """Return how many matches `matches` would yield."""
    return sum(1 for _ in matches(matcher, block, skip))
