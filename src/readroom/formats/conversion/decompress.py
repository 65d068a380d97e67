"""Expand a compressed log once, in pieces, so that any line of it is then a plain read."""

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

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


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


def expand(body: Body, kind: str, most: int, out: IO[bytes]) -> Json:
    """Says so, and writes nothing, if what is inside is not text."""
    with _open(body, kind) as stream:
        piece = _next_piece(stream)
        head = MemoryBody(piece, encoding=body.info.encoding)
        if not mime.kind_of(head).is_text:
            return {"binary": True}
        while piece:
            if out.tell() + len(piece) > most:
                raise Unreadable(f"it expands to over {humanize.size(most)}. Serve it unpacked.")
            out.write(piece)
            piece = _next_piece(stream)
    return {}


def head(body: Body, kind: str, length: int) -> bytes:
    """The first bytes of what is inside, or none if it is not what it seems."""
    try:
        with _open(body, kind) as stream:
            return stream.read(length)
    except _DAMAGE:
        return b""


def _open(body: Body, kind: str) -> IO[bytes]:
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zst": zstd.open}
    stream: IO[bytes] = openers[kind](io.BufferedReader(_Reader(body), 256 * limits.KIB))
    return stream


def _next_piece(stream: IO[bytes]) -> bytes:
    try:
        return stream.read(256 * limits.KIB)
    except _DAMAGE:
        raise Unreadable(
            "its compressed data is damaged or not complete. If it is being written, try later."
        ) from None
