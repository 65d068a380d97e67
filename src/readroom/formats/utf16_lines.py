"""Read a file that has both 8-bit and UTF-16 lines, as Windows PowerShell's `>>` leaves a log."""

import dataclasses

from readroom.core import lazy_re, limits
from readroom.core.lru import LruCache
from readroom.core.source import Body, MemoryBody

_END_BYTES = 8 * limits.KIB
# A line feed or the last letter. An 8-bit line feed may also precede NULs, or 一 (00 4E).
_WIDE_END = lazy_re.compile(rb"\n\0(?<!\r\n\0)(?:(?<=\0\n\0)|(?![N\0]))|[^\0]\0\Z(?<=\0..)")
_NARROW_END = lazy_re.compile(rb"\r\n|\n(?!\0)")
_converted: LruCache[bytes] = LruCache(2 * limits.MIXED_WIDTH_BYTES)


def narrowed(body: Body) -> Body:
    """Convert a body's UTF-16 lines to UTF-8 if it also has 8-bit lines, or return it unchanged."""
    if body.info.is_utf8 or body.size > limits.MIXED_WIDTH_BYTES:
        return body
    version = body.info.version and ("narrowed", body.info.version)
    if (data := _converted.get(version)) is None:
        sample = body.read(0, _END_BYTES if body.size > limits.MIB else body.size)
        if len(sample) < body.size:
            sample += body.read(body.size - _END_BYTES, _END_BYTES)
        if not (0 in sample and _WIDE_END.search(sample) and _NARROW_END.search(sample)):
            return body
        data = _narrow(body.read(0, body.size))
        if version:
            _converted.put(version, data, len(data) + limits.KIB)
    if not data:
        return body
    with body:
        result = MemoryBody(data)
        result.info = dataclasses.replace(body.info, version=version)
        return result


def _narrow(data: bytes) -> bytes:
    """Convert the UTF-16LE lines. Return b"" unless all the rest is 8-bit lines."""
    pieces: list[bytes] = []  # 8-bit text and a converted line, in turn.
    done = 0
    for end in _WIDE_END.finditer(data):
        # A byte 0A at an even distance is half of a character such as 上, and not a line feed.
        before = data.rfind(b"\n", done, end.start())
        while before >= 0 and (end.start() - before) % 2 == 0:
            before = data.rfind(b"\n", done, before)
        start = max(before + 1, done)
        if (end.end() - start) % 2 or 0 in (narrow := data[done:start]):
            return b""
        line = data[start : end.end()].decode("utf-16-le", "replace")
        pieces += narrow, line.removeprefix("\ufeff").encode()
        done = end.end()
    pieces.append(data[done:])
    # In Gujarati and Gurmukhi, every second byte of UTF-16 is 0A.
    lines = (one for one in pieces[::2] if 2 * one.count(b"\n") < len(one.lstrip(b"\xff\xfe")))
    is_mixed = any(one.endswith(b"\n") or b"\r\n" in one for one in lines)
    return joined if is_mixed and 0 not in (joined := b"".join(pieces)) else b""
