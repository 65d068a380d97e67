"""Cut text into pages that fit a budget, and resume from a page's cursor.

Pages never split a character, end at a line break when one is in reach, and join to the original.
A cursor carries a fingerprint of what was read, so it outlives appends and restarts, and notices a
rewrite or a rotation. Generated content is paged from a snapshot.
"""

import os
import zlib
from typing import NamedTuple

import stringzilla

from readroom.core import cursors, limits, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.errors import Changed
from readroom.core.lru import LruCache
from readroom.core.source import Body
from readroom.formats.text import Position, Text

_FINGERPRINT_BYTES = limits.MIB
_EDGE_BYTES = 256
_SETTLED_BITS = 0xFFFFFFFF
_SNAPSHOT_OVERHEAD_BYTES = 1024
# The next page checks the fingerprint that this one made, mostly on an unchanged file.
_fingerprints: "LruCache[Fingerprint]" = LruCache(256)


class Page(NamedTuple):
    """The part of a text that fits in one tool result."""

    content: str
    start: Position
    end: Position
    at_end: bool  # Nothing is left but, at most, half a character.
    whole_lines: int
    lines: int  # One more than `whole_lines`, if the last line has no line end.


class Fingerprint(NamedTuple):
    """A checksum that distinguishes a body that was appended to from a body that was rewritten."""

    offset: int
    size: int
    checksum: int

    @classmethod
    def of(cls, body: Body, offset: int, size: int | None = None) -> "Fingerprint":
        """Checksum the bytes just before `offset`, and both ends of the first `size` bytes."""
        size, info = body.size if size is None else size, body.info
        key = info.version and (info.version, info.name, body.unmasked is body, offset, size)
        if known := _fingerprints.get(key):
            return known
        last = body.read(max(0, size - 2 * _EDGE_BYTES), min(2 * _EDGE_BYTES, size))
        # An append can make a secret of an unfinished line, so that line is summed apart.
        open_line = b"" if body.unmasked is body else last[-_EDGE_BYTES:].rpartition(b"\n")[2]
        settled = size - len(open_line)
        end = min(offset, settled)
        begin = max(0, end - _FINGERPRINT_BYTES)
        edges = body.read(0, min(_EDGE_BYTES, settled)) + last.removesuffix(open_line)
        checksum = int(stringzilla.hash(body.read(begin, end - begin), zlib.crc32(edges)))
        made = cls(offset, size, (zlib.crc32(open_line) & 0xFFFF) << 32 | checksum & _SETTLED_BITS)
        _fingerprints.put(key, made)
        return made

    def holds_for(self, body: Body) -> bool:
        """Return whether the body still matches this fingerprint, ignoring appended bytes."""
        if body.size < self.size:
            return False
        changed = self.of(body, self.offset, self.size).checksum ^ self.checksum
        return not (changed & _SETTLED_BITS if body.size > self.size else changed)


class Snapshots:
    """A short-lived cache of generated content, so that all pages of a read come from one copy.

    A snapshot's number cannot be guessed, and works only for the user who made the first read.
    """

    def __init__(self) -> None:
        self._kept: LruCache[Body] = LruCache(limits.SNAPSHOT_BYTES)

    def keep(self, body: Body, uri: str, call: Call) -> int:
        """Store a body, and return its snapshot's number."""
        number = int.from_bytes(os.urandom(7)) | 1  # A cursor holds numbers of 63 bits.
        # A body that is larger than the store replaces all the others.
        weight = min(body.size + _SNAPSHOT_OVERHEAD_BYTES, limits.SNAPSHOT_BYTES)
        key = number, uris.canonical(uri), call.principal
        self._kept.put(key, body, weight, ttl=limits.SNAPSHOT_SECONDS)
        return number

    def get(self, number: int, uri: str, call: Call) -> Body | None:
        """Return the stored body, or None if there is none or it has expired."""
        return self._kept.get((number, uris.canonical(uri), call.principal)) if number else None


def cut(text: Text, start: Position, budget: Budget, lines: int | None = None) -> Page:
    """Return the page at `start`: as much as fits the budget, and at least one character."""
    data = text.body.read(start.offset, max(budget.bytes, 16) * text.unit)
    data = data[: text.after_lines(data, lines) if lines else None]
    at_end = start.offset + len(data) >= text.body.size
    content, end = text.decode(data, start)
    while len(data) > 16 and (load := budget.load(content)) > 1:
        data, at_end = data[: max(16, int(len(data) / load * 0.99))], False
        content, end = text.decode(data, start)
    if not at_end and 0 < (whole := text.whole_lines(data)) < len(data):
        content, end = text.decode(data[:whole], start)
    whole_lines = content.count(text.line_end)
    has_open_line = content[-1:] not in (text.line_end, "")
    return Page(content, start, end, at_end, whole_lines, whole_lines + has_open_line)


def cursor_after(page: Page, body: Body, snapshot: int = 0) -> str:
    """Return the cursor of the page that follows this one."""
    _, size, checksum = Fingerprint.of(body, page.end.offset)
    return cursors.pack("r", *page.end, size, checksum, key=f"{snapshot:x}" if snapshot else "")


def snapshot_in(cursor: str) -> int:
    """Return the number of the snapshot that a cursor points into, or 0 if it has none."""
    key = cursors.unpack(cursor, "r", 5)[1]
    try:
        return int(key or "0", 16)
    except ValueError:
        raise cursors.bad_cursor() from None


def resume(cursor: str, body: Body) -> Position:
    """Return where the cursor's page starts. Raises `Changed` if the body was rewritten."""
    (offset, line, state, size, checksum), _ = cursors.unpack(cursor, "r", 5)
    if not Fingerprint(offset, size, checksum).holds_for(body):
        raise Changed(
            f"it was {'truncated' if body.size < size else 'rewritten'} or rotated since the last "
            "page, so the next would not join it. Read it again without `cursor`."
        )
    return Position(offset, line, state)
