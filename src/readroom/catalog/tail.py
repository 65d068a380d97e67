"""Follow a resource like `tail -f`: report appended lines, and any rewrite or deletion.

Nothing here waits. Call `Follower.poll` once, and again after each notice from a `Watcher`.
An unfinished line is withheld until it ends, except when a whole document is shown again:
many documents never end their last line.
"""

import re
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple

from readroom.catalog import rotation, streaming
from readroom.catalog.catalog import Catalog
from readroom.catalog.paging import Fingerprint
from readroom.core.call import Call
from readroom.core.errors import NotFound
from readroom.core.files import FileBody
from readroom.core.source import Body
from readroom.formats import mime
from readroom.formats.text import Position, Text

_LOG = re.compile(r"(?<![a-z])logs?(?![a-z])|\.(jsonl|ndjson|out)$", re.IGNORECASE)


class Change(NamedTuple):
    """A change to a followed resource. After "appeared" or "rewritten", output restarts."""

    kind: Literal["lines", "appeared", "rewritten", "gone", "binary"]
    text: str = ""  # For "lines". Only a line of hundreds of kilobytes is spread over several.
    size: int = 0  # For "binary".
    is_rotation: bool = False  # For "rewritten": the old file was found, and read to its end.


class _State(NamedTuple):
    size: int
    fingerprint: Fingerprint
    offset: int  # Just after the last whole line.
    modified: float | None


class Follower:
    """Follows one resource as `tail -f` does. The first poll gives its last `tail` lines."""

    def __init__(self, catalog: Catalog, uri: str, call: Call, tail: int = 0) -> None:
        self._catalog, self._uri, self._call = catalog, uri, call
        self.is_log = bool(_LOG.search(uri))
        self._tail: int | None = tail
        self._state: _State | None = None
        self._path = ""
        self._last_file: tuple[FileBody, _State] | None = None  # Of a log. It is closed.

    def poll(self) -> Iterator[Change]:
        """Yield the changes since the last poll. It is safe to poll again after an error."""
        try:
            body = streaming.open_or_list(self._catalog, self._uri, self._call)
        except NotFound:
            yield from self._rotated_lines(None)
            should_report = self._state is not None or self._tail is not None
            self._state = self._tail = None
            if should_report:
                yield Change("gone")
            return
        with body:
            if (yield from self._rotated_lines(body)):
                if not body.size:  # Its writer may still be adding to the old file.
                    return
                yield Change("rewritten", is_rotation=True)
                self._state = _State(0, Fingerprint.of(body, 0, 0), 0, None)
            yield from self._text(body) if mime.kind_of(body).is_text else self._binary(body)

    def _rotated_lines(self, body: Body | None) -> Generator[Change, None, bool]:
        """Yield the unread lines of a log's rotated files, and return whether there are any."""
        if not self._last_file:
            return False
        (last, state), current, is_rotated = self._last_file, _file_of(body), False
        is_same_file = current and current.identity == last.identity
        if body and is_same_file and state.fingerprint.holds_for(body):
            return False
        files = rotation.rotated_files(self._path, last, state.fingerprint, current, self._call)
        for old in files:
            with old:
                if is_rotated:
                    yield Change("rewritten", is_rotation=True)
                text, offset = Text(old, self._call), 0 if is_rotated else state.offset
                self._last_file = _file_of(old) or last, _state_of(old, old.size)
                yield from _lines(text, Position(max(offset, text.start.offset), 0), old.size)
            is_rotated = True
        return is_rotated

    def _binary(self, body: Body) -> Iterator[Change]:
        before, self._state, self._tail = self._state, _state_of(body, 0), None
        if self._state != before:
            yield Change("binary", size=body.size)

    def _text(self, body: Body) -> Iterator[Change]:
        text, before, tail = Text(body, self._call), self._state, self._tail
        lines_end = _end_of_whole_lines(text)
        has_grown = before is not None and before.fingerprint.holds_for(body)
        # Taken before the lines are read, so that the next poll notices a rewrite meanwhile.
        self._state, self._tail = _state_of(body, lines_end), None
        if self.is_log and (file := _file_of(body)):
            self._path, self._last_file = file.path, (file, self._state)
        start, end = text.start, lines_end if self.is_log else body.size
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
        elif self.is_log or before.offset > start.offset:
            start, end = Position(max(before.offset, start.offset), 0), lines_end
        elif before.size > start.offset:  # A value without a line end, which became longer.
            yield Change("rewritten")
        yield from _lines(text, start, end)


def _lines(text: Text, start: Position, end: int) -> Iterator[Change]:
    for piece in streaming.text_pieces(text, start, end):
        yield Change("lines", piece.replace("\r", "\n") if text.line_end == "\r" else piece)


def _file_of(body: Body | None) -> FileBody | None:
    return body.unmasked if body and isinstance(body.unmasked, FileBody) else None


def _end_of_whole_lines(text: Text) -> int:
    end = text.body.size - (text.body.size - text.start.offset) % text.unit
    if end == text.start.offset or text.whole_lines(text.body.read(end - text.unit, text.unit)):
        return end
    return text.find_tail(1)[0].offset


def _state_of(body: Body, offset: int) -> _State:
    return _State(body.size, Fingerprint.of(body, body.size), offset, body.info.modified)
