"""Turn "this URI changed" into what a reader wants: the new lines, or why there are none.

Nothing here waits. Call `Follower.poll` once, and again after each notice from a `Watcher`.
Half a line is held back until it is whole, except at the end of a document that is shown afresh:
many documents never end their last line.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from readroom.catalog import streaming
from readroom.catalog.catalog import Catalog
from readroom.catalog.paging import Fingerprint
from readroom.core.call import Call
from readroom.core.errors import NotFound
from readroom.core.source import Body
from readroom.formats import mime
from readroom.formats.text import Position, Text

_LOG = re.compile(r"(?<![a-z])logs?(?![a-z])|\.(jsonl|ndjson|out)$", re.IGNORECASE)


class Change(NamedTuple):
    """After "appeared" and "rewritten", the lines start again from the top."""

    kind: Literal["lines", "appeared", "rewritten", "gone", "binary"]
    text: str = ""  # For "lines". Only a line of hundreds of kilobytes is spread over several.
    size: int = 0  # For "binary".


class _Seen(NamedTuple):
    size: int
    fingerprint: Fingerprint
    offset: int  # Just after the last whole line.
    modified: float | None


class Follower:
    def __init__(self, catalog: Catalog, uri: str, call: Call, tail: int = 0) -> None:
        """The first look gives the last `tail` lines."""
        self._catalog, self._uri, self._call = catalog, uri, call
        self._is_log = bool(_LOG.search(uri))
        self._tail: int | None = tail
        self._seen: _Seen | None = None

    def poll(self) -> Iterator[Change]:
        """What happened since the last look. After a `ReadroomError`, it is safe to look again."""
        try:
            body = streaming.open_or_list(self._catalog, self._uri, self._call)
        except NotFound:
            is_news = self._seen is not None or self._tail is not None
            self._seen = self._tail = None
            if is_news:
                yield Change("gone")
            return
        with body:
            yield from self._text(body) if mime.kind_of(body).is_text else self._binary(body)

    def _binary(self, body: Body) -> Iterator[Change]:
        before, self._seen, self._tail = self._seen, _seen(body, 0), None
        if self._seen != before:
            yield Change("binary", size=body.size)

    def _text(self, body: Body) -> Iterator[Change]:
        text, before, tail = Text(body, self._call), self._seen, self._tail
        whole = _end_of_whole_lines(text)
        has_grown = before is not None and before.fingerprint.holds_for(body)
        # Taken before the lines are read, so that the next look notices a rewrite meanwhile.
        self._seen, self._tail = _seen(body, whole), None
        start, end = text.start, whole if self._is_log else body.size
        if tail is not None:
            if not tail:
                return
            start = text.find_tail(tail + (end < body.size))[0]
        elif before is None:
            yield Change("appeared")
        elif not has_grown:
            yield Change("rewritten")
        elif before.size == body.size:
            return
        elif self._is_log or before.offset > start.offset:
            start, end = Position(max(before.offset, start.offset), 0), whole
        elif before.size > start.offset:  # A value without a line end, which became longer.
            yield Change("rewritten")
        for piece in streaming.text_pieces(text, start, end):
            yield Change("lines", piece.replace("\r", "\n") if text.line_end == "\r" else piece)


def _end_of_whole_lines(text: Text) -> int:
    end = text.body.size - (text.body.size - text.start.offset) % text.unit
    if end == text.start.offset or text.whole_lines(text.body.read(end - text.unit, text.unit)):
        return end
    return text.find_tail(1)[0].offset


def _seen(body: Body, offset: int) -> _Seen:
    return _Seen(body.size, Fingerprint.of(body, body.size), offset, body.info.modified)
