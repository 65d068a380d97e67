"""Find the entries of a log that are in a range of time.

A large log whose sampled times are in order is bisected, and any other is scanned whole. Unmasked
bytes are used only to locate entries. The text that is returned has its secrets masked.
"""

import bisect
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import stringzilla

from readroom.core import humanize, limits
from readroom.core.errors import BadRequest
from readroom.core.lru import LruCache
from readroom.core.source import Body
from readroom.formats.logs import bounds
from readroom.formats.logs.bounds import Bounds
from readroom.formats.logs.detection import LogFormat, format_of
from readroom.formats.text import CHUNK, Position, Text

BLOCK = 32 * limits.KIB
_PROBES, _PROBE = 32, 4 * limits.KIB
_MARGIN = 192 * limits.KIB  # Scanned on each side, for disorder that the samples did not show.
_MOST_DISORDER, _SECOND = timedelta(minutes=5), timedelta(seconds=1)


class Span(NamedTuple):
    start: int
    end: int
    line: int  # 0 if the lines before it were not counted.


type Index = list[tuple[Span, list[datetime]]]  # Each block's least and greatest whole second.


class Selection(NamedTuple):
    log: LogFormat  # With any format that was met on the way.
    spans: Sequence[Span]
    bounds: Bounds
    notes: Sequence[str]


_indexes: LruCache[Index] = LruCache(100_000)
_spans: LruCache[list[Span]] = LruCache(limits.LOG_RUNS)


def blocks(text: Text, span: Span, size: int = BLOCK) -> Iterator[tuple[Span, list[str]]]:
    """Yield a span's lines in blocks. A partial first line is indented, as a continuation line."""
    (start, end, line), stored = span, text.body.unmasked
    while start < end and (data := text.body.read(start, min(size, end - start))):
        text.call.check()
        if start + len(data) < text.body.size:
            if not (whole := text.whole_lines(data)) and start + len(data) == end:
                return
            data = data[: whole or None]
        before = stored.read(start - text.unit, text.unit) if start > text.start.offset else b""
        content, after = text.decode(data, Position(start, line))
        content = " " * (text.breaks(before) not in (b"", b"\n")) + content
        lines = content.removesuffix(text.line_end).split(text.line_end)
        yield Span(start, start + len(data), line), lines
        start, line = start + len(data), after.line


def select(text: Text, log: LogFormat, since: str, until: str) -> Selection:
    """Locate the log entries whose times are from `since` through `until`."""
    text = Text(text.body.unmasked, text.call)
    whole, sought = Span(text.start.offset, text.body.size, 1), None
    if not (since or until):
        if limits.LOG_SCAN_BYTES < whole.end <= limits.LOG_COUNT_BYTES:
            _index(text, log, whole)  # An exact outline needs every format.
        return Selection(format_of(text) or log, [whole], Bounds(), ())
    times, notes = _probe(text, log, whole), []
    if times and (disorder := _disorder([time] for time in times)) <= _MOST_DISORDER:
        wanted = bounds.resolve(log, since, until, min(times), max(times))
        sought = _seek(text, log, whole, wanted, disorder)
    if sought:
        index, slack = sought
        notes.append(
            "the log's order was only sampled: an entry that stands over "
            f"{slack.total_seconds():.0f} s out of order may be missing. SQL reads every entry"
        )
    else:
        index = _index(text, log, whole)
        if not (times := [time for _, extent in index for time in extent]):
            raise BadRequest("No date in this log exists in its year. Read it by lines.")
        wanted = bounds.resolve(log, since, until, min(times), max(times))
    if whole.end > limits.LOG_SCAN_BYTES and len((latest := format_of(text) or log).layouts) > len(
        log.layouts
    ):
        return select(text, latest, since, until)
    key = text.body.info.version and (text.body.info.version, log, wanted)
    if (spans := _spans.get(key)) is None:
        spans = _joined(_inside(text, log, index, wanted))
        _spans.put(key, spans, len(spans) + 1)
    if not spans or since.startswith("-"):
        notes.append(f"the log starts at {min(times):%F %T} and ends at {max(times):%F %T}")
        notes += ["SQL on a glob such as app.log* reads rotated files too"] * (not spans)
    return Selection(log, spans, wanted, notes)


def _probe(text: Text, log: LogFormat, whole: Span) -> list[datetime]:
    """Sample times at even offsets in a large log, or return [] if the log should be scanned."""
    if whole.end <= limits.LOG_SCAN_BYTES:
        return []
    steps = (whole.end * n // _PROBES // 2 * 2 for n in range(_PROBES))
    spans = [Span(at, at + _PROBE, 0) for at in steps]
    spans.append(Span(whole.end // 2 * 2 - BLOCK, whole.end, 0))
    spans[0] = whole._replace(end=_PROBE)
    seconds = (log.seconds(lines) for span in spans for _, lines in blocks(text, span))
    return [second for some in seconds for second in some if second]


def _disorder(extents: Iterable[list[datetime]]) -> timedelta:
    """Return the largest backward jump in time from one group of entries to a later group."""
    latest, worst = datetime.min, timedelta()
    for extent in filter(None, extents):
        latest, worst = max(latest, extent[-1]), max(worst, latest - extent[0])
    return worst


def _seek(
    text: Text, log: LogFormat, whole: Span, wanted: Bounds, disorder: timedelta
) -> tuple[Index, timedelta] | None:
    """Bisect a log, and index the part that can contain the time range `wanted`.

    Returns the index and the backward jump in time that it tolerates, or None if the log is too
    disordered to bisect.
    """

    def next_entry(offset: int) -> tuple[datetime, int]:
        for span, lines in blocks(text, Span(offset, whole.end, 0), _PROBE):
            if time := next(filter(None, map(log.time, lines)), None):
                return time, span.end
        return datetime.max, whole.end

    def find(time: datetime) -> int:
        steps = range(whole.start, whole.end, BLOCK)
        return whole.start + BLOCK * bisect.bisect(steps, time, key=lambda at: next_entry(at)[0])

    while disorder <= _MOST_DISORDER:
        slack = 2 * disorder + _SECOND
        start = max(whole.start, find(wanted.since - slack) - _MARGIN if wanted.since else 0)
        end = next_entry(find(wanted.until + slack))[1] + _MARGIN if wanted.until else whole.end
        line = 0
        if start <= limits.LOG_SCAN_BYTES:
            before = (text.body.read(at, min(CHUNK, start - at)) for at in range(0, start, CHUNK))
            line = 1 + sum(stringzilla.count(text.breaks(data), b"\n") for data in before)
        index = _index(text, log, Span(start, min(end, whole.end), line))
        if (disorder := _disorder(extent for _, extent in index)) <= slack:
            return index, slack
    return None


def _index(text: Text, log: LogFormat, span: Span) -> Index:
    key = text.body.info.version and (text.body.info.version, log, span)
    if (index := _indexes.get(key)) is None:
        index, strays = [], list[str]()
        for block, lines in blocks(text, span):
            text.call.progress(f"Reading times: {humanize.size(block.end - span.start)} so far")
            seconds = sorted(filter(None, distinct := set(times := log.seconds(lines))))
            index.append((block, seconds[:1] + seconds[-1:]))
            if None in distinct:
                strays += log.strays(itertools.compress(lines, map(operator.not_, times)))
        if strays:
            format_of(text, strays[:: 1 + len(strays) // 100])
        _indexes.put(key, index, len(index) + 1)
    return index


def _inside(text: Text, log: LogFormat, index: Index, wanted: Bounds) -> Iterator[Span]:
    """Yield the spans in the time range. A line with no timestamp follows the previous line."""
    is_inside = not wanted.since
    for block, extent in index:
        # A whole second stands for any instant in it.
        edges = [extent[0], extent[1] + _SECOND - timedelta.resolution] if extent else []
        if is_inside and all(wanted.overlaps(edge, edge) for edge in edges):
            yield block
        elif is_inside or (edges and wanted.overlaps(*edges)):
            text.call.progress("Choosing entries")
            start, data = block.start, text.body.read(block.start, block.end - block.start)
            lines = (line for _, some in blocks(text, block) for line in some)
            for number, (line, units) in enumerate(
                zip(lines, text.breaks(data).split(b"\n"), strict=False)
            ):
                end = min(block.end, start + (len(units) + 1) * text.unit)
                time = log.time(line)
                if is_inside := wanted.overlaps(time, time) if time else is_inside:
                    yield Span(start, end, block.line and block.line + number)
                start = end


def _joined(spans: Iterable[Span]) -> list[Span]:
    runs: list[Span] = []
    for span in spans:
        if runs and runs[-1].end == span.start:
            span = runs.pop()._replace(end=span.end)
        runs.append(span)
        if len(runs) >= limits.LOG_RUNS:
            problem = f"The entries in this range lie in over {limits.LOG_RUNS:,} places."
            raise BadRequest(f"{problem} Narrow the range, or use SQL.")
    return runs


class Excerpt(Body):
    """A body that concatenates spans of a text. Closing it leaves the text's body open."""

    def __init__(self, text: Text, spans: Sequence[Span]) -> None:
        self._body, self._spans = text.body, [Span(0, text.start.offset, 0), *spans]
        self._starts = [0, *itertools.accumulate(end - start for start, end, _ in self._spans)]
        self.size, self.info = self._starts[-1], dataclasses.replace(text.body.info, version=None)

    def read(self, offset: int, length: int) -> bytes:
        pieces, end = [], min(offset + length, self.size)
        while offset < end:
            at = bisect.bisect(self._starts, offset) - 1
            count = min(end, self._starts[at + 1]) - offset
            pieces.append(self._body.read(self._spans[at].start + offset - self._starts[at], count))
            offset += count
        return b"".join(pieces)
