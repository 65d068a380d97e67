"""Cache the sorted names in a folder for as long as its modification time stays the same.

Some file systems, such as FUSE and FAT, do not update a folder's time. On those, and wherever we
cannot tell, the cache serves only a listing's later pages, which may leave out a new file.
"""

import functools
import os
import sys
from collections.abc import Container

from readroom.core import uris
from readroom.core.files import settled_stamp
from readroom.core.lru import LruCache
from readroom.formats import mime
from readroom.sources.folder.directory import Directory
from readroom.sources.folder.policy import Rules

_RELIABLE_TYPES = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_BIG_FOLDER = 2000
_MOST_NAMES = 400_000
_FOLDER_WEIGHT = 8


class Listing:
    """One folder's names, and values derived from them. Threads share it: do not change it."""

    def __init__(self, directory: Directory) -> None:
        self.names, self.irregular = directory.scan()
        self.names.sort()
        self._maybe_hidden: tuple[Rules | None, dict[int, Container[str]]] = None, {}

    @functools.cached_property
    def may_hold_entries(self) -> list[str]:
        """The names of subfolders, and of files that could be containers, such as databases."""
        return [name for name in self.names if name[-1] == "/" or not mime.by_name(name)]

    @functools.cached_property
    def of_unknown_type(self) -> frozenset[str]:
        return frozenset(self.may_hold_entries)

    @functools.cached_property
    def _folded(self) -> str | None:
        """All names joined and case-folded, or None if some name is not valid UTF-8."""
        joined = "/".join(self.names)
        return uris.fold(joined) if joined.isascii() or joined.isprintable() else None

    def containing(self, word: str) -> list[str]:
        """Return the names that contain the case-folded `word`, or all names if unsure."""
        if self._folded is None:
            return self.names
        return [n for n in self.names if word in uris.fold(n)] if word in self._folded else []

    def maybe_hidden(self, rules: Rules, start: int, batch: list[str]) -> Container[str]:
        """Return the names in `batch` that `rules` may hide, cached by the batch's `start`."""
        cached_for, by_start = self._maybe_hidden
        if cached_for != rules:
            self._maybe_hidden = rules, (by_start := {})
        if start not in by_start:
            by_start[start] = rules.maybe_hidden(batch) or ()
        return by_start[start]


_listings: LruCache[Listing] = LruCache(_MOST_NAMES)
# A cache of their own, or a huge folder and its parent would evict each other on every page.
_huge_listings: LruCache[Listing] = LruCache(2)


def of(directory: Directory, *, resuming: bool, keep: bool) -> Listing:
    """Return a folder's listing, from the cache if current. Call `keep` to cache a new listing."""
    status = directory.status()
    version, is_reliable = settled_stamp(status), updates_folder_times(status.st_dev)
    if (is_reliable or resuming) and (hit := _listings.get(version) or _huge_listings.get(version)):
        return hit
    listing = Listing(directory)
    if keep and len(listing.names) > _MOST_NAMES // 2:
        _huge_listings.put(version, listing)
    elif keep and (is_reliable or len(listing.names) >= _BIG_FOLDER):
        _listings.put(version, listing, len(listing.names) + _FOLDER_WEIGHT)
    return listing


def cached(parent: Directory, name: str) -> Listing | None:
    """Return a subfolder's cached listing without opening it, or None if it may be stale."""
    try:
        status = parent.status(name)
    except OSError:
        return None
    return _listings.get(settled_stamp(status)) if updates_folder_times(status.st_dev) else None


@functools.lru_cache(maxsize=64)
def updates_folder_times(device: int) -> bool:
    if sys.platform != "linux":
        return False
    wanted = f"{os.major(device)}:{os.minor(device)}"
    try:
        with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
            rows = [line for line in mounts if line.split()[2] == wanted]
    except OSError:
        return False
    return bool(rows) and rows[0].partition(" - ")[2].split()[0] in _RELIABLE_TYPES
