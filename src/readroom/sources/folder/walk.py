"""Look up one path in a mount, or walk the whole tree, applying the hiding policy.

Both go down from the root one name at a time, and both check each name with `Tree.step`, so
what is listed and what can be read cannot differ.
"""

import bisect
import contextlib
import errno
import functools
import os
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from readroom.core import limits, uris
from readroom.core.call import Call
from readroom.formats import mime
from readroom.sources.folder import credentials, listing_cache, own_folders
from readroom.sources.folder.directory import Directory, Kind, from_system, real_path
from readroom.sources.folder.listing_cache import Listing
from readroom.sources.folder.policy import Policy, Rules
from readroom.sources.folder.sqlite_magic import COMPANION_ENDINGS, head, is_companion

_BATCH_NAMES = 128
_ARCHIVES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
_TOO_DEEP = f"folders over {limits.FOLDER_DEPTH} deep"

# The errors that mean "nothing to serve here", as opposed to a failing system.
ABSENT = (FileNotFoundError, NotADirectoryError, PermissionError, UnicodeError)
# Every walk asks about the same folders again.
_cached_reason_hidden = functools.lru_cache(maxsize=4096)(Rules.reason_hidden)


class FolderNode(NamedTuple):
    """A folder that is served."""

    directory: Directory
    rules: Rules
    path: str = ""  # Its path as clients spell it: empty, or ending in a slash.
    via_link: bool = False
    hidden_ancestor: str = ""  # The outermost folder, here or above, that only an include opens.


class File(NamedTuple):
    directory: Directory
    name: str
    path: str
    rules: Rules | None = None  # Those of its folder. Always set for an archive.


class FileRun(NamedTuple):
    """Consecutive files of one folder, all of which are served."""

    directory: Directory
    names: list[str]
    folder_path: str

    def file(self, position: int) -> File:
        name = self.names[position]
        return File(self.directory, name, self.folder_path + name)


class Hidden(NamedTuple):
    """A file or folder that is not served, with the reason to show to the user."""

    path: str
    reason: str
    hidden_ancestor: str = ""  # The hidden folder above it that an include opened, if any.
    omitted: str = ""  # Its kind, as a plural, if no rule hides it and so clients may be told.


class WalkOptions(NamedTuple):
    """Hints that make a walk cheaper."""

    start: str = ""  # Skip the names directly in the first folder that do not begin with this.
    word: str = ""  # Paths that lack this case-folded text may be skipped.
    store_listings: bool = True


type Node = FolderNode | File | Hidden


class Tree:
    """The files and folders under one path that a policy allows."""

    def __init__(self, path: str, policy: Policy, is_polled: bool = False) -> None:
        """`is_polled` marks a tree that only detects changes and serves nothing.

        Such a tree skips the check for readroom's own folders under a symlink's other name.
        """
        self.path = path
        self._policy, self._is_polled = policy, is_polled

    def root(self) -> FolderNode:
        directory = Directory(real_path(self.path))
        return FolderNode(directory, self._policy.at_root(directory))

    def find(self, names: Sequence[str], *, links: bool = True) -> FolderNode | File | None:
        """Return the served file or folder at the path made of these names, or None."""
        node = self.locate(names, links=links)
        return None if isinstance(node, Hidden) else node

    def locate(self, names: Sequence[str], *, links: bool = True) -> Node | None:
        """Return the node at this path, or its hidden ancestor, or None if the path is missing."""
        node: Node | None = None
        try:
            node = self.root()
            for name in names:
                if not isinstance(node, FolderNode):
                    return node if isinstance(node, Hidden) else None
                stored = node.directory.stored_name(name)
                if stored is None:
                    return None
                kind = node.directory.kind(stored)
                if kind is Kind.LINK and not links:
                    return None
                node = self.step(node, stored, kind)
        except ABSENT as error:
            return None if node else _unreadable("", error, is_secret=False)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                return None
            raise
        return node

    def step(self, folder: FolderNode, name: str, kind: Kind) -> Node:
        """Apply the policy to one child of a folder, and return the child's node."""
        path = folder.path + name
        is_folder = kind is Kind.FOLDER
        marked = "marked hidden by the system" if folder.directory.is_marked_hidden(name) else ""
        if kind is Kind.LINK:
            return self._follow_link(folder, name, marked)
        if reason := self._reason_hidden(folder, name, is_folder, marked):
            return Hidden(path + "/" * is_folder, reason, folder.hidden_ancestor)
        if kind is Kind.FILE:
            is_key = not mime.by_name(name) and _is_key(folder.directory, name)
            if is_key and (reason := self._reason_hidden(folder, name, False, "a private key")):
                return Hidden(path, reason)
            if is_companion(folder.directory, name):
                return Hidden(path, "part of a SQLite database")
            return File(folder.directory, name, path, folder.rules)
        if kind is Kind.SPECIAL:
            return Hidden(path, "not a regular file")
        may_be_own = not self._is_polled or name in own_folders.NAMES  # Locating them is slow.
        if may_be_own and own_folders.includes(folder.directory, name):
            return Hidden(path + "/", "readroom's own files")
        if path.count("/") >= limits.FOLDER_DEPTH:
            omitted = "" if _only_included(folder, name) else _TOO_DEEP
            return Hidden(path + "/", f"over {limits.FOLDER_DEPTH} folders deep", omitted=omitted)
        try:
            directory = folder.directory.enter(name)
        except ABSENT as error:
            return _unreadable(path + "/", error, _only_included(folder, name))
        rules = folder.rules.enter(name, directory, marked)
        hidden_ancestor = folder.hidden_ancestor or (path if rules.reason else "")
        return FolderNode(directory, rules, path + "/", folder.via_link, hidden_ancestor)

    def children(self, folder: FolderNode, after: str, options: WalkOptions) -> Iterator[Node]:
        """Yield a folder's direct children in path order, resuming at the path `after`."""
        return _expand_runs(self.child_runs(folder, after, options))

    def child_runs(
        self, folder: FolderNode, after: str, options: WalkOptions
    ) -> Iterator[Node | FileRun]:
        """Yield a folder's children, grouping consecutive files that need no individual check."""
        directory = folder.directory
        try:
            listing = listing_cache.of(directory, resuming=bool(after), keep=options.store_listings)
        except ABSENT as error:
            yield _unreadable(folder.path, error, bool(folder.rules.reason))
            return
        kinds, unknown = _irregular_kinds(directory, listing), listing.of_unknown_type
        names = _candidate_names(listing, folder.path, options)
        if kinds:
            names = sorted([*names, *(n for n in kinds if uris.nfc(n).startswith(options.start))])
        for batch, suspects in _batches(folder, listing, names, after):
            run: list[str] = []
            for name in batch:
                if name in kinds:
                    kind = kinds[name]
                elif name[-1] == "/":
                    if options.word and _can_skip_folder(folder, name, options.word):
                        continue
                    kind = Kind.FOLDER
                elif name in suspects or (
                    name in unknown
                    and (
                        name.endswith(COMPANION_ENDINGS)
                        or holds_files(name)
                        or _is_key(directory, name)
                    )
                ):
                    kind = Kind.FILE
                else:
                    run.append(name)
                    continue
                if run:
                    yield FileRun(directory, run, folder.path)
                    run = []
                yield self.step(folder, name.removesuffix("/"), kind)
            if run:
                yield FileRun(directory, run, folder.path)

    def walk_runs(
        self, folder: FolderNode, call: Call, after: str, options: WalkOptions
    ) -> Iterator[FileRun | File | Hidden]:
        """Yield all nodes below a folder after the path `after`, grouping files as `FileRun`s."""
        stack, below = [self.child_runs(folder, after, options)], options._replace(start="")
        while stack:
            for node in stack[-1]:
                if isinstance(node, FolderNode):
                    call.check()
                    resumed = after if after.startswith(node.path) else ""
                    stack.append(self.child_runs(node, resumed, below))
                    break
                if isinstance(node, FileRun) or node.path > after or not node.path:
                    yield node
            else:
                stack.pop()

    def walk(self, folder: FolderNode, call: Call) -> Iterator[File | Hidden]:
        """Yield everything below a folder, one file at a time, without filling the cache."""
        return _expand_runs(self.walk_runs(folder, call, "", WalkOptions(store_listings=False)))

    def is_listed(self, folder: FolderNode, call: Call) -> bool:
        """Return False for a hidden folder in which no `--include` matches a file."""
        return not folder.rules.reason or any(isinstance(n, File) for n in self.walk(folder, call))

    def _reason_hidden(
        self, folder: FolderNode, name: str, is_folder: bool, found: str
    ) -> str | None:
        if folder.via_link and self._policy.excludes(folder.path + name, is_folder):
            return "--exclude"
        reason_hidden = _cached_reason_hidden if is_folder else Rules.reason_hidden
        return reason_hidden(folder.rules, name, is_folder, found)

    def _follow_link(self, folder: FolderNode, name: str, marked: str) -> Node:
        """Return a link's target if it is served and inside the mount, and otherwise `Hidden`."""
        path = folder.path + name
        real = os.path.realpath(folder.directory.path_of(name))
        if reason := self._reason_hidden(folder, name, os.path.isdir(real), marked):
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
        # Walks stay finite because a path may hold one folder link, and none to an ancestor.
        if folder.via_link or folder.rules.prefix.startswith(target.rules.prefix):
            return Hidden(path, "a link that loops, or lies behind another link")
        if folder.rules.enter(name, target.directory, marked).reason:
            return Hidden(path, "a folder link that only an --include would open")
        return target._replace(path=path + "/", via_link=True)


def holds_files(name: str) -> bool:
    """Return whether a file is named like an archive or a mail, whose members are served."""
    return name.lower().endswith(_ARCHIVES) or is_mail(name)


def is_mail(name: str) -> bool:
    return name.lower().endswith((".eml", ".msg"))


def _is_key(directory: Directory, name: str) -> bool:
    return credentials.is_private_key(head(directory, name, credentials.HEAD_BYTES))


def _only_included(parent: FolderNode, name: str) -> bool:
    """Return whether a subfolder is hidden, and is entered only for an `--include` glob."""
    return bool(parent.rules.apply(uris.nfc(name), True)[0])


def _unreadable(path: str, error: Exception, is_secret: bool) -> Hidden:
    is_told = isinstance(error, PermissionError) and not is_secret
    reason = f"cannot be opened: {getattr(error, 'strerror', '')}"
    return Hidden(path, reason, omitted="folders that cannot be opened" if is_told else "")


def _expand_runs[Other](nodes: Iterator[Other | FileRun]) -> Iterator[Other | File]:
    for node in nodes:
        if isinstance(node, FileRun):
            yield from map(node.file, range(len(node.names)))
        else:
            yield node


def _irregular_kinds(directory: Directory, listing: Listing) -> dict[str, Kind]:
    """Return the kind of each link or special file. A link to a folder gets a final slash."""
    kinds = {}
    for name in listing.irregular:
        with contextlib.suppress(*ABSENT):
            slash = "/" if os.path.isdir(directory.path_of(name)) else ""
            kinds[name + slash] = directory.kind(name)
    return kinds


def _batches(
    folder: FolderNode, listing: Listing, names: list[str], after: str
) -> Iterator[tuple[list[str], Container[str]]]:
    """Yield the names after the path `after` in batches, each with its files that may be hidden."""
    first, slash, _ = after.removeprefix(folder.path).partition("/")
    # A folder that holds `after` is entered again. A file that is `after` is not repeated.
    begin = (bisect.bisect_left if slash else bisect.bisect_right)(names, first + slash)
    for at in range(begin - begin % _BATCH_NAMES, len(names), _BATCH_NAMES):
        batch = names[at : at + _BATCH_NAMES]
        suspects: Container[str]
        if folder.via_link:
            suspects = batch
        elif names is listing.names:  # Batches are aligned, so that the listing can cache this.
            suspects = listing.maybe_hidden(folder.rules, at, batch)
        else:
            suspects = folder.rules.maybe_hidden(batch)
        yield batch[max(begin - at, 0) :], suspects


def _candidate_names(listing: Listing, folder_path: str, options: WalkOptions) -> list[str]:
    """Return the names that `WalkOptions` allow, as a cheap prefilter before the policy."""
    if options.start:
        return [name for name in listing.names if uris.nfc(name).startswith(options.start)]
    if not options.word or options.word in uris.fold(folder_path) or not folder_path.isprintable():
        return listing.names
    matching = listing.containing(options.word.rpartition("/")[2])
    parents = listing.may_hold_entries  # The word may be in the name of something inside these.
    return sorted({*matching, *parents}) if matching and parents else matching or parents


def _can_skip_folder(parent: FolderNode, name: str, word: str) -> bool:
    """Return whether a subfolder's cached listing shows that no path in it contains the word."""
    listing = listing_cache.cached(parent.directory, name[:-1])
    if listing is None or listing.irregular:
        return False
    return not _candidate_names(listing, parent.path + name, WalkOptions(word=word))
