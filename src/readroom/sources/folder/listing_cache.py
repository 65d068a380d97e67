"""The sorted names in a folder, remembered while its stamp stays the same.

Some file systems, such as FUSE and FAT, do not stamp their folders. On those, and wherever we
cannot tell, names are remembered only for a listing's later pages, which may leave out a new file.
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

_STAMPING = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_BIG_FOLDER = 2000
_MOST_NAMES = 400_000
_FOLDER_WEIGHT = 8


class Scan:
    """One folder's names, and what has been worked out from them. Shared, so never changed."""

    def __init__(self, directory: Directory) -> None:
        self.names, self.odd = directory.scan()
        self.names.sort()
        self._doubtful: tuple[Rules | None, dict[int, Container[str]]] = None, {}

    @functools.cached_property
    def may_hold_entries(self) -> list[str]:
        """Folders, and files that could be databases."""
        return [name for name in self.names if name[-1] == "/" or not mime.by_name(name)]

    @functools.cached_property
    def _folded(self) -> str | None:
        """None if a name is in another encoding, and so can be matched only once decoded."""
        together = "/".join(self.names)
        return uris.fold(together) if together.isascii() or together.isprintable() else None

    def holding(self, word: str) -> list[str]:
        """At least the names that hold this folded text."""
        if self._folded is None:
            return self.names
        return (
            [name for name in self.names if word in uris.fold(name)] if word in self._folded else []
        )

    def doubtful(self, rules: Rules, start: int, batch: list[str]) -> Container[str]:
        """`rules.doubtful` of the batch of `names` that begins at `start`."""
        judged_by, known = self._doubtful
        if judged_by != rules:
            self._doubtful = rules, (known := {})
        if start not in known:
            known[start] = rules.doubtful(batch) or ()
        return known[start]


_scans: LruCache[Scan] = LruCache(_MOST_NAMES)
# Apart, or such a folder and its parent would push each other out, and every page would scan it.
_huge_scans: LruCache[Scan] = LruCache(2)


def of(directory: Directory, *, resuming: bool, keep: bool) -> Scan:
    status = directory.status()
    version, is_stamped = settled_stamp(status), _stamps_folders(status.st_dev)
    if (is_stamped or resuming) and (known := _scans.get(version) or _huge_scans.get(version)):
        return known
    scan = Scan(directory)
    if keep and len(scan.names) > _MOST_NAMES // 2:
        _huge_scans.put(version, scan)
    elif keep and (is_stamped or len(scan.names) >= _BIG_FOLDER):
        _scans.put(version, scan, len(scan.names) + _FOLDER_WEIGHT)
    return scan


def remembered(parent: Directory, name: str) -> Scan | None:
    """Of a folder that has not been opened, if its names are sure to be current."""
    try:
        status = parent.status(name)
    except OSError:
        return None
    return _scans.get(settled_stamp(status)) if _stamps_folders(status.st_dev) else None


@functools.lru_cache(maxsize=64)
def _stamps_folders(device: int) -> bool:
    if sys.platform != "linux":
        return False
    wanted = f"{os.major(device)}:{os.minor(device)}"
    try:
        with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
            rows = [line for line in mounts if line.split()[2] == wanted]
    except OSError:
        return False
    return bool(rows) and rows[0].partition(" - ")[2].split()[0] in _STAMPING
