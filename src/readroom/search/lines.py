"""Read a text in blocks of whole lines, and find the matching lines in a block."""

import functools
import itertools
import re
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import stringzilla

from readroom.core.files import FileBody
from readroom.core.limits import KIB, MIB
from readroom.formats.encodings import UTF8, Encoding
from readroom.formats.text import CHUNK, Position, Text
from readroom.search import folding, parallel, prefilter
from readroom.search.matchers import Matcher
from readroom.search.prefilter import Span

_CONTEXT_BYTES = 200  # Shown on each side of a match in a long line.
_LONG_LINE_BYTES = 600
_OVERLAP = 8 * KIB  # The longest match that is sure to be found in a line that is cut into blocks.
_MISSES_BEFORE_LOOKAHEAD = 16  # A common word fills its page sooner.
_HUGE_FILE_BYTES = 256 * MIB  # A smaller one is searched before a second process has started.
_STRETCH_BYTES = 8 * MIB


class Block(NamedTuple):
    """A chunk of a text, as UTF-8. `data` is empty if the prefilter ruled out a match."""

    start: Position
    length: int  # In the body's own bytes.
    data: bytes = b""  # With context on each side where the block cuts a line.
    begin: int = 0  # With `end`, the part of `data` that is not context.
    end: int = 0


class Match(NamedTuple):
    """A matching line, or the part of a long line around a match."""

    line: int
    text: str
    span: tuple[int, int]  # The match, in `text`.
    next: int  # Where to look for the next match, counted from the block's `begin`.


class _Line(NamedTuple):
    """One line of a block. `begin` and `end` are the block's, counted from the line's start."""

    number: int
    data: bytes
    begin: int
    end: int
    skip: int
    is_cut: bool  # Whether it goes on after `data`.


class _Lookahead:
    """Scans ahead in a huge file for line ranges that cannot match, once matches prove rare."""

    def __init__(self, text: Text, matcher: Matcher) -> None:
        self._text, self._matcher, self._misses = text, matcher, 0
        self._spans: Iterator[Span] = iter(())
        self._span: Span | None = None

    def record_miss(self, offset: int, encoding: Encoding | None) -> None:
        """Record that a block had no match. `offset` is the position of its last line break."""
        self._misses += 1
        if self._misses == _MISSES_BEFORE_LOOKAHEAD:
            self._spans = _spans_without_match(self._text, offset, self._matcher, encoding)
            self._span = Span(0, 0, 0)

    def next_span(self, offset: int) -> Span | None:
        """Return the first known run of lines without a match that starts at or after an offset."""
        while self._span and self._span.start < offset:
            self._span = next(self._spans, None)
        return self._span


def blocks(text: Text, at: Position, matcher: Matcher) -> Iterator[Block]:
    """Yield a text in blocks from `at`. A block ends at a line break unless one line fills it."""
    body, lookahead = text.body, _Lookahead(text, matcher)
    context = b"" if _is_line_start(text, at.offset) else "…".encode()
    has_met_utf8 = False
    while at.offset < body.size:
        encoding = text.encoding or (UTF8 if has_met_utf8 else None)
        span = lookahead.next_span(at.offset)
        if span and span.start == at.offset and span.lines and not context:
            yield Block(at, KIB)
            at = Position(span.end, at.line + span.lines)
            continue
        gap = span.start - at.offset if span else 0
        raw = body.unmasked.read(at.offset, min(gap or CHUNK, CHUNK))
        is_last = at.offset + len(raw) >= body.size
        whole = len(raw) if is_last else text.whole_lines(raw)
        is_plain_lines = whole and not context and not at.state and text.line_end == "\n"
        may_skip = is_plain_lines and not is_last
        is_miss = may_skip and matcher.cannot_match_block(raw, encoding)
        if not is_miss and body.unmasked is not body:  # From here on, only masked bytes decide.
            raw = body.read(at.offset, len(raw))
            is_miss = may_skip and body.has_masked and matcher.cannot_match_block(raw, encoding)
        if is_miss:
            lookahead.record_miss(at.offset + whole - 1, encoding)
            yield Block(at, len(raw))
        elif is_plain_lines and text.is_utf8(raw, at):
            has_met_utf8 = has_met_utf8 or not raw.isascii()
            yield Block(at, len(raw), raw, 0, whole)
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
    return text.breaks(text.body.unmasked.read(offset - text.unit, text.unit)) == b"\n"


def _decode_block(
    text: Text, at: Position, raw: bytes, whole: int, before: bytes
) -> tuple[Block, Position]:
    """Decode `raw` to a UTF-8 block and its end position. Blocks within one line overlap."""
    content, end = text.decode(raw[: whole or None], at)
    overlap = "" if whole else text.decode(text.body.read(end.offset, _OVERLAP), end)[0]
    data, after = (part.replace(text.line_end, "\n").encode() for part in (content, overlap))
    return Block(at, len(raw), before + data + after, len(before), len(before) + len(data)), end


def _spans_without_match(
    text: Text, offset: int, matcher: Matcher, encoding: Encoding | None
) -> Iterator[Span]:
    """Yield a huge file's line ranges that cannot match, using two cores. Skip other bodies."""
    body = text.body.unmasked
    if not isinstance(body, FileBody) or not body.path or body.size - offset < _HUGE_FILE_BYTES:
        return
    scan = functools.partial(
        prefilter.spans_without_match, matcher, encoding, body.path, body.identity
    )
    starts = range(offset, body.size, _STRETCH_BYTES)
    stretches = ((start, min(start + _STRETCH_BYTES, body.size)) for start in starts)
    with closing(parallel.ordered_map(scan, stretches, share_after=0)) as results:
        for start, spans in zip(starts, results, strict=True):
            # An empty span stops the caller from scanning further ahead than it has read.
            yield from spans or [Span(start, start, 0)]


def matches(matcher: Matcher, block: Block, skip: int = 0) -> Iterator[Match]:
    """Yield a match for each matching line in a block, or for each excerpt of a very long line."""
    for line in _matching_lines(matcher, block, skip):
        yield from _matches_in(matcher, line)


def count_lines(matcher: Matcher, block: Block) -> int:
    """Return how many lines match in a block of whole lines."""
    return sum(1 for _ in _matching_lines(matcher, block, 0))


def _matching_lines(matcher: Matcher, block: Block, skip: int) -> Iterator[_Line]:
    """Yield a block's lines after offset `skip` that match as written or once normalised."""
    data, begin, end = block.data, block.begin, block.end
    if matcher.drops_cr and b"\r" in data:
        end -= data.count(b"\r\n", 0, end)
        data = data.replace(b"\r\n", b"\n")
    found: set[int] = set()
    for form, _, _ in matcher.views(data) if data else ():
        at = index = 0
        while at < len(form) and (span := matcher.search(form, at, len(form))):
            index += form.count(b"\n", at, span[0])
            found.add(index)
            at, index = form.find(b"\n", span[0]) + 1 or len(form), index + 1
    lines = data.split(b"\n") if found else []
    lengths = list(itertools.accumulate(map(len, lines), initial=0))
    for index in sorted(found):
        first, line = lengths[index] + index, lines[index]
        if first < end and first + len(line) >= begin + skip:
            is_cut = first + len(line) == len(data) > end
            yield _Line(block.start.line + index, line, begin - first, end - first, skip, is_cut)


def _matches_in(matcher: Matcher, line: _Line) -> Iterator[Match]:
    """Yield the matches in one line, using the most normalised variant of the line that matches."""
    context = max(line.begin, 0)
    for view in matcher.views(line.data):
        # Offsets from here on are in the text that is shown.
        show = bytes if view.shown == line.data else folding.readable
        begin, end = len(show(line.data[:context])), len(show(line.data[: line.end]))
        end += line.end >= len(line.data)  # $ matches after the last character.
        offsets, origin = folding.Offsets(view), begin - context + line.begin
        stop = len(view.data) - line.is_cut  # So that $ does not take a cut for the line's end.
        if not matcher.search(view.data, min(offsets.in_data(begin), stop), stop):
            continue
        at = max(begin, origin + line.skip)
        while at < end and (span := matcher.search(view.data, offsets.in_data(at), stop)):
            if (span := offsets.in_shown(*span))[0] >= end:
                break
            text, span_in_text, at = _excerpt(view.shown, *span)
            after = len(line.data) + 1 - line.begin if at > len(view.shown) else at - origin
            yield Match(line.number, text, span_in_text, after)
        return


def _excerpt(line: bytes, start: int, end: int) -> tuple[str, tuple[int, int], int]:
    """Return a match's excerpt, the match's span in the excerpt, and the offset to resume at."""
    left, right = 0, len(line)
    if len(line) > _LONG_LINE_BYTES:
        end = min(end, start + _CONTEXT_BYTES)
        left, right = max(0, start - _CONTEXT_BYTES), min(right, end + _CONTEXT_BYTES)
    before = _without_holes(line[left:start], "…" * (left > 0), "")
    match = line[start:end].decode("utf-8", "ignore")
    after = _without_holes(line[end:right].removesuffix(b"\r"), "", "…" * (right < len(line)))
    # In a long line, a match that the excerpt shows only in part must still be found.
    resume_at = right + 1 if right == len(line) else max(end, start + 1, right - (end - start))
    while resume_at < len(line) and line[resume_at] & 0xC0 == 0x80:
        resume_at += 1
    return before + match + after, (len(before), len(before) + len(match)), resume_at


def _without_holes(context: bytes, opening: str, closing: str) -> str:
    """Decode the context of a match, with an ellipsis for each run of NULs."""
    return re.sub("…?\0{2,}…?", "…", opening + context.decode("utf-8", "ignore") + closing)
