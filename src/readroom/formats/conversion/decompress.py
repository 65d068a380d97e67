"""Decompress a log once, as a stream, so that any line of it can then be read directly."""

import bz2
import contextlib
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Generator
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
_CHUNK = 256 * limits.KIB
_DAMAGED = "its compressed data is damaged or not complete"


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
    """Decompress a body into `out`. For binary content, only return `{"binary": True}`.

    Of damaged data, write the whole lines before the damage and return a `note`.
    """
    sample, lines_end, metadata = b"", 0, {}
    try:
        for chunk in chunks(body, kind):
            if len(sample) < 2 * _CHUNK and (not sample or chunk.strip(b"\0")):
                sample += chunk
                if len(sample) >= 2 * _CHUNK and _is_binary(sample, body):
                    break
            if out.tell() + len(chunk) > limit:
                raise Unreadable(f"it expands to over {humanize.size(limit)}. Serve it unpacked.")
            if (last := chunk.rfind(b"\n")) >= 0:
                lines_end = out.tell() + last + 1
            out.write(chunk)
    except EOFError:
        if not sample:
            raise Unreadable(f"{_DAMAGED}. If it is being written, try later.") from None
        out.truncate(out.seek(lines_end or out.tell()))
        metadata = {"note": f"{_DAMAGED}, so lines may be missing or wrong"}
    return {"binary": True} if _is_binary(sample, body) else metadata


def _is_binary(sample: bytes, body: Body) -> bool:
    return not mime.kind_of(MemoryBody(sample, encoding=body.info.encoding)).is_text


def head(body: Body, kind: str, length: int) -> bytes:
    """Return the first bytes of the decompressed content, or b"" if the data is damaged."""
    try:
        with _open(body, kind) as stream:
            return stream.read(length)
    except _DATA_ERRORS:
        return b""


def _open(body: Body, kind: str) -> io.BufferedIOBase:
    openers: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zst": zstd.open}
    stream: io.BufferedIOBase = openers[kind](io.BufferedReader(_Reader(body), _CHUNK))
    return stream


def chunks(body: Body, kind: str) -> Generator[bytes]:
    """Yield decompressed chunks, then raise `EOFError` if the data is truncated or damaged."""
    done = 0
    # A read that fails loses its output, so a second pass nears the damage in small steps.
    for step in (_CHUNK, 64):
        with contextlib.suppress(*_DATA_ERRORS), _open(body, kind) as stream:
            offset = 0
            while chunk := stream.read1(min(_CHUNK, done - offset) or step):
                if (offset := offset + len(chunk)) > done:
                    done = offset
                    yield chunk
            return
    raise EOFError
