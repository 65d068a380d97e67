"""Detect changes to the set of served files by polling the folders' modification times.

Polling, unlike the system's file events, works on network drives and in containers, cannot run out
of watches, and never enters a hidden folder. Only a folder that changed is read again.
"""

import os
import time
from collections.abc import Generator, Hashable, Iterator
from typing import NamedTuple

from readroom.core.files import path_stamp
from readroom.sources.folder import gitignore
from readroom.sources.folder.walk import FolderNode, Hidden, Tree, WalkOptions

_STEP_SECONDS = 0.003
_LARGE_FOLDER = 1000


class _TimeSlice:
    """Cuts polling into steps of a few milliseconds of processor time."""

    def __init__(self) -> None:
        self.pauses = 0
        self._until = time.thread_time() + _STEP_SECONDS

    def is_used_up(self) -> bool:
        return time.thread_time() > self._until

    def pause(self, changed: bool) -> Iterator[bool]:
        self.pauses += 1
        yield changed
        self._until = time.thread_time() + _STEP_SECONDS


class _FolderState(NamedTuple):
    paths: tuple[str, ...]  # The folder and its ignore files.
    stamps: tuple[Hashable, ...]
    names: int  # A hash of what it serves.
    folders: tuple[str, ...]

    @property
    def rules(self) -> Hashable:
        return self.paths[1:], self.stamps[1:]


def list_changes(tree: Tree) -> Iterator[bool]:
    """Poll forever in short steps, and yield after each whether the served files changed."""
    states: dict[str, _FolderState] = {}
    began, first_sweep, time_slice = time.time(), True, _TimeSlice()
    while True:
        changed = False
        previous, states = states, {}
        pending = [("", False)]
        while pending:
            path, rules_changed = pending.pop()
            before = now = previous.get(path)
            stamps = tuple(map(path_stamp, before.paths)) if before else ()
            if not before or rules_changed or None in stamps or stamps != before.stamps:
                now = yield from _read_folder(tree, path, time_slice)
                rules_changed |= bool(before and now and before.rules != now.rules)
            if before or not first_sweep:
                changed |= (before.names if before else 0) != (now.names if now else 0)
            elif time_slice.pauses:  # A large tree may change during the first sweep.
                changed |= not now or max(map(_modified, now.paths)) > began
            if now:
                states[path] = now
                pending.extend((folder, rules_changed) for folder in now.folders)
            if pending and time_slice.is_used_up():
                yield from time_slice.pause(changed)
                changed = False
        first_sweep = False
        gone = previous.keys() - states.keys()
        yield from time_slice.pause(changed or any(previous[path].names for path in gone))


def _read_folder(
    tree: Tree, path: str, time_slice: _TimeSlice
) -> Generator[bool, None, _FolderState | None]:
    """Return a folder's state, or None if it is not served. Yields False whenever it pauses."""
    folder = tree.find(path.split("/")[:-1])
    if not isinstance(folder, FolderNode):
        return None
    directory = folder.directory
    ancestors = [directory.path]
    if path:
        paths = (directory.path, *map(directory.path_of, filter(directory.has, gitignore.NAMES)))
    else:  # The mount may be a link that moves, and rules may appear above it.
        ancestors += dict(gitignore.repository_parents(directory.path))
        paths = (tree.path, *(os.path.join(a, n) for a in ancestors for n in gitignore.NAMES))
    paths += tuple(gitignore.excludes(ancestors[-1])[0])
    # The first step delays a client's first answer, so it leaves a large folder for later.
    if not time_slice.pauses and directory.has_more_than(_LARGE_FOLDER):
        yield from time_slice.pause(False)
    stamps = tuple(map(path_stamp, paths))
    names, folders = 0, []
    for node in tree.children(folder, "", WalkOptions(store_listings=False)):
        if time_slice.is_used_up():
            yield from time_slice.pause(False)
        if isinstance(node, FolderNode):
            folders.append(node.path)
        elif not isinstance(node, Hidden):
            names ^= hash(node.path)
    if path and not names and not directory.has_more_than(0):  # An empty folder is listed too.
        names = hash(path)
    return _FolderState(paths, stamps, names, tuple(folders))


def _modified(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0
