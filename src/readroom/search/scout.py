"""A second process that reads a huge file from its end, and says which parts have no match.

The search never waits for it, and reads for itself whatever the scout has not cleared.
"""

import os
import struct
import sys
from typing import Self

import stringzilla

from readroom.core.files import FileBody, read_at
from readroom.core.limits import MIB
from readroom.formats.encodings import Encoding
from readroom.formats.text import CHUNK, Position
from readroom.search import parallel

WORTH_BYTES = 256 * MIB
_SPAN = struct.Struct("<QQQ")  # Its start, its end, and the lines in it.


class Scout:
    def __init__(self, body: FileBody, query: str, encoding: Encoding | None) -> None:
        self._clear: list[tuple[int, int, int]] = []  # The nearest last.
        self._unread = b""
        self._process = parallel.start(__name__, [query, encoding, body.size], body.descriptor)
        assert self._process.stdout
        self._reports = self._process.stdout
        if sys.platform != "win32":
            os.set_blocking(self._reports.fileno(), False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def leap(self, at: Position) -> tuple[Position, int]:
        """Past what is clear from here on, and how much to read to reach the next clear part."""
        if not self._reports.closed:
            self._take_reports(at.offset)
        while self._clear and self._clear[-1][0] <= at.offset:
            start, end, lines = self._clear.pop()
            if start == at.offset:
                at = Position(end, at.line + lines)
        return at, min(CHUNK, self._clear[-1][0] - at.offset) if self._clear else CHUNK

    def _take_reports(self, reached: int) -> None:
        data = self._unread + (self._reports.read(64 * 1024) or b"")
        whole = len(data) - len(data) % _SPAN.size
        self._clear += _SPAN.iter_unpack(data[:whole])
        self._unread = data[whole:]
        if self._clear and self._clear[-1][0] <= reached:  # The two have met.
            self._process.kill()
            self._reports.close()


def _main(query: str, encoding: list[str] | None, end: int) -> None:
    from readroom.search.matchers import Literal

    matcher, known = Literal(query), Encoding(*encoding) if encoding else None
    while end > CHUNK:
        data = read_at(0, CHUNK, end - CHUNK)
        first, last = data.find(b"\n") + 1, data.rfind(b"\n") + 1
        if 0 < first < last and len(data) == CHUNK and matcher.skips(data, known):
            lines = stringzilla.count(data, b"\n") - 1
            os.write(1, _SPAN.pack(end - CHUNK + first, end - CHUNK + last, lines))
        end -= CHUNK - (first if first < CHUNK else 0)


if __name__ == "__main__":
    _main(*parallel.arguments())
