"""The disk cache of converted text: private, bounded, shared by servers, and safe to delete.

An entry appears by an atomic rename, and ends with a trailer that proves it whole and names
the file that it was made from. A Parquet file cannot have a trailer, so it lies beside an entry
of the same name, and is deleted with it.
"""

import contextlib
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Hashable
from typing import IO

from readroom.core import atomic, limits, log
from readroom.core.code_version import code_version
from readroom.core.errors import Unreadable
from readroom.core.files import READ_FLAGS, FileBody
from readroom.core.json import Json

type Writer = Callable[[IO[bytes]], Json]  # Writes the text and returns its metadata.
type Stored = tuple[FileBody, Json]  # The text is the first "size" bytes.

_ATTACHED = ".parquet"
_TOUCH_SECONDS = 3600
_ABANDONED_SECONDS = 3600
_PRUNE_AFTER_BYTES = 32 * limits.MIB
_BLOCK = 4096
# Those of the `ocr` extra count too, so that installing it outdates cached text.
LIBRARIES = (
    *("chardetng-py", "duckdb", "filetype", "firecrawl-anydoc", "html-to-markdown", "lxml"),
    *("pypdfium2", "python-calamine", "python-oxmsg", "webencodings", "xlrd"),
    *("onnxruntime", "rapidocr"),
)

_written = _PRUNE_AFTER_BYTES
_used: set[str] = set()  # The entries that this process has read.


def folder() -> str:
    if chosen := os.environ.get("READROOM_CACHE_DIR"):
        return os.path.join(chosen, "derived")
    import platformdirs

    return os.path.join(platformdirs.user_cache_dir("readroom", appauthor=False), "derived")


def load(version: Hashable) -> Stored | None:
    """Open the cache entry for a key. Returns None if it is missing or damaged."""
    path = _path(version)
    try:
        found = open_entry(os.open(path, READ_FLAGS))
        _used.add(path)
        if found and time.time() - (found[0].info.modified or 0) > _TOUCH_SECONDS:
            with contextlib.suppress(OSError):
                os.utime(path)
    except OSError:
        return None
    return found


def store(version: Hashable, write: Writer, source: FileBody | None = None) -> bool:
    """Write a cache entry. Returns False if the folder is full or cannot be written."""
    global _written
    if _written >= _PRUNE_AFTER_BYTES:  # Also for a command that ends before a later sweep.
        sweep(lambda _: False)
    origin = source and origin_of(source)
    try:
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        with atomic.atomic_write(_path(version), 0o600) as file:
            _written += write_entry(file, lambda out: {"source": origin, **write(out)}) + _BLOCK
    except OSError as error:
        log.warn(
            f"the cache in {folder()} cannot be written ({error.strerror}), so reads are slower"
        )
        return False
    if _written >= _PRUNE_AFTER_BYTES:
        _written = 0
        with contextlib.suppress(OSError):
            _prune()
    return True


def attachment(version: Hashable, added_bytes: int = 0) -> str:
    """Return the path of a cache entry's Parquet sidecar file, and mark the entry as used."""
    global _written
    _written += added_bytes
    _used.add(path := _path(version))
    return path + _ATTACHED


def origin_of(body: FileBody, size: int = 0) -> list[object]:
    """Return a source file's path and version, to check later whether a cache entry is stale.

    With `size`, the version is for only the first `size` bytes, so an append does not change it.
    """
    end = size and body.read(max(0, size - _BLOCK), min(size, _BLOCK))
    state = (body.identity, hashlib.sha256(end).hexdigest()) if end else body.info.version
    return [body.path, repr(state), size]


def sweep(is_hidden: Callable[[str], bool], *, only_used: bool = True) -> None:
    """Delete abandoned temporary files, and entries whose source is gone, changed or hidden.

    With `only_used`, an entry that this process never read is not deleted for being hidden.
    """
    with contextlib.suppress(OSError), os.scandir(folder()) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if not entry.name.startswith("."):
                    source = _current_source(path := entry.path.removesuffix(_ATTACHED))
                    is_judged = path in _used or not only_used
                    if source is None or (source and is_judged and is_hidden(source)):
                        os.unlink(entry)
                elif time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS:
                    (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


def _current_source(entry: str) -> str | None:
    """Return a cache entry's source path, "" if it has no source file, or None if it is stale."""
    if os.path.exists(entry) and (found := open_entry(os.open(entry, READ_FLAGS))):
        found[0].close()
        with contextlib.suppress(OSError, KeyError, Unreadable):
            if not (origin := found[1]["source"]):
                return ""
            path, _, *size = origin
            with FileBody(os.open(path, READ_FLAGS), "", path=path) as body:
                return str(path) if origin_of(body, *size) == origin else None
    return None


def write_entry(file: IO[bytes], write: Writer) -> int:
    metadata = write(file)
    trailer = json.dumps({**metadata, "size": file.tell()}).encode()
    file.write(trailer + len(trailer).to_bytes(4))
    file.flush()
    return file.tell()


def open_entry(descriptor: int) -> Stored | None:
    """Read an open entry's trailer. Closes the file and returns None if it is damaged."""
    body = FileBody(descriptor, "")
    with contextlib.suppress(ValueError, TypeError, KeyError, Unreadable):
        start = body.size - 4 - int.from_bytes(body.read(max(0, body.size - 4), 4))
        metadata = json.loads(body.read(start, body.size - 4 - start)) if start >= 0 else {}
        if metadata["size"] == start:
            return body, metadata
    body.close()
    return None


def _path(version: Hashable) -> str:
    key = code_version(("core", "formats"), LIBRARIES), version
    return os.path.join(folder(), hashlib.sha256(repr(key).encode()).hexdigest()[:32])


def _prune() -> None:
    """Delete the least recently used entries until the cache is within its size limit."""
    found = []
    with os.scandir(folder()) as entries:
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            with contextlib.suppress(OSError):
                found.append((entry.stat().st_mtime, entry.stat().st_size + _BLOCK, entry.path))
    total = 0
    for _, size, path in sorted(found, reverse=True):
        if (total := total + size) > limits.DISK_CACHE_BYTES:
            with contextlib.suppress(OSError):
                os.unlink(path)
