"""A folder, or one file, served as `room://NAME/path`."""

import itertools
import os
import stat
from collections.abc import Iterator, Mapping, Sequence

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import SetupError
from readroom.core.filter import Filter
from readroom.core.source import Entry, Template
from readroom.formats import encodings, mime
from readroom.sources.folder import poll
from readroom.sources.folder.base import FileSource, spellings
from readroom.sources.folder.directory import Directory, from_system
from readroom.sources.folder.entries import FileEntry, FolderEntry, display
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.walk import ABSENT, File, FolderNode, Hidden, Tree, WalkOptions
from readroom.sources.mount import TABLE_MARK


def mount(
    path: str,
    name: str | None = None,
    policy: Policy | None = None,
    encoding: str | None = None,
    rows: Sequence[str] = (),
) -> FileSource:
    """The source for a path that the user named."""
    full = os.path.abspath(os.path.expanduser(path))
    try:
        mode = os.stat(full).st_mode if path else 0
    except OSError as error:
        raise SetupError(
            f"Cannot serve {path}: {error.strerror}. Check the path; it resolves to {full}."
        ) from None
    if not stat.S_ISDIR(mode) and not stat.S_ISREG(mode):
        raise SetupError(f"Cannot serve {path!r}: it is not a folder or a regular file.")
    if not os.access(full, os.R_OK):
        raise SetupError(f"Cannot serve {path}: permission denied. Run as a user who can read it.")
    if encoding:
        encodings.named(encoding)
    own = display(from_system(os.path.basename(full)))
    if stat.S_ISDIR(mode):
        return Folder(full, name or own or "root", policy or Policy(), encoding, rows)
    return SingleFile(full, name or os.path.splitext(own)[0], encoding)


class Folder(FileSource):
    finds_files = True

    def __init__(
        self, path: str, name: str, policy: Policy, encoding: str | None, rows: Sequence[str]
    ) -> None:
        super().__init__(path, name, encoding, rows)
        self._tree = Tree(path, policy)

    def empty_note(self) -> str:
        # The same words whether or not something is hidden, so that they give nothing away.
        return (
            f"{self.summary()} serves no files. If the folder has some, they are hidden or "
            "ignored, and the user can serve them with --include."
        )

    def find(self, names: list[str]) -> FolderNode | File | None:
        return self._tree.find(names)

    def is_shown(self, place: FolderNode, call: Call) -> bool:
        return self._tree.is_shown(place, call)

    def entries(self, scope: Filter, after: str, call: Call) -> Iterator[Entry]:
        path = self._narrow(scope.prefix)
        if path is None:
            return
        for spelling in spellings(path):
            *parents, start = spelling.split("/")
            if isinstance(place := self.find(parents), FolderNode):
                break
            if database := self._database(place):
                yield from (
                    t for t in self._tables(database, after, call) if scope.admits_uri(t.uri)
                )
                return
        else:
            return
        resumed = after if after.startswith(place.shown) else ""
        after = resumed.partition(TABLE_MARK)[0]
        # With a chosen encoding, bytes that look like UTF-8 may not be.
        only = WalkOptions(uris.nfc(start), scope.word, None if self.encoding else scope.sieve)
        if scope.hint and not scope.word and scope.hint not in uris.fold(self.name):
            only = only._replace(word=scope.hint, enters_files=True)
        if not scope.shallow:
            if after and (database := self._database(self.find(after.split("/")))):
                yield from self._tables(database, resumed, call)
            for found in self._tree.walk(place, call, after, only):
                if not isinstance(found, File):
                    continue
                entry = FileEntry(self, found)
                if entry.named_type or not (database := self._database(found)):
                    yield entry
                else:
                    yield database.entry
                    yield from self._tables(database, "", call)
            return
        for node in self._tree.children(place, after, only):
            if node.shown > after and not isinstance(node, Hidden):
                if isinstance(node, File):
                    database = None if mime.by_name(node.shown) else self._database(node)
                    yield database.entry if database else FileEntry(self, node)
                elif self.is_shown(node, call):
                    yield FolderEntry(self, node.shown)

    def survey(self, call: Call) -> Iterator[File | Hidden]:
        """Everything, hidden or not. For the user's eyes, never a client's."""
        try:
            return self._tree.walk(self._tree.root(), call, "", WalkOptions(keeps_scans=False))
        except ABSENT:
            return iter(())

    def templates(self, call: Call) -> list[Template]:
        about = "A file or folder by its path. Add ?line=N&lines=M for a part of a text."
        row = {"uriTemplate": self.root_uri + "{+path}", "name": self.name, "description": about}
        return [Template(row)]

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        if variable != "path":
            return
        folder, slash, start = uris.unescape(typed).rpartition("/")
        scope = Filter(self.root_uri + uris.escape(folder + slash), shallow=True)
        for entry in self.entries(scope, "", call):
            if uris.fold(entry.key.rstrip("/").rpartition("/")[2]).startswith(uris.fold(start)):
                # {+path} leaves %, ? and # as they are, so only those need escaping here.
                tricky = not entry.key.isprintable() or set(entry.key) & set("%?#")
                yield uris.readable(uris.escape(entry.key)) if tricky else entry.key

    def list_changes(self) -> Iterator[bool]:
        return (self._tables_changed() or files for files in poll.list_changes(self._tree))


class SingleFile(FileSource):
    """No rule hides a file that the user named, or the rows in it."""

    def __init__(self, path: str, name: str, encoding: str | None) -> None:
        super().__init__(path, name, encoding, ["*"])
        self._shown = from_system(os.path.basename(path))

    def summary(self) -> str:
        return uris.readable(self.root_uri + uris.escape(self._shown))

    def find(self, names: list[str]) -> File | None:
        if list(map(uris.nfc, names)) != [uris.nfc(self._shown)] or not os.path.isfile(self.path):
            return None
        folder, name = os.path.split(os.path.realpath(self.path))
        return File(Directory(folder), from_system(name), self._shown)

    def entries(self, scope: Filter, after: str, call: Call) -> Iterator[Entry]:
        path = self._narrow(scope.prefix)
        if path is None or not (file := self.find([self._shown])):
            return
        database = self._database(file)
        if not after and uris.nfc(self._shown).startswith(uris.nfc(uris.unescape(path))):
            yield database.entry if database else FileEntry(self, file)
        if database:
            tables = self._tables(database, after, call)
            yield from (table for table in tables if scope.admits_uri(table.uri))

    def list_changes(self) -> Iterator[bool]:
        there = os.path.isfile(self.path)
        states = (os.path.isfile(self.path) for _ in itertools.count())
        pairs = itertools.pairwise(itertools.chain([there], states))
        return (self._tables_changed() or a != b for a, b in pairs)
