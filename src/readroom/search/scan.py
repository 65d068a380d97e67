"""Search resource names and then their text, as a stream that can pause and resume by cursor."""

import bisect
import contextlib
import functools
import math
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import stringzilla

from readroom.catalog.catalog import Catalog, ListPosition, open_converted
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import Interruption, NotFound, NotReady, ReadroomError, Unreadable
from readroom.core.filter import Filter
from readroom.core.selectors import Selector
from readroom.core.source import (
    Batch,
    Batched,
    Body,
    Entry,
    IsFolder,
    Listed,
    LocalFiles,
    Omission,
    Source,
)
from readroom.formats import detect, masking, mime
from readroom.formats.text import Position, Text
from readroom.search import Event, Hit, Pause, lines, matchers, parallel, prefilter
from readroom.search.columns import Columns
from readroom.search.context import Surroundings
from readroom.search.count_limit import CountLimit
from readroom.search.cursor import LINES, NAMES, SearchCursor
from readroom.search.matchers import Matcher
from readroom.search.summary import MEDIA, Summary, binary_kind

if TYPE_CHECKING:
    from readroom.search.shortlist import Shortlist

_ONLY_IN_SOURCE = "it matches only in its HTML source. Add ?raw=1 to its URI to read that"
_SOURCE_REFUSED = "its HTML source was not searched, as it holds a secret that cannot be masked"
_FILES_A_TASK, _BATCHES_A_TASK = 100, 12
_CALLS_TO_COUNT = 5  # Generated resources that are read only to count their matches.
_NAMES_TO_COUNT = 5000  # These are counted however long it takes.
_TASKS_BEFORE_SHARING = 25  # These take a third as long as a second process needs to start.

# The GIL is not fair: many searches at once would starve every other thread, so they take turns.
_SEARCHES_AT_FULL_SPEED = 2
_SLICE_SECONDS = 0.002
_running: set["Search"] = set()


class _NotConverted(Exception):
    """A document has no cached text, and is not worth converting only to count its matches."""


class Generated:
    """A per-request cache of generated content, so that each resource is generated only once."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # By URI.
        self.bodies: dict[str, Body] = {}
        self._size = 0

    def open(self, source: Source, entry: Entry, call: Call) -> Body:
        if entry.uri in self.bodies:
            return self.bodies[entry.uri]
        body = entry.open(source, call)
        if body.info.is_generated and self._size + body.size <= limits.SNAPSHOT_BYTES:
            self.names[entry.uri], self.bodies[entry.uri] = entry.name, body
            self._size += body.size
        return body


class Search:
    """One search of a catalog, which pauses after `seconds`. `summary` grows as it runs."""

    def __init__(
        self,
        catalog: Catalog,
        query: str,
        regex: bool,
        filter: Filter,
        call: Call,
        seconds: float,
        context: int = 0,
    ) -> None:
        """`context` is the number of lines to give on each side of a hit."""
        self._catalog, self._filter, self._call = catalog, filter, call
        self._query, self._regex, self._context = query, regex, context
        self._matcher = matchers.compile_query(query, regex)
        self._deadline = call.deadline = time.monotonic() + seconds
        self._next_sleep = 0.0
        self._calls_left = 0
        self._counting: CountLimit | None = None
        self.summary = Summary(query, regex, is_filtered=filter != Filter())
        self.shortlists: Mapping[Source, Shortlist] = {}  # For a search from the start.

    def run(self, cursor: SearchCursor) -> Iterator[Event]:
        """Yield the hits after the cursor, then a `Pause` if the search stops before the end."""
        summary = self.summary
        summary.start, summary.names, summary.lines = cursor, cursor.names, cursor.lines
        summary.stage, self._calls_left = cursor.stage, limits.SEARCH_CALLS
        _running.add(self)
        try:
            for stage in (self._names, self._lines)[cursor.stage :]:
                for event in stage(cursor):
                    yield event
                    if isinstance(event, Pause):
                        return
                cursor = SearchCursor(cursor.stage + 1)
                summary.stage = cursor.stage
        finally:
            _running.discard(self)

    def count_rest(self, events: Iterator[Event]) -> None:
        """Consume the remaining events of `run` for a short time, only to count their matches."""
        is_first_page = self.summary.start == SearchCursor()
        self._counting = CountLimit(limits.LONG_COUNT_SECONDS if is_first_page else 0)
        self._calls_left = min(self._calls_left, _CALLS_TO_COUNT if is_first_page else 0)
        deque(events, maxlen=0)

    def _names(self, cursor: SearchCursor) -> Iterator[Event]:
        if self._regex:
            entries = self._catalog.entries(self._filter, _position(cursor), self._call)
            found = (one for one in entries if self._matches(one[1].name))
        else:
            found = self._named(uris.fold(self._query), cursor)
        for count, (number, entry) in enumerate(found):
            self.summary.names += 1
            after = SearchCursor(NAMES, source=number, key=entry.key)
            if not self._counting:
                yield Hit(entry.uri, self._with_counts(after))
            elif count > _NAMES_TO_COUNT and self._counting.is_late:
                yield self._pause(after)

    def _matches(self, name: str) -> bool:
        data = name.encode("utf-8", "replace")
        return self._matcher.find(data, 0, len(data)) is not None

    def _named(self, word: str, cursor: SearchCursor) -> Generator[tuple[int, Entry]]:
        """Yield (source index, entry) for each entry whose name contains the normalised `word`."""
        narrowed = self._filter._replace(word=word)
        for number, source, after in self._catalog.sources_from(_position(cursor)):
            short = self.shortlists.get(source)
            entries = short.entries(word) if short else source.entries(narrowed, after, self._call)
            for entry in entries:
                if narrowed.admits(entry.name, entry.uri) and _is_named(entry, word):
                    yield number, entry

    def _lines(self, cursor: SearchCursor) -> Iterator[Event]:
        if cursor.is_inside_entry and cursor.source < len(self._catalog.sources):
            yield from self._search_resource(cursor)
        for found in self._candidates(cursor):
            if isinstance(found, Pause):
                yield found
                return
            number, entry = found
            start = SearchCursor(LINES, source=number, key=entry.key)
            yield from self._search_resource(start, entry)
        self.summary.has_unlisted = any(t.schemas for t in self._catalog.templates(self._call))

    def _candidates(self, cursor: SearchCursor) -> Iterator[tuple[int, Entry] | Pause]:
        """Yield the entries that may match, and a pause when a limit is reached."""
        done = None  # Each call gets past at least one entry before it looks at the time.
        summary = self.summary
        for number, source, after in self._catalog.sources_from(_position(cursor)):
            found: Iterator[tuple[str, Entry | None]]
            if isinstance(source, Batched):
                if shortlist := self.shortlists.get(source):
                    listing = shortlist.batches(self._filter, summary)
                else:
                    listing = source.batches(self._filter, after, self._call)
                found = _prefiltered(listing, self._matcher, self._filter, summary)
            else:
                found = ((one.key, one) for one in source.entries(self._filter, after, self._call))
            for key, entry in found:
                if entry and not self._filter.admits(entry.name, entry.uri):
                    entry = None
                if entry and not _has_text(entry):
                    summary.omitted.add(MEDIA, entry.uri)
                    entry = None
                is_call = bool(entry and entry.is_generated)
                self._calls_left -= is_call
                if self._count_is_over(is_call):
                    yield self._pause(cursor)
                if done and (self._calls_left < 0 or self._timed_out()):
                    yield self._pause(
                        SearchCursor(cursor.stage, source=done[0], key=done[1]), entry
                    )
                if entry:
                    yield number, entry
                done = number, key

    def _search_resource(self, cursor: SearchCursor, entry: Entry | None = None) -> Iterator[Event]:
        """Search one resource, following `next_uri` through any further pages of it."""
        summary, key, uri = self.summary, cursor.entry_key, self._uri(cursor)
        resource, is_first = entry.uri if entry else self._uri(cursor._replace(key=key)), True
        try:
            while True:
                kept = self._catalog.snapshots.get(cursor.snapshot, uri, self._call)
                with kept or self._open(cursor, entry) as body:
                    kind = mime.kind_of(body)
                    if not kind.is_text:
                        summary.omitted.add(binary_kind(kind.mime), resource)
                    elif body.info.omitted:
                        summary.omitted.add(body.info.omitted, resource)
                    else:
                        summary.searched += is_first
                    if kind.is_text:
                        resumed = cursor if kept else cursor._replace(snapshot=0)
                        yield from self._search_text(body, uri, resource, resumed)
                if entry and detect.is_from_html(body) and not summary.lines_by_uri[resource]:
                    self._search_source(self._catalog.sources[cursor.source], entry)
                if not body.info.next_uri:
                    return
                uri, entry, is_first = body.info.next_uri, None, False
                cursor = SearchCursor(LINES, source=cursor.source, key=f"{key}\0{uri}")
                if self._timed_out() or self._count_is_over(steps=CountLimit.PAGE_STEPS):
                    yield self._pause(cursor)
        except _NotConverted:
            summary.uncounted += 1
        except NotReady:
            yield self._pause(cursor._replace(key=f"{key}\0{uri}"))
        except (NotFound, IsFolder):
            pass
        except ReadroomError as error:
            summary.failed.add(str(error), resource)
        except Interruption:
            summary.failed.add("it answers only a direct read", resource)

    def _search_text(
        self, body: Body, uri: str, resource: str, cursor: SearchCursor
    ) -> Iterator[Event]:
        """Search one body's text. `uri` names this page, and `resource` the whole resource."""
        text, summary = Text(body, self._call), self.summary
        at, skip = Position(cursor.offset, cursor.line, cursor.state), cursor.skip
        last_line = cursor.hit_line
        if not cursor.length or _checksum(body.read(at.offset, cursor.length)) != cursor.checksum:
            at, skip, last_line = text.start, 0, 0
            if cursor.length:
                summary.notes.add("it was rewritten or rotated, and is searched afresh", resource)
        if _only_secrets_matched(body, self._matcher):
            return
        offset, columns = at.offset, Columns(text)
        for count, block in enumerate(lines.blocks(text, at, self._matcher)):
            for note in text.notes:
                summary.notes.add(note, resource)
            offset, passed = block.start.offset, block.start.offset - offset
            if count and (self._timed_out() or self._is_too_long(passed, body.size - offset)):
                yield self._pause(_at_block(cursor, block, body)._replace(hit_line=last_line))
            has_whole_lines = not block.begin and block.data.find(b"\n", 0, block.end) >= 0
            if self._counting and has_whole_lines:
                self._add_lines(resource, lines.count_lines(self._matcher, block))
                continue
            here, surroundings = None, Surroundings(text, block)
            for match in lines.matches(self._matcher, block, skip):
                self._add_lines(resource, match.line != last_line)
                last_line = match.line
                if self._counting and b"\n" not in block.data:
                    break  # Its one line has been counted.
                if self._counting:
                    continue
                if body.info.is_generated and not cursor.snapshot:
                    snapshot = self._catalog.snapshots.keep(body, uri, self._call)
                    cursor = cursor._replace(snapshot=snapshot)
                here = here or _at_block(cursor, block, body)
                after = self._with_counts(here._replace(skip=match.next, hit_line=last_line))
                around = surroundings.around(match.line, self._context)
                for note in masking.notes(body, match.text + "".join(row for _, row in around)):
                    summary.notes.add(note, resource)
                section = columns.label(match, _section(body, match.line))
                yield Hit(uri, after, match.line, match.text, match.span, section, around)
            skip = 0
        for note in text.notes:
            summary.notes.add(note, resource)
        if self._counting:
            self._counting.bytes += body.size - offset

    def _search_source(self, source: Source, entry: Entry) -> None:
        """Report in the summary if the query matches an HTML file's source, such as a script."""
        stored = functools.partial(entry.open, source, self._call)
        try:  # Before any matching, so that a refusal tells nothing of the source.
            body = open_converted(stored, self._call, Selector(raw=True))
        except Unreadable:
            self.summary.notes.add(_SOURCE_REFUSED, entry.uri)
            return
        with body:
            data = body.unmasked.read(0, body.size)
            if not body.info.encoding and self._matcher.cannot_match_file(data):
                return
            text = Text(body, self._call)
            blocks = lines.blocks(text, text.start, self._matcher)
            if any(next(lines.matches(self._matcher, block, 0), None) for block in blocks):
                self.summary.notes.add(_ONLY_IN_SOURCE, entry.uri)

    def _add_lines(self, resource: str, count: int) -> None:
        if count:
            self.summary.lines += count
            self.summary.lines_by_uri[resource] += count

    def _open(self, cursor: SearchCursor, entry: Entry | None = None) -> Body:
        source, call = self._catalog.sources[cursor.source], self._call

        def open_stored() -> Body:
            if not entry:
                return source.open(self._uri(cursor), call)
            generated = call.attached(Generated)
            return generated.open(source, entry, call) if generated else entry.open(source, call)

        if not self._counting:
            return open_converted(open_stored, call)
        with contextlib.ExitStack() as closing:
            body = closing.enter_context(open_stored())
            if not any(map(detect.kind_of, [body, *body.parts])):
                closing.pop_all()
                return open_converted(lambda: body, call)
            from readroom.formats.conversion import convert

            if not convert.is_cached(body):
                raise _NotConverted
        return open_converted(open_stored, call)

    def _uri(self, cursor: SearchCursor) -> str:
        key, _, page = cursor.key.partition("\0")
        return page or self._catalog.sources[cursor.source].uri_of(key)

    def _timed_out(self) -> bool:
        """Return whether the deadline passed. Also checks for cancellation and yields the GIL."""
        self._call.check()
        now = time.monotonic()
        if len(_running) > _SEARCHES_AT_FULL_SPEED and now > self._next_sleep:
            time.sleep(_SLICE_SECONDS * len(_running))
            self._next_sleep = time.monotonic() + _SLICE_SECONDS
        return now > self._deadline

    def _count_is_over(self, is_call: bool = False, steps: int = 1) -> bool:
        """Record work spent counting matches beyond a full page, and return whether to stop."""
        if not (limit := self._counting):
            return False
        limit.steps += steps
        return limit.is_reached() or (is_call and (self._calls_left < 0 or limit.is_late))

    def _is_too_long(self, passed: int, left: int) -> bool:
        """Record `passed` bytes as counted, and return whether `left` more would take too long."""
        if not (limit := self._counting):
            return False
        limit.bytes += passed
        return limit.cannot_afford(left)

    def _with_counts(self, cursor: SearchCursor) -> SearchCursor:
        return cursor._replace(names=self.summary.names, lines=self.summary.lines)

    def _pause(self, cursor: SearchCursor, skipped: Entry | None = None) -> Pause:
        reason = "it reached its time limit"
        if skipped and self._calls_left < 0:
            reason = (
                f"one search generates at most {limits.SEARCH_CALLS} resources, so it skipped "
                f"{humanize.one_line(uris.readable(skipped.uri), 80)} and those after it"
            )
        return Pause(self._with_counts(cursor), reason)


def _only_secrets_matched(body: Body, matcher: Matcher) -> bool:
    """Return whether a small file matched only in its secrets, which no remark may reveal."""
    if body.info.meta or body.info.encoding or body.size > prefilter.SMALL_FILE_BYTES:
        return False
    data = body.read(0, body.size)
    return body.has_masked and matcher.cannot_match_file(data)


def _prefiltered(
    listing: Iterable[Listed], matcher: Matcher, filter: Filter, summary: Summary
) -> Iterator[tuple[str, Entry | None]]:
    """Yield (key, entry) for each possible match, and (last key, None) for a ruled-out batch.

    Adds to the summary the files that it rules out, and the folders that cannot be listed.
    """
    groups: deque[list[Listed]] = deque()

    def tasks() -> Iterator[list[LocalFiles]]:
        for group in _grouped(listing):
            groups.append(group)
            yield [item.files for item in group if isinstance(item, Batch)]

    share_after = _TASKS_BEFORE_SHARING if len(_running) == 1 else math.inf
    scan = functools.partial(prefilter.candidates, [matcher])
    for kept in parallel.ordered_map(scan, tasks(), share_after):
        for item in groups.popleft():
            if isinstance(item, Entry):
                yield item.key, item
            elif isinstance(item, Omission):
                summary.omitted.add(item.kind, item.uri)
            else:
                positions = kept.pop(0)
                yield from ((entry.key, entry) for entry in item.entries(positions))
                summary.searched += _count_ruled_out(item, positions, filter)
                if not positions:
                    yield item.last_key, None


def _count_ruled_out(batch: Batch, kept: list[int], filter: Filter) -> int:
    """Count the files in a batch that pass the filter but that the prefilter ruled out."""
    size = len(batch.files.names)
    if filter.pattern is None:
        return size - len(kept)
    return sum(filter.admits(*batch.label(at)) for at in set(range(size)).difference(kept))


def _grouped(listing: Iterable[Listed]) -> Iterator[list[Listed]]:
    """Gather small batches, so that each group is worth sending to another process."""
    group: list[Listed] = []
    files = 0
    for item in listing:
        group.append(item)
        files += len(item.files.names) if isinstance(item, Batch) else 1
        if files >= _FILES_A_TASK or len(group) == _BATCHES_A_TASK:
            yield group
            group, files = [], 0
    yield group


def _position(cursor: SearchCursor) -> ListPosition:
    return ListPosition(cursor.source, cursor.entry_key)


def _is_named(entry: Entry, word: str) -> bool:
    """Return whether an entry's name, or a generated entry's URI or title, contains `word`."""
    names = [entry.name]
    if entry.is_generated:
        names += [uris.unescape(entry.uri), str((entry.fields or {}).get("title") or "")]
    return any(word in uris.fold(name) for name in names)


def _has_text(entry: Entry) -> bool:
    """Return False for an entry that is declared to be a picture, a sound or a video."""
    declared = str((entry.fields or {}).get("mimeType"))
    return binary_kind(declared) != MEDIA or "svg" in declared


def _at_block(cursor: SearchCursor, block: lines.Block, body: Body) -> SearchCursor:
    offset, line, state = block.start
    length, checksum = block.length, _checksum(body.read(offset, block.length))
    return cursor._replace(
        offset=offset, line=line, state=state, skip=0, length=length, checksum=checksum
    )


def _section(body: Body, line: int) -> str:
    """Return the name of the page, sheet or slide that a line is in."""
    sections = body.info.sections
    at = bisect.bisect_right(sections, line, key=lambda section: section[0])
    return sections[at - 1][1] if at else ""


def _checksum(data: bytes) -> int:
    return int(stringzilla.hash(data)) & 0xFFFFFF
