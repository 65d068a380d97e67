"""Find one path in a mount, or walk many, under the policy.

Both go down from the root one name at a time, and both judge each name with `Tree.step`, so
what is listed and what can be read cannot differ.
"""

import bisect
import errno
import functools
import os
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from readroom.core import limits, uris
from readroom.core.call import Call
from readroom.sources.folder import listing_cache, sqlite_magic
from readroom.sources.folder.directory import (
    FILE,
    FOLDER,
    LINK,
    SPECIAL,
    Directory,
    Kind,
    from_system,
    real_path,
)
from readroom.sources.folder.policy import Policy, Rules

_BATCH = 128
_COMPANIONS = sqlite_magic.COMPANION_ENDINGS

# The errors that mean "nothing to serve here", as opposed to a failing system.
ABSENT = (FileNotFoundError, NotADirectoryError, PermissionError, UnicodeError)

_hides_folder = functools.lru_cache(maxsize=4096)(Rules.hides)


class FolderNode(NamedTuple):
    """A folder that is served."""

    directory: Directory
    rules: Rules
    path: str = ""  # Its path as clients spell it: empty, or ending in a slash.
    linked: bool = False  # Reached through a link.
    within: str = ""  # The outermost folder, here or above, that only an include opens.


class File(NamedTuple):
    directory: Directory
    name: str
    path: str


class FileRun(NamedTuple):
    """Consecutive files of one folder, all of which are served."""

    directory: Directory
    names: list[str]
    folder_path: str

    def file(self, position: int) -> File:
        name = self.names[position]
        return File(self.directory, name, self.folder_path + name)


class Hidden(NamedTuple):
    path: str
    reason: str
    within: str = ""  # The hidden folder that it is in, if an include led the walk into one.


class WalkOptions(NamedTuple):
    """What a walk may skip."""

    start: str = ""  # Names at the top that do not begin with this.
    word: str = ""  # Paths that do not hold this folded text.
    keeps_scans: bool = True


_ALL = WalkOptions()
type Node = FolderNode | File | Hidden


class Tree:
    def __init__(self, path: str, policy: Policy) -> None:
        self.path = path
        self._policy = policy

    def root(self) -> FolderNode:
        directory = Directory(real_path(self.path))
        return FolderNode(directory, self._policy.at_root(directory))

    def find(self, names: Sequence[str], *, links: bool = True) -> FolderNode | File | None:
        try:
            node: Node | None = self.root()
            for name in names:
                if not isinstance(node, FolderNode):
                    return None
                stored = node.directory.stored_name(name)
                if stored is None or ((kind := node.directory.kind(stored)) is LINK and not links):
                    return None
                node = self.step(node, stored, kind)
        except OSError as error:
            if isinstance(error, ABSENT) or error.errno == errno.ENAMETOOLONG:
                return None
            raise
        except UnicodeError:
            return None
        return None if isinstance(node, Hidden) else node

    def step(self, folder: FolderNode, name: str, kind: Kind) -> Node:
        path = folder.path + name
        is_folder = kind is FOLDER
        if kind is LINK:
            return self._follow(folder, name)
        if reason := self._hides(folder, name, is_folder):
            return Hidden(path + "/" * is_folder, reason, folder.within)
        if kind is FILE:
            if sqlite_magic.is_companion(folder.directory, name):
                return Hidden(path, "part of a SQLite database")
            return File(folder.directory, name, path)
        if kind is SPECIAL:
            return Hidden(path, "not a regular file")
        if path.count("/") >= limits.FOLDER_DEPTH:
            return Hidden(path + "/", f"over {limits.FOLDER_DEPTH} folders deep")
        try:
            directory = folder.directory.enter(name)
        except ABSENT as error:
            return Hidden(path + "/", f"cannot be opened: {getattr(error, 'strerror', '')}")
        rules = folder.rules.enter(name, directory)
        within = folder.within or (path if rules.reason else "")
        return FolderNode(directory, rules, path + "/", folder.linked, within)

    def children(
        self, folder: FolderNode, after: str = "", only: WalkOptions = _ALL
    ) -> Iterator[Node]:
        """What is directly in a folder, in the order of its path, from the one holding `after`."""
        return _without_runs(self._child_runs(folder, after, only))

    def _child_runs(
        self, folder: FolderNode, after: str, only: WalkOptions
    ) -> Iterator[Node | FileRun]:
        directory, path = folder.directory, folder.path
        try:
            scan = listing_cache.of(directory, resuming=bool(after), keep=only.keeps_scans)
        except ABSENT:
            return
        kinds: dict[str, Kind] = {}
        for name in scan.odd:
            try:
                kinds[name + "/" * os.path.isdir(directory.path_of(name))] = directory.kind(name)
            except ABSENT:
                continue
        below, names = only._replace(start="") if only.start else only, _narrowed(scan, path, only)
        if kinds:
            names = sorted([*names, *(n for n in kinds if uris.nfc(n).startswith(only.start))])
        first, slash, _ = after.removeprefix(path).partition("/")
        # A folder that holds `after` is entered again. A file that is `after` is not repeated.
        begin = (bisect.bisect_left if slash else bisect.bisect_right)(names, first + slash)
        for at in range(begin - begin % _BATCH, len(names), _BATCH):
            batch = names[at : at + _BATCH]
            doubtful: Container[str] = batch
            if names is scan.names and not folder.linked:
                doubtful = scan.doubtful(folder.rules, at, batch)
            elif not folder.linked:
                doubtful = folder.rules.doubtful(batch)
            batch = batch[begin - at :] if at < begin else batch
            run: list[str] = []
            for name in batch:
                is_folder = name[-1] == "/"
                if not (
                    is_folder or name in doubtful or name in kinds or name.endswith(_COMPANIONS)
                ):
                    run.append(name)
                elif not is_folder or name in kinds or not _is_barren(folder, name, below):
                    if run:
                        yield FileRun(directory, run, path)
                        run = []
                    kind = kinds.get(name, FOLDER if is_folder else FILE)
                    yield self.step(folder, name.removesuffix("/"), kind)
            if run:
                yield FileRun(directory, run, path)

    def walk_runs(
        self, folder: FolderNode, call: Call, after: str = "", only: WalkOptions = _ALL
    ) -> Iterator[FileRun | File | Hidden]:
        """Yield everything below a folder whose path comes after `after`, with files in runs."""
        stack, below = [self._child_runs(folder, after, only)], only._replace(start="")
        while stack:
            for node in stack[-1]:
                if isinstance(node, FolderNode):
                    call.check()
                    resumed = after if after.startswith(node.path) else ""
                    stack.append(self._child_runs(node, resumed, below))
                    break
                if isinstance(node, FileRun) or node.path > after:
                    yield node
            else:
                stack.pop()

    def walk(
        self, folder: FolderNode, call: Call, after: str = "", only: WalkOptions = _ALL
    ) -> Iterator[File | Hidden]:
        """Yield everything below a folder whose path comes after `after`, one file at a time."""
        return _without_runs(self.walk_runs(folder, call, after, only))

    def is_listed(self, folder: FolderNode, call: Call) -> bool:
        """A folder that only an include opens stays unknown until it has something to serve."""
        return not folder.rules.reason or any(isinstance(n, File) for n in self.walk(folder, call))

    def _hides(self, folder: FolderNode, name: str, is_folder: bool) -> str | None:
        if folder.linked and self._policy.excludes(folder.path + name, is_folder):
            return "--exclude"
        return (
            _hides_folder(folder.rules, name, True)
            if is_folder
            else folder.rules.hides(name, False)
        )

    def _follow(self, folder: FolderNode, name: str) -> Node:
        path = folder.path + name
        real = os.path.realpath(folder.directory.path_of(name))
        if reason := self._hides(folder, name, os.path.isdir(real)):
            return Hidden(path, reason)
        inside = os.path.join(os.path.realpath(self.path), "")
        if not (real + os.sep).startswith(inside):
            return Hidden(path, "a link that leaves the mount")
        below = from_system(real[len(inside) :])
        target = self.find(below.split(os.sep) if below else [], links=False)
        if target is None:
            return Hidden(path, "a link to something hidden or missing")
        if isinstance(target, File):
            return target._replace(path=path)
        # One folder link to a path, and none to a parent, keeps every walk finite.
        if folder.linked or folder.rules.prefix.startswith(target.rules.prefix):
            return Hidden(path, "a link that loops, or lies behind another link")
        if folder.rules.enter(name, target.directory).reason:
            return Hidden(path, "a folder link that only an --include would open")
        return target._replace(path=path + "/", linked=True)


def _without_runs[Other](nodes: Iterator[Other | FileRun]) -> Iterator[Other | File]:
    for node in nodes:
        if isinstance(node, FileRun):
            yield from map(node.file, range(len(node.names)))
        else:
            yield node


def _narrowed(scan: listing_cache.Scan, folder: str, only: WalkOptions) -> list[str]:
    """A quick first cut of a folder's names, made before the costlier rules."""
    if only.start:
        return [name for name in scan.names if uris.nfc(name).startswith(only.start)]
    if not only.word or only.word in uris.fold(folder) or not folder.isprintable():
        return scan.names
    holding = scan.holding(only.word.rpartition("/")[2])
    others = scan.may_hold_entries  # The word may be in the name of something inside these.
    return sorted({*holding, *others}) if holding and others else holding or others


def _is_barren(folder: FolderNode, name: str, only: WalkOptions) -> bool:
    """Whether a walk for a word would find nothing in this folder, known without entering it."""
    scan = listing_cache.remembered(folder.directory, name[:-1]) if only.word else None
    return scan is not None and not scan.odd and not _narrowed(scan, folder.path + name, only)
