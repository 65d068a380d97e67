"""Cache a folder's recursive file list, and rescan only the subfolders that have changed.

Applying the policy to a subfolder costs twenty times as much as checking its stamps.
"""

import functools
import operator
import os
import sys
import threading
from typing import TYPE_CHECKING, NamedTuple

from readroom.core.call import Call
from readroom.core.files import identity, path_stamp
from readroom.core.source import Inventory, Omission, Run
from readroom.sources.folder import gitignore, inotify, listing_cache
from readroom.sources.folder.directory import to_system
from readroom.sources.folder.policy import Rules
from readroom.sources.folder.walk import File, FileRun, FolderNode, Hidden, WalkOptions, holds_files

if TYPE_CHECKING:
    from readroom.sources.folder.base import FileSource
    from readroom.sources.folder.source import Folder

# Without the device, whose number may change at a restart.
_CHANGED = "st_file_attributes" if sys.platform == "win32" else "st_ctime_ns"
_STAMPED = operator.attrgetter("st_size", "st_ino", "st_mtime_ns", _CHANGED)
_WATCHED_FROM = 10_000  # Fewer files and folders than this are quick enough to check one by one.


class _Folder(NamedTuple):
    """The cached contents of one folder, from its latest scan."""

    path: str  # On the disk.
    rules: Rules
    items: list[Run | Omission | str]  # A string is a subfolder's path.
    files: list[tuple[str, int, int]]  # The key, stamp and size of each file in the runs.
    watched: dict[str, int]  # The stamps of the folder and of all in it but served subfolders.
    is_volatile: bool  # Those stamps may miss a change, so it is read every time.

    def has_changed(self) -> bool:
        return any(hash(_status(path)) != stamp for path, stamp in self.watched.items())


class Walk:
    """Builds and caches the `Inventory` (all served files, with versions) of one folder tree."""

    def __init__(self, source: "Folder") -> None:
        self._source, self._tree, self._uri_of = source, source.tree, source.uri_of
        self._lock = threading.Lock()
        self._folders: dict[str, _Folder] = {}
        self._inventory: Inventory | None = None
        self._stale: set[str] = set()
        self._watches: inotify.Watches | None = None

    def current(self, call: Call) -> Inventory:
        with self._lock:
            root = self._tree.locate([])
            if not isinstance(root, FolderNode):
                omitted = root.omitted if isinstance(root, Hidden) else ""
                return Inventory([Omission(self._uri_of(""), omitted)] if omitted else [], {}, {})
            self._find_stale(root)
            self._refresh(root, call)
            for path in sorted(self._stale):
                node = path in self._stale and self._tree.find(path.split("/")[:-1])
                if isinstance(node, FolderNode):
                    self._refresh(node, call)
            self._inventory = self._inventory or self._join()
            self._stale.clear()
            return self._inventory

    def _find_stale(self, root: FolderNode) -> None:
        folders, quiet = self._folders, set()
        size = len(folders) + len(self._inventory.stamps if self._inventory else ())
        if self._watches or (sys.platform == "linux" and size > _WATCHED_FROM):
            self._watches = self._watches or inotify.Watches()
            paths = (folder.path for folder in folders.values() if not folder.is_volatile)
            quiet = self._watches.quiet(paths, identity(root.directory.status()))
        for path, folder in folders.items():
            if folder.is_volatile or (folder.path not in quiet and folder.has_changed()):
                self._stale.add(path)
                # Marking a folder as hidden leaves its parent's stamp as it was.
                if path and root.directory.is_marked_hidden(path[:-1]):
                    self._stale.add("".join(path[:-1].rpartition("/")[:2]))

    def _refresh(self, folder: FolderNode, call: Call) -> None:
        """Rescan a folder if it is new or modified, or its inherited ignore rules have changed."""
        directory, before = folder.directory, self._folders.get(folder.path)
        is_known = before and (before.path, before.rules) == (directory.path, folder.rules)
        if is_known and folder.path not in self._stale:
            return
        call.check()
        decisive = [directory.path, *map(directory.path_of, filter(directory.has, gitignore.NAMES))]
        watched = {path: hash(_status(path)) for path in decisive}
        is_volatile = (
            None in map(path_stamp, decisive)
            or not _updates_folder_times(directory.status().st_dev)
            or bool(folder.path and directory.has(".git"))  # It has ignore rules elsewhere.
        )
        items: list[Run | Omission | str] = []
        files: list[tuple[str, int, int]] = []
        for node in self._tree.child_runs(folder, "", WalkOptions(store_listings=False)):
            if isinstance(node, FileRun):
                run, keys = node, [folder.path + name for name in node.names]
            else:
                own = os.path.join(directory.path, to_system(node.path[len(folder.path) :]))
                is_volatile |= os.path.islink(own := own.rstrip("/")) or node.path == folder.path
                if isinstance(node, FolderNode):
                    self._refresh(node, call)
                    items.append(node.path)
                    continue
                if not isinstance(node, File):
                    watched.setdefault(own, hash(_status(own)))
                    items += [Omission(self._uri_of(node.path), node.omitted)] * bool(node.omitted)
                    continue
                if holds_files(node.path):
                    packed = of_file(self._source, node, call)
                    watched[node.directory.path_of(node.name)] = packed.stamps[node.path]
                    items += packed.listing
                    files += ((key, one, packed.sizes[key]) for key, one in packed.stamps.items())
                    continue
                run, keys = FileRun(node.directory, [node.name], ""), [node.path]
            items.append(Run(run.directory.local_files(run.names), keys))
            for key, path in zip(keys, map(run.directory.path_of, run.names), strict=True):
                watched[path] = stamp = hash(status := _status(path))
                files.append((key, stamp, status[0]))
        now = _Folder(directory.path, folder.rules, items, files, watched, is_volatile)
        if not before or (before.items, before.files) != (items, files):
            self._inventory = None
        self._folders[folder.path] = now
        self._stale.discard(folder.path)

    def _join(self) -> Inventory:
        """Merge the cached folders in listing order, and drop those that are no longer served."""
        known, self._folders = self._folders, {}
        inventory = Inventory([], {}, {})

        def add(path: str) -> None:
            self._folders[path] = folder = known[path]
            files = iter(folder.files)
            for item in folder.items:
                if isinstance(item, str):
                    add(item)
                    continue
                inventory.listing.append(item)
                for key in item.keys if isinstance(item, Run) else ():
                    _, inventory.stamps[key], inventory.sizes[key] = next(files)

        add("")
        return inventory


def of_file(source: "FileSource", file: File | None, call: Call) -> Inventory:
    """Return the inventory of one file, with its members if it is an archive."""
    if file is None:
        return Inventory([], {}, {})
    status = _status(file.directory.path_of(file.name))
    sizes, omissions = {file.path: status[0]}, []
    for item in source.members_of(file, call) if holds_files(file.path) else ():
        if isinstance(item, Omission):
            omissions.append(item)
        else:
            sizes[item.key] = (item.fields or {})["size"]
    files = None if holds_files(file.path) else file.directory.local_files([file.name])
    listing: list[Run | Omission] = [Run(files, list(sizes)), *omissions]
    return Inventory(listing, dict.fromkeys(sizes, hash(status)), sizes)


def _status(path: str) -> tuple[int, ...]:
    """Return a file's size and the other `stat` fields that show a change, or (0,) if deleted."""
    try:
        return tuple(_STAMPED(os.lstat(path)))
    except OSError:
        return (0,)


@functools.cache
def _updates_folder_times(device: int) -> bool:
    if sys.platform == "linux":
        return listing_cache.updates_folder_times(device)
    # The system's own volume is NTFS or APFS.
    system = os.environ.get("SYSTEMROOT", "/Users")
    return os.path.isdir(system) and os.stat(system).st_dev == device
