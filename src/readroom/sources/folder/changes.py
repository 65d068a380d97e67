"""Notice when the set of served files changes, by looking at folders' stamps.

Looking, unlike the system's file events, works on network drives and in containers, cannot run out
of watches, and never enters a hidden folder. Only a folder whose stamp moved is read again.
"""

import os
import time
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from readroom.formats.files import settled_stamp
from readroom.sources.folder import ignores
from readroom.sources.folder.tree import Hidden, Place, Tree

_STEP_SECONDS = 0.003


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
    began, first_sweep = time.time(), True
    while True:
        changed, pause_at = False, time.perf_counter() + _STEP_SECONDS
        earlier, seen = seen, {}
        pending = [("", False)]
        while pending:
            shown, rules_moved = pending.pop()
            before = now = earlier.get(shown)
            stamps = tuple(map(_stamp, before.paths)) if before else ()
            if not before or rules_moved or None in stamps or stamps != before.stamps:
                now = _look(tree, shown)
                rules_moved |= bool(before and now and before.rules != now.rules)
            if before or not first_sweep:
                changed |= (before.names if before else 0) != (now.names if now else 0)
            elif shown:  # A large tree may change before the first sweep has reached all of it.
                changed |= not now or max(map(_modified, now.paths)) > began
            if now:
                seen[shown] = now
                pending.extend((folder, rules_moved) for folder in now.folders)
            if pending and time.perf_counter() > pause_at:
                yield changed
                changed, pause_at = False, time.perf_counter() + _STEP_SECONDS
        first_sweep = False
        yield changed or any(earlier[gone].names for gone in earlier.keys() - seen.keys())


def _look(tree: Tree, shown: str) -> _Seen | None:
    place = tree.find(shown.split("/")[:-1])
    if not isinstance(place, Place):
        return None
    directory = place.directory
    if shown:
        paths = (directory.path, *map(directory.path_of, filter(directory.has, ignores.NAMES)))
    else:  # The mount may be a link that moves, and rules may appear above it.
        ruling = [directory.path, *(path for path, _ in ignores.parents(directory.path))]
        paths = (tree.path, *(os.path.join(f, name) for f in ruling for name in ignores.NAMES))
    stamps = tuple(map(_stamp, paths))
    names, folders = 0, []
    for node in tree.children(place):
        if isinstance(node, Place):
            folders.append(node.shown)
        elif not isinstance(node, Hidden):
            names ^= hash(node.shown)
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
