"""Where indexes are kept, and how one is opened, checked, locked and removed.

An index is a folder with tantivy's files and a manifest. The manifest never claims more than the
last commit holds, and names every key that the commit may hold.
"""

import contextlib
import hashlib
import json
import marshal
import os
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from readroom.core import atomic, limits
from readroom.core.code_version import code_version
from readroom.core.files import settled_stamp
from readroom.core.json import Json
from readroom.core.lru import LruCache
from readroom.core.source import Recipe
from readroom.formats.conversion import cache

if TYPE_CHECKING:
    import tantivy

_PACKAGES = ("core", "formats", "sources", "catalog", "search/index", "search/ranking")
_SEGMENT_FILES = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_OPEN_ATTEMPTS = 3  # A commit can remove a file between our reading its name and opening it.

_checked: LruCache[bool] = LruCache(4096)


class Manifest(NamedTuple):
    """The files in an index, each with the change stamp that it had when it was indexed."""

    stamps: dict[str, int | None]  # None for a key that is being added or removed.
    kinds: dict[str, str]  # Of the files that are not plain indexed text.


_manifests: LruCache[Manifest] = LruCache(1_000_000)


class Store(NamedTuple):
    """The folder of one index, which need not exist."""

    path: Path

    @staticmethod
    def of(recipe: Recipe) -> "Store":
        identity = code_version(_PACKAGES, ("tantivy", *cache.LIBRARIES)), recipe.settings
        return Store(folder() / hashlib.sha256(ascii(identity).encode()).hexdigest()[:32])

    def create(self, source_path: str) -> None:
        folder().mkdir(0o700, parents=True, exist_ok=True)
        self.path.mkdir(0o700, exist_ok=True)
        (self.path / "lock").touch()
        (self.path / "source").write_bytes(os.fsencode(source_path))

    def read(self) -> "tuple[Manifest, tantivy.Searcher | None]":
        """Return the manifest and a searcher. A damaged index gives an empty manifest and None."""
        for _ in range(_OPEN_ATTEMPTS):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, zlib.error):
                data = (self.path / "manifest").read_bytes()
                for segment in self.segments():
                    self._check(segment)
                searcher = self._searcher()
                if data != (self.path / "manifest").read_bytes():
                    continue
                if not (manifest := _manifests.get(key := (self.path, hash(data)))):
                    manifest = Manifest(*marshal.loads(zlib.decompress(data)))
                    _manifests.put(key, manifest, len(manifest.stamps) + 1)
                with contextlib.suppress(OSError):
                    os.utime(self.path / "lock")
                return manifest, searcher
        return Manifest({}, {}), None

    def open(self) -> "tantivy.Index":
        import tantivy

        from readroom.search.ranking import engine

        index = tantivy.Index.open(str(self.path / "terms"))
        if index.schema != engine.schema():
            raise ValueError("The index has another schema.")
        index.config_reader("manual")
        engine.prepare(index)
        return index

    def _searcher(self) -> "tantivy.Searcher":
        terms = self.path / "terms"
        if os.access(terms, os.W_OK):
            return self.open().searcher()
        # Even to read, tantivy writes a lock beside its files. It keeps them open afterwards.
        with tempfile.TemporaryDirectory() as links:
            Path(links, "terms").mkdir()
            for path in terms.glob("[!.]*"):
                Path(links, "terms", path.name).symlink_to(path.absolute())
            return Store(Path(links)).open().searcher()

    def write(self, manifest: Manifest) -> None:
        with atomic.atomic_write(self.path / "manifest", 0o600) as file:
            file.write(zlib.compress(marshal.dumps(tuple(manifest)), 1))

    def segments(self) -> list[Json]:
        """Return tantivy's metadata for each segment, in the order that a searcher numbers them."""
        return list(json.loads((self.path / "terms/meta.json").read_bytes())["segments"])

    @contextlib.contextmanager
    def lock(self) -> Iterator[os.stat_result | None]:
        """Try to lock the index without blocking. Yield the lock file's stat, or None if busy."""
        with open(self.path / "lock", "ab") as file:
            try:
                if sys.platform == "win32":
                    import msvcrt

                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                else:
                    import fcntl

                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                status = os.fstat(file.fileno())
            except (BlockingIOError, PermissionError):
                status = None
            yield status

    def is_locked(self) -> bool:
        with contextlib.suppress(OSError), self.lock() as held:
            return not held
        return False

    @property
    def source_path(self) -> str:
        with contextlib.suppress(OSError, ValueError):
            return os.fsdecode((self.path / "source").read_bytes())
        return ""

    @property
    def last_used(self) -> float:
        with contextlib.suppress(OSError):
            return os.path.getmtime(self.path / "lock")
        return 0

    def _check(self, segment: Json) -> None:
        """Raise unless a segment's files match their checksums.

        tantivy maps them unchecked, so garbage would give wrong results or end the process.
        """
        deletes = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
        for ending in (*_SEGMENT_FILES, *deletes):
            path = f"{self.path}/terms/{segment['segment_id'].replace('-', '')}.{ending}"
            if not _checked.get(stamp := settled_stamp(os.stat(path))):
                _verify(path)
                _checked.put(stamp, True)


def _verify(path: str) -> None:
    """Raise ValueError unless a tantivy file matches the CRC in its JSON footer."""
    with open(path, "rb") as file:
        file.seek(-8, os.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        left = file.seek(-8 - length, os.SEEK_END)
        wanted, crc = json.loads(file.read(min(length, limits.KIB)))["crc"], 0
        file.seek(0)
        while data := file.read(min(left, limits.MIB)):
            left, crc = left - len(data), zlib.crc32(data, crc)
    if crc != wanted:
        raise ValueError("A file of the index is damaged.")


def stored_key(key: str) -> str:
    """Return a file's key as valid UTF-8 for tantivy, hex-encoding a key with lone surrogates."""
    data = key.encode("utf-8", "surrogatepass")
    return key if data.decode("utf-8", "replace") == key else "/" + data.hex()


def source_key(stored: str) -> str:
    """Decode a key made by `stored_key`, in which a leading slash marks hex encoding."""
    is_hex = stored[0] == "/"
    return bytes.fromhex(stored[1:]).decode("utf-8", "surrogatepass") if is_hex else stored


def folder() -> Path:
    return Path(cache.folder()).with_name("indexes")


def stores() -> list[Store]:
    """Return every index, from the most recently used."""
    return sorted(map(Store, folder().glob("*/")), key=lambda store: -store.last_used)


def size_of(path: Path) -> int:
    """Return the bytes in the files below a folder."""
    total = 0
    for parent, _, names in path.walk():
        for name in names:
            with contextlib.suppress(OSError):
                total += (parent / name).stat().st_size
    return total


def prune(kept: Store) -> None:
    """Delete indexes, except `kept`, that are long unused, orphaned or over the disk limit."""
    total = size_of(kept.path)
    for store in stores():
        if store == kept:
            continue
        size, idle = size_of(store.path), time.time() - store.last_used
        is_orphan = store.source_path and not os.path.exists(store.source_path)
        is_spare = is_orphan or idle > limits.INDEX_IDLE_DAYS * 86_400
        if (is_spare or total + size > limits.INDEX_BYTES) and not store.is_locked():
            shutil.rmtree(store.path, ignore_errors=True)
        else:
            total += size
