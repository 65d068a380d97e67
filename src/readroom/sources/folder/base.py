"""From a URI to what a mount holds there: a file, a folder, a database or a table."""

import errno
import os
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import NotFound, Unreadable
from readroom.core.files import FileBody, stamp, unreadable
from readroom.core.filter import Filter
from readroom.core.source import Body, Entry, IsFolder
from readroom.sources.folder import sqlite_magic
from readroom.sources.folder.directory import to_system
from readroom.sources.folder.entries import display
from readroom.sources.folder.glances import Glances
from readroom.sources.folder.walk import File, FolderNode
from readroom.sources.mount import Mount

if TYPE_CHECKING:
    from readroom.sources.folder.sqlite_files import DatabaseFile


class FileSource(Mount):
    """What a folder and a single file have in common."""

    finds_files = False  # The user did not name each one.

    def __init__(self, path: str, name: str, encoding: str | None, rows: Sequence[str]) -> None:
        super().__init__(name)
        self.path, self.encoding, self._rows = path, encoding, rows
        self._listed_tables: dict[str, list[str]] = {}  # By database.
        self._glances = Glances()

    @abstractmethod
    def find(self, names: list[str]) -> FolderNode | File | None: ...

    def is_shown(self, place: FolderNode, call: Call) -> bool:
        return True

    def open(self, uri: str, call: Call) -> Body:
        try:
            node = self._locate(uri)
            if isinstance(node, File):
                return self.content(node, call)
            if not node and (found := self._locate_table(uri)):
                return found[0].open(found[1], call)
            if node and self.is_shown(node, call):
                raise IsFolder(self.root_uri + uris.escape(node.shown))
            if not node and self._below(uri) == "" and os.path.exists(self.path):
                raise IsFolder(self.root_uri)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENXIO):  # Swapped for a link or a socket.
                raise unreadable(error) from None
        raise NotFound

    def body(self, file: File) -> FileBody:
        return FileBody(file.directory.open(file.name), file.shown, self.encoding)

    def release(self, uri: str) -> None:
        self._glances.forget(uri)

    def version(self, uri: str) -> Hashable:
        if same := self._glances.unchanged(uri):
            return same
        self._glances.forget(uri)
        try:
            node = self._locate(uri)
            if isinstance(node, File):
                if database := self._database(node):
                    return database.version("")
                status = node.directory.status(node.name)
                self._glances.remember(uri, os.path.join(self.path, to_system(node.shown)), status)
                return stamp(status)
            if not node and (found := self._locate_table(uri)):
                return found[0].version(found[1])
            if not node or not self.is_shown(node, Call()):
                return None
            listed = self.entries(Filter(uri.rstrip("/") + "/", shallow=True), "", Call())
            return hash(tuple(entry.key for entry in listed))
        except (OSError, NotFound):
            return None

    def content(self, file: File, call: Call) -> Body:
        body = self.body(file)
        try:  # The descriptor that is judged is the one that is served.
            head = body.read(0, len(sqlite_magic.DATABASE))
            if self.finds_files and sqlite_magic.is_compressed_database(body, head):
                raise Unreadable("it is a compressed SQLite file. Unpack it to serve its schema.")
        except BaseException:
            body.close()
            raise
        if not head.startswith((sqlite_magic.DATABASE, *sqlite_magic.JOURNALS)):
            return body
        body.close()
        if database := self._database(file):
            return database.open("", call)
        raise Unreadable("it is a SQLite journal, which is never served. Read its database.")

    def _database(self, file: FolderNode | File | None) -> "DatabaseFile | None":
        if not isinstance(file, File):
            return None
        if not (head := sqlite_magic.head(file.directory, file.name)).startswith(
            sqlite_magic.DATABASE
        ):
            return None
        from readroom.sources.folder.sqlite_files import DatabaseFile

        uri, name = self.uri_of(file.shown), display(file.shown)
        try:
            return DatabaseFile(file, head, uri, name, self._rows)
        except OSError:  # It has just gone.
            return None

    def _locate_table(self, uri: str) -> "tuple[DatabaseFile, str] | None":
        above, _, table = uri.rpartition("/")
        database = self._database(self._locate(above))
        return (database, table) if database else None

    def _tables(self, database: "DatabaseFile", after: str, call: Call) -> Iterator[Entry]:
        names = database.names(call)
        self._listed_tables.setdefault(database.entry.key, names)
        return database.tables(names, after)

    def _tables_changed(self) -> bool:
        """Looks at one of the databases that were listed, each in its turn."""
        for path in list(self._listed_tables)[:1]:
            before = self._listed_tables.pop(path)
            if database := self._database(self.find(path.split("/"))):
                self._listed_tables[path] = now = database.names(Call())
                return now != before
        return False

    def _locate(self, uri: str) -> FolderNode | File | None:
        path = (self._below(uri) or "").removesuffix("/")
        for spelling in spellings(path):
            if node := self.find(spelling.split("/") if spelling else []):
                return node
        return None


def spellings(path: str) -> tuple[str, ...]:
    """The exact reading of a URI's path, then the path as it stands, in case it came raw."""
    return (uris.unescape(path), path) if "%" in path else (path,)
