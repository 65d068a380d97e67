"""Search names, then lines, as a stream that can stop anywhere and go on from a cursor."""

import bisect
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import stringzilla

from readroom.catalog.catalog import Catalog, Mark
from readroom.catalog.opening import Convert, open_in
from readroom.core import cursors, humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import Interruption, NotFound, NotReady, ReadroomError
from readroom.core.filter import Filter
from readroom.core.source import Body, Entry, IsFolder
from readroom.core.uris import View
from readroom.formats import mime
from readroom.formats.text import Position, Text
from readroom.search import matchers as matching
from readroom.search.matchers import Block, Matcher
from readroom.search.prefilter import Sieve

# The stages of a search. The last runs only for several words that the others did not find.
NAMES, LINES, ALL_WORDS = range(3)

# The GIL is not fair: many searches at once would starve every other thread, so they take turns.
_FULL_SPEED = 2
_TURN_SECONDS = 0.002
_running: set["Search"] = set()


class Spot(NamedTuple):
    """Where a search goes on: after `key`, and first inside it if `length` is not 0."""

    stage: int = NAMES
    found: int = 0
    source: int = 1  # The index only repeats what the other sources hold.
    offset: int = 0
    line: int = 1
    state: int = 0
    skip: int = 0
    length: int = 0  # With `check`, tells whether the block at `offset` is still the same.
    check: int = 0
    snapshot: int = 0
    key: str = ""  # The entry's, and after a NUL the URI of a page of it that is not finished.

    @property
    def entry_key(self) -> str:
        return self.key.partition("\0")[0]

    def cursor(self) -> str:
        return cursors.pack("s", *self[:-1], key=self.key)

    @classmethod
    def parse(cls, cursor: str) -> "Spot":
        numbers, key = cursors.unpack(cursor, "s", len(cls._fields) - 1)
        return cls._make([*numbers, key])


class Hit(NamedTuple):
    uri: str
    after: Spot
    line: int = 0  # 0 for a hit on the resource as a whole.
    text: str = ""
    span: tuple[int, int] = (0, 0)
    section: str = ""  # Its page, sheet or slide.

    @property
    def where(self) -> str:
        return f" ({humanize.one_line(self.section, 60)})" if self.section else ""


class Remark(NamedTuple):
    """Something that the caller should know about one resource, such as why it was skipped."""

    uri: str
    reason: str


class Pause(NamedTuple):
    """The search stopped early, and can go on from here."""

    spot: Spot
    reason: str


type Event = Hit | Remark | Pause


class Search:
    def __init__(
        self, catalog: Catalog, query: str, regex: bool, scope: Filter, call: Call, seconds: float
    ) -> None:
        self._catalog, self._scope, self._call = catalog, scope, call
        self._query, self._regex = query, regex
        self._matcher = matching.compile_query(query, regex)
        self._deadline = call.deadline = time.monotonic() + seconds
        self._found = 0
        self._rest_at = 0.0
        self._calls = 0

    def run(self, spot: Spot) -> Iterator[Event]:
        _running.add(self)
        try:
            yield from self._stages(spot)
        finally:
            _running.discard(self)

    def _stages(self, spot: Spot) -> Iterator[Event]:
        self._found = spot.found
        for stage in (self._names, self._lines, self._all_words)[spot.stage :]:
            for event in stage(spot):
                self._found |= isinstance(event, Hit) and event.after.stage != ALL_WORDS
                yield event
                if isinstance(event, Pause):
                    return
            spot = Spot(spot.stage + 1)

    def _names(self, spot: Spot) -> Iterator[Event]:
        scope = self._scope if self._regex else self._scope._replace(word=uris.fold(self._query))
        for number, entry in self._entries(scope, spot):
            name = entry.name.encode("utf-8", "replace")
            if not self._regex or self._matcher.find(name, 0, len(name)):
                yield Hit(entry.uri, Spot(NAMES, 1, number, key=entry.key))

    def _lines(self, spot: Spot) -> Iterator[Event]:
        if (spot.length or spot.key != spot.entry_key) and spot.source < len(self._catalog.sources):
            yield from self._inside(spot)
        for found in self._rationed(spot, [self._matcher]):
            if isinstance(found, Pause):
                yield found
                return
            number, entry = found
            yield from self._inside(Spot(LINES, 0, number, key=entry.key), entry)

    def _rationed(
        self, spot: Spot, needed: Sequence[Matcher]
    ) -> Iterator[tuple[int, Entry] | Pause]:
        """The entries to look inside, until the time or the calls run out."""
        number, key = spot.source, spot.entry_key
        sifting = Sieve(needed, may_share=len(_running) == 1) if needed else nullcontext()
        with sifting as sieve:
            for count, found in enumerate(self._entries(self._scope._replace(sieve=sieve), spot)):
                entry = found[1]
                if not entry.may_hold_text:
                    continue
                self._calls += entry.is_costly
                if self._calls > limits.SEARCH_CALLS or (count and self._is_late()):
                    yield self._pause(Spot(spot.stage, 0, number, key=key), entry)
                yield found
                number, key = found[0], entry.key

    def _inside(self, spot: Spot, entry: Entry | None = None) -> Iterator[Event]:
        """One resource, and the pages that it leads on to."""
        key, uri = spot.entry_key, self._uri(spot)
        try:
            while True:
                kept = self._catalog.snapshots.get(spot.snapshot, uri, self._call)
                with kept or self._open(spot, entry) as body:
                    if mime.kind_of(body).is_text:
                        yield from self._in_text(
                            body, uri, spot if kept else spot._replace(snapshot=0)
                        )
                    elif mime.by_name(body.name):
                        yield Remark(uri, "not searched: it is binary, or UTF-16 with no mark")
                if not body.next_uri:
                    return
                uri, entry = body.next_uri, None
                spot = Spot(LINES, 0, spot.source, key=f"{key}\0{uri}")
                if self._is_late():
                    yield self._pause(spot)
        except NotReady:
            yield self._pause(spot._replace(key=f"{key}\0{uri}"))
        except (NotFound, IsFolder):
            pass
        except ReadroomError as error:
            yield Remark(uri, str(error))
        except Interruption:
            yield Remark(uri, "it answers only a direct read")

    def _in_text(self, body: Body, uri: str, spot: Spot) -> Iterator[Event]:
        text = Text(body, self._call)
        at, skip = Position(spot.offset, spot.line, spot.state), spot.skip
        if not spot.length or _hash(body.read(spot.offset, spot.length)) != spot.check:
            at, skip = text.start, 0
            if spot.length:
                yield Remark(uri, "it was rewritten or rotated, and is searched afresh")
        for count, block in enumerate(matching.blocks(text, at, self._matcher)):
            if count and self._is_late():
                yield self._pause(_within(spot, block))
            here = None
            for match in matching.matches(self._matcher, block, skip):
                if body.is_fleeting and not spot.snapshot:
                    spot = spot._replace(
                        snapshot=self._catalog.snapshots.keep(body, uri, self._call)
                    )
                here = here or _within(spot, block)._replace(found=1)
                after, section = here._replace(skip=match.next), _section(body, match.line)
                yield Hit(uri, after, match.line, match.text, match.span, section)
            skip = 0

    def _all_words(self, spot: Spot) -> Iterator[Event]:
        terms = list(dict.fromkeys(self._query.split()))
        if self._found or self._regex or len(terms) < 2:
            return
        matchers = {uris.fold(word): matching.Literal(word) for word in terms}
        # Unless a word is in a name, it must be in the content.
        named = (self._entries(self._scope._replace(word=word), Spot()) for word in matchers)
        needed = [m for m, some in zip(matchers.values(), named, strict=True) if not any(some)]
        for found in self._rationed(spot, needed):
            if isinstance(found, Pause):
                yield found
                return
            number, entry = found
            after = Spot(ALL_WORDS, 0, number, key=entry.key)
            wanted = [matcher for word, matcher in matchers.items() if not entry.is_named(word)]
            if self._holds_all(after, wanted):
                yield Hit(entry.uri, after)

    def _holds_all(self, spot: Spot, wanted: Sequence[Matcher]) -> bool:
        try:
            with self._open(spot) as body:
                if wanted and mime.kind_of(body).is_text:
                    text = Text(body, self._call)
                    return all(self._holds(text, matcher) for matcher in wanted)
        except (IsFolder, ReadroomError, Interruption, NotReady):
            return False  # The search of lines has already told of it.
        return not wanted

    def _holds(self, text: Text, matcher: Matcher) -> bool:
        for block in matching.blocks(text, text.start, matcher):
            self._call.check()
            if matcher.find(block.data, 0, len(block.data)):
                return True
        return False

    def _entries(self, scope: Filter, spot: Spot) -> Iterator[tuple[int, Entry]]:
        return self._catalog.entries(scope, Mark(spot.source, spot.entry_key), self._call)

    def _open(self, spot: Spot, entry: Entry | None = None) -> Body:
        source = self._catalog.sources[spot.source]
        return open_in(source, self._uri(spot), View(), Convert.ALL, self._call, entry)

    def _uri(self, spot: Spot) -> str:
        key, _, page = spot.key.partition("\0")
        return page or self._catalog.sources[spot.source].uri_of(key)

    def _is_late(self) -> bool:
        self._call.check()
        now = time.monotonic()
        if len(_running) > _FULL_SPEED and now > self._rest_at:
            time.sleep(_TURN_SECONDS * len(_running))
            self._rest_at = time.monotonic() + _TURN_SECONDS
        return now > self._deadline

    def _pause(self, spot: Spot, skipped: Entry | None = None) -> Pause:
        reason = "it reached its time limit"
        if skipped and self._calls > limits.SEARCH_CALLS:
            reason = (
                f"one search generates at most {limits.SEARCH_CALLS} resources, so it skipped "
                f"{humanize.one_line(uris.readable(skipped.uri), 80)} and those after it"
            )
        return Pause(spot._replace(found=self._found), reason)


def _within(spot: Spot, block: Block) -> Spot:
    offset, line, state = block.start
    length, check = len(block.raw), _hash(block.raw)
    return spot._replace(offset=offset, line=line, state=state, skip=0, length=length, check=check)


def _section(body: Body, line: int) -> str:
    at = bisect.bisect_right(body.sections, line, key=lambda section: section[0])
    return body.sections[at - 1][1] if at else ""


def _hash(data: bytes) -> int:
    return int(stringzilla.hash(data)) & 0xFFFFFF
