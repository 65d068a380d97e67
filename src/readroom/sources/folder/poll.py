"""Notice when the set of served files changes, by looking at folders' stamps.

Looking, unlike the system's file events, works on network drives and in containers, cannot run out
of watches, and never enters a hidden folder. Only a folder whose stamp moved is read again.
"""

import os
import time
from collections.abc import Generator, Hashable, Iterator
from typing import NamedTuple

from readroom.core.files import settled_stamp
from readroom.sources.folder import gitignore
from readroom.sources.folder.walk import FolderNode, Hidden, Tree, WalkOptions

_STEP_SECONDS = 0.003
_QUICK_FOLDER = 1000


class _Pace:
    def __init__(self) -> None:
        self.rests = 0
        self._until = time.thread_time() + _STEP_SECONDS

    def is_due(self) -> bool:
        return time.thread_time() > self._until

    def rest(self, changed: bool) -> Iterator[bool]:
        self.rests += 1
        yield changed
        self._until = time.thread_time() + _STEP_SECONDS


class _Seen(NamedTuple):
    paths: tuple[str, ...]  # The folder and its ignore files.
    stamps: tuple[Hashable, ...]
    names: int  # A hash of what it serves.
    folders: tuple[str, ...]

    @property
    def rules(self) -> Hashable:
        return self.paths[1:], self.stamps[1:]


def list_changes(tree: Tree) -> Iterator[bool]:
    seen: dict[str, _Seen] = {}
    began, first_sweep, pace = time.time(), True, _Pace()
    while True:
        changed = False
        earlier, seen = seen, {}
        pending = [("", False)]
        while pending:
            path, rules_moved = pending.pop()
            before = now = earlier.get(path)
            stamps = tuple(map(_stamp, before.paths)) if before else ()
            if not before or rules_moved or None in stamps or stamps != before.stamps:
                now = yield from _look(tree, path, pace)
                rules_moved |= bool(before and now and before.rules != now.rules)
            if before or not first_sweep:
                changed |= (before.names if before else 0) != (now.names if now else 0)
            elif (
                pace.rests
            ):  # A large tree may change before the first sweep has reached all of it.
                changed |= not now or max(map(_modified, now.paths)) > began
            if now:
                seen[path] = now
                pending.extend((folder, rules_moved) for folder in now.folders)
            if pending and pace.is_due():
                yield from pace.rest(changed)
                changed = False
        first_sweep = False
        gone = earlier.keys() - seen.keys()
        yield from pace.rest(changed or any(earlier[path].names for shown in gone))


def _look(tree: Tree, path: str, pace: _Pace) -> Generator[bool, None, _Seen | None]:
    folder = tree.find(path.split("/")[:-1])
    if not isinstance(folder, FolderNode):
        return None
    directory = folder.directory
    if path:
        paths = (directory.path, *map(directory.path_of, filter(directory.has, gitignore.NAMES)))
    else:  # The mount may be a link that moves, and rules may appear above it.
        ruling = [directory.path, *(path for path, _ in gitignore.parents(directory.path))]
        paths = (tree.path, *(os.path.join(f, name) for f in ruling for name in gitignore.NAMES))
    # The first step is on the way to a client's first answer.
    if not pace.rests and directory.holds_over(_QUICK_FOLDER):
        yield from pace.rest(False)
    stamps = tuple(map(_stamp, paths))
    names, folders = 0, []
    for node in tree.children(folder, "", WalkOptions(keeps_scans=False)):
        if pace.is_due():
            yield from pace.rest(False)
        if isinstance(node, FolderNode):
            folders.append(node.path)
        elif not isinstance(node, Hidden):
            names ^= hash(node.path)
    return _Seen(paths, stamps, names, tuple(folders))


def _stamp(path: str) -> Hashable:
    """None for something too new to trust."""
    try:
        return settled_stamp(os.stat(path))
    except OSError:
        return "absent"


def _modified(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0
