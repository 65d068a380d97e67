"""The private copies that DuckDB reads: a scratch folder for each query, and a cache of Parquet.

A cached file is named by a digest of its content and appears whole, so servers share the cache
without locks. A query links the files into its own folder, so deleting one does not disturb it.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from readroom.core import limits
from readroom.core.code_version import code_version
from readroom.formats.conversion import cache

_ABANDONED_SECONDS = 3600


def folder() -> Path:
    return Path(cache.folder()).with_name("tables")


def key(*parts: object) -> str:
    """Return the name for what this version of the code makes from these inputs."""
    version = code_version(("core", "formats", "query"), ("duckdb", *cache.LIBRARIES))
    return hashlib.sha256(repr((version, parts)).encode()).hexdigest()[:32]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Make a private folder for one query, in the cache if that can be written."""
    try:
        folder().mkdir(0o700, parents=True, exist_ok=True)
        path = tempfile.mkdtemp(prefix="query-", dir=folder())
    except OSError:
        path = tempfile.mkdtemp(prefix="readroom-query-")
    try:
        yield Path(path).resolve()
    finally:
        shutil.rmtree(path, ignore_errors=True)
        _prune()


def fetch(path: Path) -> bool:
    """Put the cached file of the same name at `path`. Returns False if there is no whole one."""
    stored = folder() / path.name
    with contextlib.suppress(OSError):
        with stored.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            is_whole = file.read() == b"PAR1"
        if is_whole and not path.exists():
            _link(stored, path)
            with contextlib.suppress(OSError):
                os.utime(stored)
    return path.exists()


def keep(path: Path, replaced: Path | None = None) -> None:
    """Add a finished file to the cache if it can be written, and drop the one that it replaces."""
    with contextlib.suppress(OSError):
        _link(path, spare := path.with_suffix(".kept"))
        spare.replace(folder() / path.name)
        if replaced:
            (folder() / replaced.name).unlink()


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Another file system, or one without links.
        shutil.copyfile(source, target.with_suffix(".part"))
        target.with_suffix(".part").replace(target)


def _prune() -> None:
    """Delete what killed servers left, what is long unused, and the oldest files over the limit."""
    total = 0
    with contextlib.suppress(OSError):
        found = [(path.stat(), path) for path in folder().iterdir()]
        for status, path in sorted(found, key=lambda one: -one[0].st_mtime):
            total, idle = total + status.st_size, time.time() - status.st_mtime
            if path.suffix != ".parquet":
                if idle > _ABANDONED_SECONDS:
                    shutil.rmtree(path, ignore_errors=True)
            elif total > limits.DISK_CACHE_BYTES or idle > limits.QUERY_CACHE_DAYS * 86_400:
                path.unlink()
