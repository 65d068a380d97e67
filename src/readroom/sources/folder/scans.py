"""The sorted names in a folder, remembered while its stamp stays the same.

Some file systems, such as FUSE and FAT, do not stamp their folders. On those, and wherever we
cannot tell, names are remembered only for a listing's later pages, which may leave out a new file.
"""

import functools
import os
import sys

from readroom.core.memo import Memo
from readroom.formats.files import settled_stamp
from readroom.sources.folder.directory import Directory

_STAMPING = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_BIG_FOLDER = 2000
_MOST_NAMES = 400_000
_FOLDER_WEIGHT = 8

_scans: Memo[tuple[list[str], list[str]]] = Memo(_MOST_NAMES)


def names_in(directory: Directory, *, resuming: bool, keep: bool) -> tuple[list[str], list[str]]:
    """As `Directory.scan`. The lists are shared, and must not be changed."""
    status = directory.status()
    version, is_stamped = settled_stamp(status), _stamps_folders(status.st_dev)
    if (is_stamped or resuming) and (known := _scans.get(version)):
        return known
    names, odd = directory.scan()
    names.sort()
    if keep and (is_stamped or len(names) >= _BIG_FOLDER):
        _scans.put(version, (names, odd), min(len(names) + _FOLDER_WEIGHT, _MOST_NAMES))
    return names, odd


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
