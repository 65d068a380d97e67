"""Recognise SQLite's files by their first bytes, without importing sqlite3."""

from readroom.core import descriptors
from readroom.core.errors import Unreadable
from readroom.core.files import read_at
from readroom.core.lru import LruCache
from readroom.core.source import Body
from readroom.formats.detect import compression_of
from readroom.sources.folder.directory import Directory

DATABASE = b"SQLite format 3\0"
# A write-ahead log in either byte order, and a rollback journal. They hold copies of rows.
JOURNALS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83", b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7")
COMPANION_ENDINGS = ("-wal", "-shm", "-journal")
HEAD_BYTES = 100

_inner_heads: LruCache[bytes] = LruCache(4096)


def head(directory: Directory, name: str, length: int = HEAD_BYTES) -> bytes:
    """Return a file's first bytes, or b"" if it cannot be read."""
    try:
        descriptor = directory.open(name)
        try:
            return read_at(descriptor, length, 0)
        finally:
            descriptors.close_file(descriptor)
    except OSError:
        return b""


def is_database(body: Body, *, refuse_compressed: bool) -> bool:
    """Return whether a file is a SQLite database.

    Raises `Unreadable` for other files that would expose rows, such as a compressed database.
    """
    start = body.read(0, len(DATABASE))
    if refuse_compressed and _is_compressed_database(body, start):
        raise Unreadable("it is a compressed SQLite file. Unpack it to serve its schema.")
    if start.startswith(JOURNALS):
        raise Unreadable("it is a SQLite journal, which is never served. Read its database.")
    return start == DATABASE


def _is_compressed_database(body: Body, start: bytes) -> bool:
    """Return whether a file unpacks to SQLite data, which would expose rows despite `--rows`."""
    if (kind := compression_of(start)) is None:
        return False
    if (inner := _inner_heads.get(body.info.version)) is None:
        from readroom.formats.conversion import decompress

        inner = decompress.head(body, kind, len(DATABASE))
        _inner_heads.put(body.info.version, inner)
    return inner.startswith((DATABASE, *JOURNALS))


def is_companion(directory: Directory, name: str) -> bool:
    """Return whether a file is a SQLite journal or index, even one whose database is gone."""
    return name.endswith(COMPANION_ENDINGS) and (
        head(directory, name.rpartition("-")[0]).startswith(DATABASE)
        or b"\0" in head(directory, name)  # A text named `my-journal` is not one.
    )
