"""Read a body as lines of text, at any position and in constant memory.

A line ends at LF, or at CR in a file that has only those. Positions are offsets into the
body's own bytes, so a 1 GB Shift_JIS log is never transcoded whole, and any piece decodes to what
it would be as part of the whole.
"""

import bisect
import codecs
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import stringzilla

from readroom.core.call import Call
from readroom.core.cursors import bad_cursor
from readroom.core.limits import KIB, MIB
from readroom.core.lru import LruCache
from readroom.core.source import Body
from readroom.formats import encodings
from readroom.formats.encodings import UTF8, Encoding

CHUNK = 256 * KIB  # Stays in the processor's cache, and holds the GIL for only microseconds.
_SAMPLE_BYTES = 16 * KIB
_SAMPLE_REACH = 4 * MIB
_END_BYTES = 8 * KIB
_SWAP_CR_LF = bytes.maketrans(b"\r\n", b"\n\r")
_NONZERO = b"\0" + b"\xff" * 255

_guesses: LruCache[Encoding] = LruCache(1024)
# For a version of a body, the number of line breaks before each chunk, as far as it was counted.
_line_counts: LruCache[list[int]] = LruCache(500_000)


class Position(NamedTuple):
    offset: int
    line: int  # From 1. A tail's lines have no number, which is 0.
    state: int = 0  # The decoder's, for ISO-2022-JP.


class Text:
    def __init__(self, body: Body, call: Call) -> None:
        self.body = body
        self._call = call
        self.note = ""  # Says so if the encoding, once guessed, rests on too little text.
        head = b"" if body.info.is_utf8 else body.read(0, _END_BYTES)
        self.line_end = "\n"
        if b"\n" not in head and b"\r" in head:  # Excel for Mac saves CSV this way.
            tail = body.read(max(0, body.size - _END_BYTES), _END_BYTES)
            self.line_end = "\n" if b"\n" in tail else "\r"
        # None until bytes that are not plain ASCII have been met.
        self.encoding = UTF8 if body.info.is_utf8 else encodings.announced(head, body.info.encoding)
        self.unit = self.encoding.unit if self.encoding else 1
        mark = "\ufeff".encode(self.encoding.codec) if self.encoding and head else b""
        self.start = Position(len(mark) if head.startswith(mark) else 0, 1)

    @property
    def foreign_encoding(self) -> str | None:
        return self.encoding.name if self.encoding not in (None, UTF8) and self.encoding else None

    def is_utf8(self, data: bytes, at: Position) -> bool:
        """Return whether these bytes of the body are already UTF-8 and need no transcoding."""
        return self._codec(data, at) == "utf-8"

    def decode(self, data: bytes, at: Position) -> tuple[str, Position]:
        """Return the text of `data`, read at `at`, and the position after its last character."""
        codec = self._codec(data, at)
        if codec == "utf-8":  # By far the most common, and quicker without a decoder object.
            text, used = codecs.utf_8_decode(data, "replace", False)
            lines = stringzilla.count(data, self.line_end)
            return text, Position(at.offset + used, at.line and at.line + lines)
        decoder = codecs.getincrementaldecoder(codec)("replace")
        initial_state = decoder.getstate()[1]
        if at.state:
            if at.state not in encodings.states_of(codec):
                raise bad_cursor()
            decoder.setstate((b"", at.state))
        text = decoder.decode(data, self.unit == 1 and data.endswith(b"\n"))
        pending, state = decoder.getstate()
        line = at.line and at.line + text.count(self.line_end)
        end = at.offset + len(data) - len(pending)
        return text, Position(end, line, 0 if state == initial_state else state)

    def breaks(self, data: bytes) -> bytes:
        """Map `data` to one byte per code unit, which is LF exactly where a line ends."""
        if self.line_end == "\r":
            data = data.translate(_SWAP_CR_LF)
        if self.unit == 1 or self.encoding is None:
            return data
        count = len(data) // 2
        low, high = data[0 : count * 2 : 2], data[1::2]
        if self.encoding.codec.endswith("be"):
            low, high = high, low
        return (int.from_bytes(low) | int.from_bytes(high.translate(_NONZERO))).to_bytes(count)

    def after_lines(self, data: bytes, count: int) -> int | None:
        """Return the byte length of the first `count` lines, or None if `data` has fewer."""
        breaks = self.breaks(data)
        if count > len(breaks):
            return None
        pieces = breaks.split(b"\n", count)
        return (len(breaks) - len(pieces[-1])) * self.unit if len(pieces) > count else None

    def whole_lines(self, data: bytes) -> int:
        """Return the byte length of `data` up to and including its last line break."""
        return (self.breaks(data).rfind(b"\n") + 1) * self.unit

    def find_line(self, line: int) -> Position:
        """Return the position where a numbered line starts, or the end if the text is shorter."""
        counts = list(_line_counts.get(self.body.info.version) or [0])
        known = len(counts)
        while counts[-1] < line - 1 and (data := self._chunk(len(counts) - 1)):
            counts.append(counts[-1] + stringzilla.count(self.breaks(data), b"\n"))
        if len(counts) > max(known, 4):
            _line_counts.put(self.body.info.version, counts, len(counts))
        if counts[-1] < line - 1:
            return Position(self.body.size, counts[-1] + 1 + (not self._ends_a_line()))
        index = max(bisect.bisect_left(counts, line - 1) - 1, 0)
        within = self.after_lines(self._chunk(index), line - 1 - counts[index]) or 0
        return Position(self.start.offset + index * CHUNK + within, line)

    def find_tail(self, count: int) -> tuple[Position, int]:
        """Return where the last `count` lines start and how many exist, reading from the end."""
        first = self.start.offset
        end = self.body.size - (self.body.size - first) % self.unit
        if end == first:
            return self.start, 0
        end -= self.unit * self._ends_a_line()
        found, step = 0, 16 * KIB
        while end > first:
            self._call.check()
            begin = max(first, end - step)
            breaks = self.breaks(self.body.read(begin, end - begin))
            here = stringzilla.count(breaks, b"\n")
            if found + here >= count:
                before = len(breaks.rsplit(b"\n", count - found)[0])
                return Position(begin + (before + 1) * self.unit, 0), count
            found, end, step = found + here, begin, CHUNK
        return self.start, found + 1

    def _chunk(self, index: int) -> bytes:
        self._call.check()
        return self.body.read(self.start.offset + index * CHUNK, CHUNK)

    def _ends_a_line(self) -> bool:
        length = self.body.size - self.start.offset
        last = self.body.size - length % self.unit - self.unit
        return length < self.unit or self.breaks(self.body.read(last, self.unit)) == b"\n"

    def _codec(self, data: bytes, at: Position) -> str:
        if self.encoding is None:
            if not at.state and encodings.is_plain(data):
                return "utf-8"
            if not (guessed := _guesses.get(self.body.info.version)):
                guessed = encodings.guess(self._sample())
                _guesses.put(self.body.info.version, guessed)
            chosen = self.body.info.encoding and encodings.named(self.body.info.encoding)
            self.encoding = chosen if chosen and chosen.unit == 1 and guessed != UTF8 else guessed
        return self.encoding.codec

    def _sample(self) -> bytes:
        """Return the body's first non-ASCII lines, so that every page guesses one encoding."""
        sample = itertools.chain.from_iterable(self._non_ascii_lines())
        return bytes(itertools.islice(sample, _SAMPLE_BYTES))

    def _non_ascii_lines(self) -> Iterator[bytes]:
        offset, stop, is_non_ascii = 0, self.body.size, False
        while offset < stop:
            self._call.check()
            data = self.body.read(offset, CHUNK)
            if is_non_ascii or not encodings.is_plain(data):
                stop = min(stop, offset + _SAMPLE_REACH)
                # In pieces, so that one long line cannot fill the sample with ASCII.
                for line in data.splitlines(keepends=True):
                    step = len(line) if line.isascii() else 512
                    for begin in range(0, len(line), step):
                        piece = line[begin : begin + step]
                        continues, is_non_ascii = (
                            is_non_ascii,
                            not encodings.is_plain(piece),
                        )
                        if is_non_ascii or continues:  # It may hold the rest of a character.
                            yield piece
                        is_non_ascii = is_non_ascii and not piece.endswith(b"\n")
            offset += len(data)
