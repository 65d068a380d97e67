"""Find one path in a mount, or walk many, under the policy.

Both go down from the root one name at a time, and both judge each name with `Tree.step`, so
what is listed and what can be read cannot differ.
"""

import bisect
import errno
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from readroom.core import limits, uris
from readroom.core.call import Call
from readroom.core.memo import Memo
from readroom.formats.files import settled_stamp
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

_BIG_FOLDER = 2000
# The sorted names of big folders, or else each page of a listing would read the whole folder.
_big_scans: Memo[tuple[list[str], list[str]]] = Memo(2_000_000)

# The errors that mean "nothing to serve here", as opposed to a failing system.
ABSENT = (FileNotFoundError, NotADirectoryError, PermissionError, UnicodeError)

_hides_folder = functools.lru_cache(maxsize=1024)(Rules.hides)


class Place(NamedTuple):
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


Node = Place | File | Hidden


class Tree:
    def __init__(self, path: str, policy: Policy) -> None:
        self.path = path
        self._policy = policy

    def root(self) -> Place:
        real = real_path(self.path)
        return Place(Directory(real), self._policy.at_root(real))

    def find(self, names: Sequence[str], *, links: bool = True) -> Place | File | None:
        try:
            node: Node | None = self.root()
            for name in names:
                if not isinstance(node, Place):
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

    def step(self, place: Place, name: str, kind: Kind) -> Node:
        shown = place.shown + name
        is_folder = kind is FOLDER
        if kind is LINK:
            return self._follow(place, name)
        if reason := self._hides(place, name, is_folder):
            return Hidden(shown + "/" * is_folder, reason, place.within)
        if kind is FILE:
            return File(place.directory, name, shown)
        if kind is SPECIAL:
            return Hidden(shown, "not a regular file")
        if shown.count("/") >= limits.FOLDER_DEPTH:
            return Hidden(shown + "/", f"over {limits.FOLDER_DEPTH} folders deep")
        try:
            directory = place.directory.enter(name)
        except ABSENT as error:
            return Hidden(shown + "/", f"cannot be opened: {getattr(error, 'strerror', '')}")
        rules = place.rules.enter(name, directory.path)
        within = place.within or (shown if rules.reason else "")
        return Place(directory, rules, shown + "/", place.linked, within)

    def children(
        self, place: Place, after: str = "", keep: Callable[[list[str]], list[str]] | None = None
    ) -> Iterator[Node]:
        """What is directly in a folder, in the order of its path, from the one holding `after`."""
        try:
            names, odd = self._scan(place.directory, resuming=bool(after))
        except ABSENT:
            return
        kinds: dict[str, Kind] = {}
        for name in odd:
            try:
                kind = place.directory.kind(name)
            except ABSENT:
                continue
            kinds[name + "/" * os.path.isdir(place.directory.path_of(name))] = kind
        if kinds:
            names = sorted([*names, *kinds])
        first, slash, _ = after.removeprefix(place.shown).partition("/")
        if keep:
            names = keep(names)
        for at in range(bisect.bisect_left(names, first + slash), len(names)):
            name = names[at]
            if name[-1] == "/":
                yield self.step(place, name[:-1], kinds.get(name, FOLDER))
            else:
                yield self.step(place, name, kinds.get(name, FILE) if kinds else FILE)

    def walk(
        self, place: Place, call: Call, after: str = "", *, start: str = "", word: str = ""
    ) -> Iterator[File | Hidden]:
        """Everything below a folder whose path comes after `after`.

        `start` is what the first name must begin with. `word` lets it skip paths without that.
        """
        stack = [self.children(place, after, narrowing(place, start, word))]
        while stack:
            for node in stack[-1]:
                if isinstance(node, Place):
                    call.check()
                    resume = after if after.startswith(node.shown) else ""
                    stack.append(self.children(node, resume, narrowing(node, "", word)))
                    break
                if node.shown > after:
                    yield node
            else:
                stack.pop()

    def is_shown(self, place: Place, call: Call) -> bool:
        """A folder that only an include opens stays unknown until it has something to serve."""
        return not place.rules.reason or any(isinstance(n, File) for n in self.walk(place, call))

    def _hides(self, place: Place, name: str, is_folder: bool) -> str | None:
        if place.linked and self._policy.excludes(place.shown + name, is_folder):
            return "--exclude"
        return (
            _hides_folder(place.rules, name, True) if is_folder else place.rules.hides(name, False)
        )

    def _follow(self, place: Place, name: str) -> Node:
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
        if place.rules.enter(name, real).reason:
            return Hidden(shown, "a folder link that only an --include would open")
        return target._replace(shown=shown + "/", linked=True)

    @staticmethod
    def _scan(directory: Directory, *, resuming: bool) -> tuple[list[str], list[str]]:
        # A fresh listing always reads the folder: some file systems do not stamp their folders.
        version = settled_stamp(directory.status())
        if resuming and (known := _big_scans.get(version)):
            return known
        names, odd = directory.scan()
        names.sort()
        if resuming and len(names) >= _BIG_FOLDER:
            _big_scans.put(version, (names, odd), len(names))
        return names, odd


def narrowing(place: Place, start: str, word: str) -> Callable[[list[str]], list[str]] | None:
    """A quick first cut of a folder's names, made before the costlier rules."""
    if start:
        return lambda names: [name for name in names if uris.nfc(name).startswith(start)]
    if not word or word in uris.fold(place.shown) or not place.shown.isprintable():
        return None
    ending = word.rpartition("/")[2]

    def keep(names: list[str]) -> list[str]:
        together = "/".join(names)
        if not together.isprintable():  # Names in another encoding are matched once decoded.
            return names
        if ending not in uris.fold(together):
            return [name for name in names if name[-1] == "/"]
        return [name for name in names if name[-1] == "/" or ending in uris.fold(name)]

    return keep
