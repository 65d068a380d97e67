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


class _Counted(NamedTuple):
    """A text as it was when it was counted whole. `Text` remembers its lines by that version."""

    size: int
    version: Hashable
    fingerprint: paging.Fingerprint
    lines: int


class Lines:
    def __init__(self) -> None:
        self._counted: LruCache[_Counted] = LruCache(256)

    def total(self, uri: str, text: Text, call: Call) -> int:
        last = max(self._settled(uri, text).lines, 1)
        return last - 1 + sum(1 for _ in self._from(uri, text, last, call))

    def window(self, uri: str, text: Text, line: int, count: int, call: Call) -> list[str]:
        return list(itertools.islice(self._from(uri, text, line, call), count))

    def _from(self, uri: str, text: Text, line: int, call: Call) -> Iterator[str]:
        counted = self._settled(uri, text)
        before = BodyView(text.body, counted.size, version=counted.version)
        near = min(line, max(counted.lines, 1))
        start = Text(before, call).find_line(near)
        return itertools.islice(_split(text, start, call), line - near, None)

    def _settled(self, uri: str, text: Text) -> _Counted:
        body, known = text.body, self._counted.get(uri)
        if known and body.info.version is not None:
            if known.version == body.info.version:
                return known
            if 0 < body.size - known.size <= _MOST_GROWTH and known.fingerprint.holds_for(body):
                return known
        end = text.find_line(sys.maxsize)
        fingerprint = paging.Fingerprint.of(body, body.size)
        counted = _Counted(body.size, body.info.version, fingerprint, end.line - 1)
        self._counted.put(uri, counted)
        return counted


def _split(text: Text, start: Position, call: Call) -> Iterator[str]:
    begun = ""
    for piece in streaming.text_pieces(text, start, text.body.size):
        call.check()
        *whole, begun = (begun[: _WIDEST + 2] + piece).split(text.line_end)
        yield from map(_shown, whole)
    if begun:
        yield _shown(begun)


def _shown(line: str) -> str:
    line = line.removesuffix("\r")
    return line if len(line) <= _WIDEST else line[:_WIDEST] + " … (cut here)"
