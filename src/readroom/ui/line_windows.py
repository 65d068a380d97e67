"""Windows of a text by line number. When a log grows, only its new part is counted."""

import itertools
import sys
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from readroom.catalog import paging, streaming
from readroom.core.call import Call
from readroom.core.limits import MIB
from readroom.core.lru import LruCache
from readroom.core.source import BodyView
from readroom.formats.text import Position, Text

_WIDEST = 10_000
_MOST_GROWTH = 4 * MIB


class _LineCount(NamedTuple):
    """A text's number of lines, and the version that was counted, which keys its line index."""

    size: int
    version: Hashable
    fingerprint: paging.Fingerprint
    lines: int


class LineWindows:
    def __init__(self) -> None:
        self._counts: LruCache[_LineCount] = LruCache(256)

    def total(self, uri: str, text: Text, call: Call) -> int:
        last = max(self._line_count(uri, text).lines, 1)
        return last - 1 + sum(1 for _ in self._lines_from(uri, text, last, call))

    def window(self, uri: str, text: Text, line: int, count: int, call: Call) -> list[str]:
        return list(itertools.islice(self._lines_from(uri, text, line, call), count))

    def _lines_from(self, uri: str, text: Text, line: int, call: Call) -> Iterator[str]:
        counted = self._line_count(uri, text)
        before = BodyView(text.body.unmasked, counted.size, version=counted.version)
        nearest = min(line, max(counted.lines, 1))
        start = Text(before, call).find_line(nearest)
        return itertools.islice(_split(text, start, call), line - nearest, None)

    def _line_count(self, uri: str, text: Text) -> _LineCount:
        """Return the cached count if the text has at most grown a little, or else count again."""
        body, known = text.body, self._counts.get(uri)
        if known and body.info.version is not None:
            if known.version == body.info.version:
                return known
            if 0 < body.size - known.size <= _MOST_GROWTH and known.fingerprint.holds_for(body):
                return known
        end = text.find_line(sys.maxsize)
        fingerprint = paging.Fingerprint.of(body, body.size)
        counted = _LineCount(body.size, body.info.version, fingerprint, end.line - 1)
        self._counts.put(uri, counted)
        return counted


def _split(text: Text, start: Position, call: Call) -> Iterator[str]:
    partial = ""
    for piece in streaming.text_pieces(text, start, text.body.size):
        call.check()
        *whole, partial = (partial[: _WIDEST + 2] + piece).split(text.line_end)
        yield from map(truncate, whole)
    if partial:
        yield truncate(partial)


def truncate(line: str) -> str:
    """Return a line without its carriage return, and cut to the width that the page shows."""
    line = line.removesuffix("\r")
    return line if len(line) <= _WIDEST else line[:_WIDEST] + " … (cut here)"
