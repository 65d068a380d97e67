"""Read a body as lines of text, at any position and in constant memory.

A line ends at LF, or at CR in a file that has only those. Positions are offsets into the
body's own bytes, so a 1 GB Shift_JIS log is never transcoded whole, and any piece decodes to what
it would be as part of the whole. Each line is either UTF-8 or in the body's one legacy encoding.
"""

import bisect
import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

import stringzilla

from readroom.core.call import Call
from readroom.core.cursors import bad_cursor
from readroom.core.files import FileBody
from readroom.core.limits import KIB, MIB
from readroom.core.lru import LruCache
from readroom.core.source import Body
from readroom.formats import encodings, utf8_lines
from readroom.formats.encodings import UTF8, Encoding

CHUNK = 256 * KIB  # Stays in the processor's cache, and holds the GIL for only microseconds.
_SAMPLE_BYTES = 16 * KIB
_SAMPLE_REACH = 4 * MIB
_END_BYTES = 8 * KIB
_CONTEXT_BYTES = 8 * KIB  # How far each side of a piece is read to judge the lines that it cuts.
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_LONG_ASCII = re.compile(rb"(?<=[\0-\x7f]{32})[\0-\x7f]{32,}(?=[\0-\x7f]{2})")
# For each size of code unit, a line end of the other size.
_OTHER_LINE_END = {1: re.compile(rb"[^\0]\0\n\0|\0\r\0\n"), 2: re.compile(rb"\r\n")}
_OTHER_WIDTH = "it mixes UTF-16 and 8-bit lines, and some are garbled. Save it as UTF-8"
_SWAP_CR_LF = bytes.maketrans(b"\r\n", b"\n\r")
_NONZERO = b"\0" + b"\xff" * 255

_guesses: LruCache[tuple[Encoding, str]] = LruCache(1024)
# For a version of a body, the number of line breaks before each chunk, as far as it was counted.
_line_counts: LruCache[list[int]] = LruCache(500_000)


class Position(NamedTuple):
    offset: int
    line: int  # From 1. A tail's lines have no number, which is 0.
    state: int = 0  # The decoder's, for ISO-2022-JP.


class Text:
    def __init__(self, body: Body, call: Call) -> None:
        self.body = body
        self._stored = body = body.unmasked  # Quicker, where no text is returned.
        self.call = call
        self.note = ""  # Says so if the encoding, once guessed, rests on too little text.
        head = b"" if body.info.is_utf8 else body.read(0, _END_BYTES)
        self.line_end = "\n"
        if b"\n" not in head and b"\r" in head:  # Excel for Mac saves CSV this way.
            tail = body.read(max(0, body.size - _END_BYTES), _END_BYTES)
            self.line_end = "\n" if b"\n" in tail else "\r"
        declared = UTF8 if body.info.is_utf8 else encodings.of_head(head, body.info.encoding)
        self.unit = declared.unit if declared else 1
        mark = "\ufeff".encode(declared.codec) if declared and head else b""
        self.start = Position(len(mark) if head.startswith(mark) else 0, 1)
        # None until a legacy line has been met. One may be appended even after a UTF-8 mark.
        self.encoding = declared if body.info.is_utf8 or self.unit > 1 else None
        self._has_read_start = self._is_mixed = self._has_other_width = False

    @property
    def foreign_encoding(self) -> str | None:
        if self.encoding is None or self.encoding == UTF8:
            return None
        return "utf-8 and " * self._is_mixed + self.encoding.name

    @property
    def notes(self) -> list[str]:
        """Warnings to show a reader, such as that the text is truncated or its encoding guessed."""
        notes = self.body.info.note, self.note, _OTHER_WIDTH * self._has_other_width
        return [note for note in notes if note]

    def is_utf8(self, data: bytes, at: Position) -> bool:
        """Return whether these bytes of the body are already UTF-8 and need no transcoding."""
        return all(codec == "utf-8" for codec, _ in self._runs(data, at))

    def decode(self, data: bytes, at: Position) -> tuple[str, Position]:
        """Return the text of `data`, read at `at`, and the position after its last character."""
        texts = []
        for codec, run in self._runs(data, at):
            text, at = self._decode(run, at, codec)
            texts.append(text)
        return "".join(texts), at

    def _decode(self, data: bytes, at: Position, codec: str) -> tuple[str, Position]:
        if codec == "utf-8":  # By far the most common, and quicker without a decoder object.
            text, used = codecs.utf_8_decode(data, "replace", False)
            lines = stringzilla.count(data, self.line_end)
            return text, Position(at.offset + used, at.line and at.line + lines)
        decoder = codecs.getincrementaldecoder(codec)(encodings.REPLACE)
        initial_state = decoder.getstate()[1]
        if at.state:
            if at.state not in encodings.states_of(codec):
                raise bad_cursor()
            decoder.setstate((b"", at.state))
        text = decoder.decode(data, self.unit == 1 and data.endswith(self.line_end.encode()))
        pending, state = decoder.getstate()
        line = at.line and at.line + text.count(self.line_end)
        end = at.offset + len(data) - len(pending)
        return text, Position(end, line, 0 if state == initial_state else state)

    def breaks(self, data: bytes) -> bytes:
        """Return one byte per code unit of `data`: LF at each line end, and never LF elsewhere."""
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
        """Return where the last `count` lines start, and the number of lines actually found."""
        first = self.start.offset
        end = self.body.size - (self.body.size - first) % self.unit
        if end == first:
            return self.start, 0
        end -= self.unit * self._ends_a_line()
        found, step = 0, 16 * KIB
        while end > first:
            self.call.check()
            begin = max(first, end - step)
            breaks = self.breaks(self._stored.read(begin, end - begin))
            here = stringzilla.count(breaks, b"\n")
            if found + here >= count:
                before = len(breaks.rsplit(b"\n", count - found)[0])
                return Position(begin + (before + 1) * self.unit, 0), count
            found, end, step = found + here, begin, CHUNK
        return self.start, found + 1

    def _chunk(self, index: int) -> bytes:
        self.call.check()
        return self._stored.read(self.start.offset + index * CHUNK, CHUNK)

    def _ends_a_line(self) -> bool:
        length = self.body.size - self.start.offset
        last = self.body.size - length % self.unit - self.unit
        return length < self.unit or self.breaks(self._stored.read(last, self.unit)) == b"\n"

    def _runs(self, data: bytes, at: Position) -> Iterator[tuple[str, bytes]]:
        """Split a chunk of the body where its encoding changes, and yield (codec, bytes) pairs."""
        if (self.unit > 1 or 0 in data) and _OTHER_LINE_END[self.unit].search(data):
            self._has_other_width = True
        if self.encoding and (self.encoding == UTF8 or self.unit > 1):
            yield self.encoding.codec, data
            return
        if not (self.encoding or at.state) and encodings.is_plain(data):
            yield "utf-8", data
            return
        line_end, begin = self.line_end.encode(), max(self.start.offset, at.offset - _CONTEXT_BYTES)
        before = self.body.read(begin, max(0, at.offset - begin))
        before = before.lstrip(_CONTINUATION_BYTES) if begin > self.start.offset else before
        after = self.body.read(at.offset + len(data), _CONTEXT_BYTES)
        if not self.encoding:
            if at.state or any(utf8_lines.legacy_lines(before + data + after, line_end)):
                self._find_encoding(self.body.size)
            elif not self._has_read_start and len(before) + len(data) + len(after) < self.body.size:
                # A short legacy line can be valid UTF-8 by accident.
                self._find_encoding(MIB)
        if not self.encoding or self.encoding == UTF8:
            yield "utf-8", data
            return
        codec, before, done = self.encoding.codec, before.rpartition(line_end)[2], 0
        lines = before + data + (b"" if data.endswith(line_end) else after.partition(line_end)[0])
        for start, end in utf8_lines.spans(lines, line_end, codec):
            start, end = max(0, start - len(before)), end - len(before)
            if done < start:
                yield codec, data[done:start]
            self._is_mixed = self._is_mixed or not data[start:end].isascii()
            yield "utf-8", data[start:end]
            done = end
        if done < len(data):
            yield codec, data[done:]

    def _find_encoding(self, reach: int) -> None:
        """Guess and set `encoding` and `note`, if the first `reach` bytes have a non-UTF-8 line."""
        self._has_read_start, info = True, self.body.info
        path = self._stored.path if isinstance(self._stored, FileBody) else ""
        is_japanese = encodings.suggests_japanese(f"{path}/{info.name}")
        key = info.version and (info.version, info.encoding, is_japanese)
        if not (found := _guesses.get(key)):
            if not (lines := self._sample(reach)):
                return
            if info.encoding and (chosen := encodings.named(info.encoding)).unit == 1:
                found = chosen, ""
            else:
                guessed = encodings.guess_legacy(lines, is_japanese)
                note = f"{guessed.name} is a guess from little text. If garbled, set --encoding"
                found = guessed, note if encodings.is_doubtful(lines, guessed) else ""
            _guesses.put(key, found)
        self.encoding, self.note = found

    def _sample(self, reach: int) -> list[bytes]:
        """Return the body's first non-UTF-8 lines, so that every page guesses the same encoding."""
        lines: list[bytes] = []
        offset, stop, left = self.start.offset, reach, _SAMPLE_BYTES
        while offset < stop and (data := self._stored.read(offset, CHUNK)):
            self.call.check()
            if offset + len(data) < self.body.size:
                data = data[: self.whole_lines(data) or None]
            for line in utf8_lines.legacy_lines(data, self.line_end.encode()):
                stop = stop if lines else offset + _SAMPLE_REACH
                lines.append(_LONG_ASCII.sub(b"", line)[:left])
                if (left := left - len(lines[-1])) <= 0:
                    return lines
            offset += len(data)
        return lines
