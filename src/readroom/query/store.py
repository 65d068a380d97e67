"""The private copies that DuckDB reads: a scratch folder for each query, and a cache of Parquet.

A cached file is named by a digest of its content and appears whole, so servers share the cache
without locks. A query links the files into its own folder, so deleting one does not disturb it.
"""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from readroom.core.code_version import code_version
from readroom.formats.conversion import cache

_ORIGIN = "origin.json"


def key(*parts: object) -> str:
    """Return a cache key: a hash of `parts` and of the current code's version."""
    version = code_version(("core", "formats", "query"), ("duckdb", *cache.LIBRARIES))
    return hashlib.sha256(repr((version, parts)).encode()).hexdigest()[:32]


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Create a private temporary folder for one query, inside the cache if that is writable."""
    try:
        os.makedirs(cache.folder(), 0o700, exist_ok=True)
        path = tempfile.mkdtemp(prefix=".query-", dir=cache.folder())
    except OSError:
        path = tempfile.mkdtemp(prefix="readroom-query-")
    try:
        yield Path(path).resolve()
    finally:
        shutil.rmtree(path, ignore_errors=True)


def subfolder(parent: Path, origin: object) -> Path:
    """Create the folder for one resource's copies, which are cached until `origin` changes."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / _ORIGIN).write_text(json.dumps({"source": origin}), "utf-8")
    return folder


def fetch(path: Path) -> bool:
    """Link the cached file with `path`'s name to `path`. Returns False if missing or incomplete."""
    if not path.exists() and (entry := cache.load(path.name)):
        with entry[0], contextlib.suppress(OSError):
            with open(stored := cache.attachment(path.name), "rb") as file:
                file.seek(-4, os.SEEK_END)
                if file.read() == b"PAR1":
                    _link(Path(stored), path)
            os.utime(stored)
    return path.exists()


def keep(path: Path, replaced: Path | None = None) -> None:
    """Add a finished file to the cache, if writable, and delete the cached file `replaced`."""
    with contextlib.suppress(OSError):
        stored = cache.attachment(path.name, path.stat().st_size)
        if cache.store(path.name, lambda _: json.loads(path.with_name(_ORIGIN).read_bytes())):
            _link(path, spare := path.with_suffix(".kept"))
            spare.replace(stored)
        if replaced:
            os.unlink(cache.attachment(replaced.name))


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Another file system, or one without links.
        shutil.copyfile(source, target.with_suffix(".part"))
        target.with_suffix(".part").replace(target)
