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
_SKIPS_BEFORE_SHARING = 16  # A common word fills its page sooner.
_HUGE_FILE_BYTES = 256 * MIB  # A smaller one is searched before a second process has started.
_STRETCH_BYTES = 8 * MIB


class Block(NamedTuple):
    """A piece of a text, as UTF-8. `data` is empty if the piece cannot match."""

    start: Position
    raw: bytes  # The body's own bytes.
    data: bytes  # With context on each side where the block cuts a line.
    begin: int  # With `end`, the part of `data` that is not context.
    end: int


class Match(NamedTuple):
    """A matching line, or the part of a long line around a match."""

    line: int
    text: str
    span: tuple[int, int]  # The match, in `text`.
    next: int  # Where to look for the next match, counted from the block's `begin`.


def blocks(text: Text, at: Position, matcher: Matcher) -> Iterator[Block]:
    """Yield the text from a position on. A block ends at a line break, unless a line fills it."""
    body, skipped = text.body, 0
    spans: Iterator[Span] = iter(())
    span: Span | None = None  # The next run of lines that cannot match, if one is known.
    before = text.breaks(body.read(at.offset - text.unit, text.unit)) if at.offset else b"\n"
    before = b"" if before == b"\n" or at.offset == text.start.offset else "…".encode()
    while at.offset < body.size:
        while span and span.start < at.offset:
            span = next(spans, None)
        if span and span.start == at.offset and span.lines and not before:
            yield Block(at, body.read(at.offset, KIB), b"", 0, 0)
            at = Position(span.end, at.line + span.lines)
            continue
        raw = body.read(at.offset, min(CHUNK, span.start - at.offset or CHUNK) if span else CHUNK)
        is_last = at.offset + len(raw) >= body.size
        whole = len(raw) if is_last else text.whole_lines(raw)
        is_simple = whole and not before and not at.state and text.line_end == "\n"
        is_skipped = is_simple and matcher.cannot_match_block(raw, text.encoding)
        if is_skipped and (skipped := skipped + 1) == _SKIPS_BEFORE_SHARING:
            spans = _spans_without_match(text, at.offset + whole - 1, matcher)
            span = Span(0, 0, 0)
        if is_skipped or (is_simple and text.is_utf8(raw, at)):
            yield Block(at, raw, b"", 0, 0) if is_skipped else Block(at, raw, raw, 0, whole)
            at = Position(at.offset + whole, at.line + stringzilla.count(raw, b"\n"))
            continue
        own, end = text.decode(raw[: whole or None], at)
        after = "" if whole else text.decode(body.read(end.offset, _OVERLAP), end)[0]
        data, after = own.replace(text.line_end, "\n").encode(), after.replace(text.line_end, "\n")
        yield Block(at, raw, before + data + after.encode(), len(before), len(before) + len(data))
        if is_last:
            return
        at, before = end, b"" if whole else data[-_LONG_LINE_BYTES - 1 :]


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
        text, shown_span, at = _excerpt(data, *span)
        yield Match(line, text, shown_span, at - begin)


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
    onward = last + 1 if right == last else max(end, start + 1, right - (end - start))
    while onward < len(data) and data[onward] & 0xC0 == 0x80:
        onward += 1
    return text + "…" * (right < last), (len(before), len(before) + len(match)), onward
