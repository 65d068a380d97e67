"""Decompress a log once, as a stream, so that any line of it can then be read directly."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from typing import IO, Any

from readroom.core import humanize, limits
from readroom.core.errors import Unreadable
from readroom.core.json import Json
from readroom.core.source import Body, MemoryBody
from readroom.formats import mime

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DATA_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


class _Reader(io.RawIOBase):
    def __init__(self, body: Body) -> None:
        self._body, self._offset = body, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._body.read(self._offset, len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


def expand(body: Body, kind: str, limit: int, out: IO[bytes]) -> Json:
    """Decompress a body into `out`. For binary content, only return `{"binary": True}`."""
    with _open(body, kind) as stream:
        chunk = _next_chunk(stream)
        head = MemoryBody(chunk, encoding=body.info.encoding)
        if not mime.kind_of(head).is_text:
            return {"binary": True}
        while chunk:
            if out.tell() + len(chunk) > limit:
                raise Unreadable(f"it expands to over {humanize.size(limit)}. Serve it unpacked.")
            out.write(chunk)
            chunk = _next_chunk(stream)
    return {}


def head(body: Body, kind: str, length: int) -> bytes:
    """Return the first bytes of the decompressed content, or b"" if the data is damaged."""
    try:
        with _open(body, kind) as stream:
            return stream.read(length)
    except _DATA_ERRORS:
        return b""


def _open(body: Body, kind: str) -> IO[bytes]:
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zst": zstd.open}
    stream: IO[bytes] = openers[kind](io.BufferedReader(_Reader(body), 256 * limits.KIB))
    return stream


def _next_chunk(stream: IO[bytes]) -> bytes:
    try:
        return stream.read(256 * limits.KIB)
    except _DATA_ERRORS:
        raise Unreadable(
            "its compressed data is damaged or not complete. If it is being written, try later."
        ) from None
