"""Search names and then lines, as a stream that can stop anywhere and resume from a cursor."""

import bisect
import functools
import math
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence

import stringzilla

from readroom.catalog.catalog import Catalog, ListPosition, open_converted
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import Interruption, NotFound, NotReady, ReadroomError
from readroom.core.filter import Filter
from readroom.core.source import Batch, Batched, Body, Entry, IsFolder, LocalFiles
from readroom.formats import mime
from readroom.formats.text import Position, Text
from readroom.search import Event, Hit, Pause, SearchNote, lines, matchers, parallel, prefilter
from readroom.search.cursor import ALL_WORDS, LINES, NAMES, SearchCursor
from readroom.search.matchers import Matcher

_FILES_A_TASK, _BATCHES_A_TASK = 100, 12
_TASKS_BEFORE_SHARING = 25  # These take a third as long as a second process needs to start.
_MEDIA_TYPES = ("image/", "audio/", "video/")

# The GIL is not fair: many searches at once would starve every other thread, so they take turns.
_SEARCHES_AT_FULL_SPEED = 2
_SLICE_SECONDS = 0.002
_running: set["Search"] = set()


class Search:
    """One search of a catalog, which pauses after `seconds`."""

    def __init__(
        self, catalog: Catalog, query: str, regex: bool, filter: Filter, call: Call, seconds: float
    ) -> None:
        self._catalog, self._filter, self._call = catalog, filter, call
        self._query, self._regex = query, regex
        self._matcher = matchers.compile_query(query, regex)
        self._deadline = call.deadline = time.monotonic() + seconds
        self._found = 0
        self._next_sleep = 0.0
        self._generated = 0

    def run(self, cursor: SearchCursor) -> Iterator[Event]:
        """Yield hits and notes from the cursor on. A `Pause` is the last event, if there is one."""
        _running.add(self)
        try:
            self._found = cursor.found
            for stage in (self._names, self._lines, self._all_words)[cursor.stage :]:
                for event in stage(cursor):
                    self._found |= isinstance(event, Hit) and event.after.stage != ALL_WORDS
                    yield event
                    if isinstance(event, Pause):
                        return
                cursor = SearchCursor(cursor.stage + 1)
        finally:
            _running.discard(self)

    def _names(self, cursor: SearchCursor) -> Iterator[Event]:
        if self._regex:
            entries = self._catalog.entries(self._filter, _position(cursor), self._call)
            found = (one for one in entries if self._matches(one[1].name))
        else:
            found = self._named(uris.fold(self._query), cursor)
        for number, entry in found:
            yield Hit(entry.uri, SearchCursor(NAMES, 1, number, key=entry.key))

    def _matches(self, name: str) -> bool:
        data = name.encode("utf-8", "replace")
        return self._matcher.find(data, 0, len(data)) is not None

    def _named(self, word: str, cursor: SearchCursor) -> Generator[tuple[int, Entry]]:
        """Yield the entries whose name holds this folded text."""
        narrowed = self._filter._replace(word=word)
        entries = self._catalog.entries(narrowed, _position(cursor), self._call)
        return (one for one in entries if _is_named(one[1], word))

    def _lines(self, cursor: SearchCursor) -> Iterator[Event]:
        if cursor.is_inside_entry and cursor.source < len(self._catalog.sources):
            yield from self._search_resource(cursor)
        for found in self._candidates(cursor, [self._matcher]):
            if isinstance(found, Pause):
                yield found
                return
            number, entry = found
            yield from self._search_resource(SearchCursor(LINES, 0, number, key=entry.key), entry)

    def _candidates(
        self, cursor: SearchCursor, needed: Sequence[Matcher]
    ) -> Iterator[tuple[int, Entry] | Pause]:
        """Yield the entries that may match all of `needed`, and a pause when a limit is reached."""
        done = None  # Each call gets past at least one entry before it looks at the time.
        for number, source, after in self._catalog.sources_from(_position(cursor)):
            found: Iterator[tuple[str, Entry | None]]
            if needed and isinstance(source, Batched):
                found = _prefiltered(source.batches(self._filter, after, self._call), needed)
            else:
                found = ((one.key, one) for one in source.entries(self._filter, after, self._call))
            for key, entry in found:
                if entry and not (self._filter.admits(entry.name, entry.uri) and _has_text(entry)):
                    entry = None
                self._generated += bool(entry and entry.is_generated)
                if done and (self._generated > limits.SEARCH_CALLS or self._timed_out()):
                    yield self._pause(SearchCursor(cursor.stage, 0, done[0], key=done[1]), entry)
                if entry:
                    yield number, entry
                done = number, key

    def _search_resource(self, cursor: SearchCursor, entry: Entry | None = None) -> Iterator[Event]:
        """Search one resource, and the further pages that it leads to."""
        key, uri = cursor.entry_key, self._uri(cursor)
        try:
            while True:
                kept = self._catalog.snapshots.get(cursor.snapshot, uri, self._call)
                with kept or self._open(cursor, entry) as body:
                    if mime.kind_of(body).is_text:
                        resumed = cursor if kept else cursor._replace(snapshot=0)
                        yield from self._search_text(body, uri, resumed)
                    elif mime.by_name(body.info.name):
                        yield SearchNote(uri, "not searched: it is binary, or UTF-16 with no mark")
                if not body.info.next_uri:
                    return
                uri, entry = body.info.next_uri, None
                cursor = SearchCursor(LINES, 0, cursor.source, key=f"{key}\0{uri}")
                if self._timed_out():
                    yield self._pause(cursor)
        except NotReady:
            yield self._pause(cursor._replace(key=f"{key}\0{uri}"))
        except (NotFound, IsFolder):
            pass
        except ReadroomError as error:
            yield SearchNote(uri, str(error))
        except Interruption:
            yield SearchNote(uri, "it answers only a direct read")

    def _search_text(self, body: Body, uri: str, cursor: SearchCursor) -> Iterator[Event]:
        text = Text(body, self._call)
        at, skip = Position(cursor.offset, cursor.line, cursor.state), cursor.skip
        if not cursor.length or _checksum(body.read(at.offset, cursor.length)) != cursor.checksum:
            at, skip = text.start, 0
            if cursor.length:
                yield SearchNote(uri, "it was rewritten or rotated, and is searched afresh")
        for count, block in enumerate(lines.blocks(text, at, self._matcher)):
            if count and self._timed_out():
                yield self._pause(_at_block(cursor, block))
            here = None
            for match in lines.matches(self._matcher, block, skip):
                if body.info.is_generated and not cursor.snapshot:
                    snapshot = self._catalog.snapshots.keep(body, uri, self._call)
                    cursor = cursor._replace(snapshot=snapshot)
                here = here or _at_block(cursor, block)._replace(found=1)
                after, section = here._replace(skip=match.next), _section(body, match.line)
                yield Hit(uri, after, match.line, match.text, match.span, section)
            skip = 0

    def _all_words(self, cursor: SearchCursor) -> Iterator[Event]:
        """Offer the resources that hold every word of a query that no single line holds."""
        terms = list(dict.fromkeys(self._query.split()))
        if self._found or self._regex or len(terms) < 2:
            return
        by_word = {uris.fold(term): matchers.Literal(term) for term in terms}
        # A word that is in no name must be in the content.
        needed = [m for word, m in by_word.items() if not any(self._named(word, SearchCursor()))]
        for found in self._candidates(cursor, needed):
            if isinstance(found, Pause):
                yield found
                return
            number, entry = found
            after = SearchCursor(ALL_WORDS, 0, number, key=entry.key)
            wanted = [matcher for word, matcher in by_word.items() if not _is_named(entry, word)]
            if self._contains_all(after, wanted):
                yield Hit(entry.uri, after)

    def _contains_all(self, cursor: SearchCursor, wanted: Sequence[Matcher]) -> bool:
        try:
            with self._open(cursor) as body:
                if wanted and mime.kind_of(body).is_text:
                    text = Text(body, self._call)
                    return all(self._text_contains(text, matcher) for matcher in wanted)
        except (IsFolder, ReadroomError, Interruption, NotReady):
            return False  # The search of lines has already reported it.
        return not wanted

    def _text_contains(self, text: Text, matcher: Matcher) -> bool:
        for block in lines.blocks(text, text.start, matcher):
            self._call.check()
            if matcher.find(block.data, 0, len(block.data)):
                return True
        return False

    def _open(self, cursor: SearchCursor, entry: Entry | None = None) -> Body:
        source, call = self._catalog.sources[cursor.source], self._call
        if entry:
            return open_converted(lambda: entry.open(source, call), call)
        return open_converted(lambda: source.open(self._uri(cursor), call), call)

    def _uri(self, cursor: SearchCursor) -> str:
        key, _, page = cursor.key.partition("\0")
        return page or self._catalog.sources[cursor.source].uri_of(key)

    def _timed_out(self) -> bool:
        """Return whether the time is up. Also checks for cancellation, and lets others run."""
        self._call.check()
        now = time.monotonic()
        if len(_running) > _SEARCHES_AT_FULL_SPEED and now > self._next_sleep:
            time.sleep(_SLICE_SECONDS * len(_running))
            self._next_sleep = time.monotonic() + _SLICE_SECONDS
        return now > self._deadline

    def _pause(self, cursor: SearchCursor, skipped: Entry | None = None) -> Pause:
        reason = "it reached its time limit"
        if skipped and self._generated > limits.SEARCH_CALLS:
            reason = (
                f"one search generates at most {limits.SEARCH_CALLS} resources, so it skipped "
                f"{humanize.one_line(uris.readable(skipped.uri), 80)} and those after it"
            )
        return Pause(cursor._replace(found=self._found), reason)


def _prefiltered(
    listing: Iterable[Batch | Entry], needed: Sequence[Matcher]
) -> Iterator[tuple[str, Entry | None]]:
    """Yield the key and entry of all that may match, and the last key of each batch that cannot."""
    groups: deque[list[Batch | Entry]] = deque()

    def tasks() -> Iterator[list[LocalFiles]]:
        for group in _grouped(listing):
            groups.append(group)
            yield [item.files for item in group if isinstance(item, Batch)]

    share_after = _TASKS_BEFORE_SHARING if len(_running) == 1 else math.inf
    scan = functools.partial(prefilter.candidates, needed)
    for kept in parallel.ordered_map(scan, tasks(), share_after):
        for item in groups.popleft():
            if isinstance(item, Entry):
                yield item.key, item
            elif positions := kept.pop(0):
                yield from ((entry.key, entry) for entry in item.entries(positions))
            else:
                yield item.last_key, None


def _grouped(listing: Iterable[Batch | Entry]) -> Iterator[list[Batch | Entry]]:
    """Gather small batches, so that each group is worth sending to another process."""
    group: list[Batch | Entry] = []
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
    """Return whether the entry's name holds this folded text. A server's URI and title count."""
    names = [entry.name]
    if entry.is_generated:
        names += [uris.unescape(entry.uri), str((entry.fields or {}).get("title") or "")]
    return any(word in uris.fold(name) for name in names)


def _has_text(entry: Entry) -> bool:
    """Return False for an entry that is declared to be a picture, a sound or a video."""
    declared = str((entry.fields or {}).get("mimeType"))
    return not declared.startswith(_MEDIA_TYPES) or "svg" in declared


def _at_block(cursor: SearchCursor, block: lines.Block) -> SearchCursor:
    offset, line, state = block.start
    length, checksum = len(block.raw), _checksum(block.raw)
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
