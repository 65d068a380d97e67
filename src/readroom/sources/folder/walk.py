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
from readroom.core.filter import Sift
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
    shown: str = ""  # Its path as clients spell it: empty, or ending in a slash.
    linked: bool = False  # Reached through a link.
    within: str = ""  # The outermost folder, here or above, that only an include opens.


class File(NamedTuple):
    directory: Directory
    name: str
    shown: str


class Hidden(NamedTuple):
    shown: str
    reason: str
    within: str = ""  # The hidden folder that it is in, if an include led the walk into one.


class WalkOptions(NamedTuple):
    """What a walk may skip."""

    start: str = ""  # Names at the top that do not begin with this.
    word: str = ""  # Paths that do not hold this folded text.
    sieve: Sift | None = None  # Files whose content this turns down.
    keeps_scans: bool = True
    enters_files: bool = False  # The word may also be in the name of a database's table.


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

    def step(self, place: FolderNode, name: str, kind: Kind) -> Node:
        shown = place.shown + name
        is_folder = kind is FOLDER
        if kind is LINK:
            return self._follow(place, name)
        if reason := self._hides(place, name, is_folder):
            return Hidden(shown + "/" * is_folder, reason, place.within)
        if kind is FILE:
            if sqlite_magic.is_companion(place.directory, name):
                return Hidden(shown, "part of a SQLite database")
            return File(place.directory, name, shown)
        if kind is SPECIAL:
            return Hidden(shown, "not a regular file")
        if shown.count("/") >= limits.FOLDER_DEPTH:
            return Hidden(shown + "/", f"over {limits.FOLDER_DEPTH} folders deep")
        try:
            directory = place.directory.enter(name)
        except ABSENT as error:
            return Hidden(shown + "/", f"cannot be opened: {getattr(error, 'strerror', '')}")
        rules = place.rules.enter(name, directory)
        within = place.within or (shown if rules.reason else "")
        return FolderNode(directory, rules, shown + "/", place.linked, within)

    def children(
        self, place: FolderNode, after: str = "", only: WalkOptions = _ALL
    ) -> Iterator[Node]:
        """What is directly in a folder, in the order of its path, from the one holding `after`."""
        directory, shown = place.directory, place.shown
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
        below, names = only._replace(start="") if only.start else only, _narrowed(scan, shown, only)
        if kinds:
            names = sorted([*names, *(n for n in kinds if uris.nfc(n).startswith(only.start))])
        first, slash, _ = after.removeprefix(shown).partition("/")
        begin = bisect.bisect_left(names, first + slash)
        for at in range(begin - begin % _BATCH, len(names), _BATCH):
            batch = names[at : at + _BATCH]
            doubtful: Container[str] = batch
            if names is scan.names and not place.linked:
                doubtful = scan.doubtful(place.rules, at, batch)
            elif not place.linked:
                doubtful = place.rules.doubtful(batch)
            batch = batch[begin - at :] if at < begin else batch
            if only.sieve:
                plain = [n for n in batch if n[-1] != "/" and n not in doubtful and n not in kinds]
                refused = directory.sift(plain, only.sieve)
                batch = [name for name in batch if name not in refused]
            for name in batch:
                if name[-1] == "/":
                    if name in kinds or not _is_barren(place, name, below):
                        yield self.step(place, name[:-1], kinds.get(name, FOLDER))
                elif name in doubtful or name in kinds or name.endswith(_COMPANIONS):
                    yield self.step(place, name, kinds.get(name, FILE))
                else:
                    yield File(directory, name, shown + name)

    def walk(
        self, place: FolderNode, call: Call, after: str = "", only: WalkOptions = _ALL
    ) -> Iterator[File | Hidden]:
        """Everything below a folder whose path comes after `after`."""
        stack, below = [self.children(place, after, only)], only._replace(start="")
        while stack:
            for node in stack[-1]:
                if isinstance(node, FolderNode):
                    call.check()
                    stack.append(
                        self.children(node, after if after.startswith(node.shown) else "", below)
                    )
                    break
                if node.shown > after:
                    yield node
            else:
                stack.pop()

    def is_shown(self, place: FolderNode, call: Call) -> bool:
        """A folder that only an include opens stays unknown until it has something to serve."""
        return not place.rules.reason or any(isinstance(n, File) for n in self.walk(place, call))

    def _hides(self, place: FolderNode, name: str, is_folder: bool) -> str | None:
        if place.linked and self._policy.excludes(place.shown + name, is_folder):
            return "--exclude"
        return (
            _hides_folder(place.rules, name, True) if is_folder else place.rules.hides(name, False)
        )

    def _follow(self, place: FolderNode, name: str) -> Node:
        shown = place.shown + name
        real = os.path.realpath(place.directory.path_of(name))
        if reason := self._hides(place, name, os.path.isdir(real)):
            return Hidden(shown, reason)
        inside = os.path.join(os.path.realpath(self.path), "")
        if not (real + os.sep).startswith(inside):
            return Hidden(shown, "a link that leaves the mount")
        below = from_system(real[len(inside) :])
        target = self.find(below.split(os.sep) if below else [], links=False)
        if target is None:
            return Hidden(shown, "a link to something hidden or missing")
        if isinstance(target, File):
            return target._replace(shown=shown)
        # One folder link to a path, and none to a parent, keeps every walk finite.
        if place.linked or place.rules.prefix.startswith(target.rules.prefix):
            return Hidden(shown, "a link that loops, or lies behind another link")
        if place.rules.enter(name, target.directory).reason:
            return Hidden(shown, "a folder link that only an --include would open")
        return target._replace(shown=shown + "/", linked=True)


def _narrowed(scan: listing_cache.Scan, folder: str, only: WalkOptions) -> list[str]:
    """A quick first cut of a folder's names, made before the costlier rules."""
    if only.start:
        return [name for name in scan.names if uris.nfc(name).startswith(only.start)]
    if not only.word or only.word in uris.fold(folder) or not folder.isprintable():
        return scan.names
    holding = scan.holding(only.word.rpartition("/")[2])
    others = scan.may_hold_entries if only.enters_files else scan.folders
    return sorted({*holding, *others}) if holding and others else holding or others


def _is_barren(place: FolderNode, name: str, only: WalkOptions) -> bool:
    """Whether a walk for a word would find nothing in this folder, known without entering it."""
    scan = listing_cache.remembered(place.directory, name[:-1]) if only.word else None
    return scan is not None and not scan.odd and not _narrowed(scan, place.shown + name, only)
