"""A folder, or one file, served as `room://NAME/path`."""

import errno
import functools
import itertools
import os
import stat
import time
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import NotFound, SetupError, Unreadable
from readroom.core.scope import Scope
from readroom.core.source import Body, Entry, IsFolder, Json, Template
from readroom.formats import encodings, mime
from readroom.formats.derived import recognition
from readroom.formats.files import FileBody, stamp, unreadable
from readroom.sources.folder import changes, signatures
from readroom.sources.folder.directory import Directory, from_system, to_system
from readroom.sources.folder.glances import Glances
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.tree import ABSENT, File, Hidden, Narrowing, Place, Tree
from readroom.sources.named import TABLE_MARK, Named

if TYPE_CHECKING:
    from readroom.sources.folder.databases import DatabaseFile


def mount(
    path: str,
    name: str | None = None,
    policy: Policy | None = None,
    encoding: str | None = None,
    rows: Sequence[str] = (),
) -> "Mount":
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
    own = _display(from_system(os.path.basename(full)))
    if stat.S_ISDIR(mode):
        return Folder(full, name or own or "root", policy or Policy(), encoding, rows)
    return SingleFile(full, name or os.path.splitext(own)[0], encoding)


class Mount(Named):
    """What a folder and a single file have in common."""

    def __init__(self, path: str, name: str, encoding: str | None, rows: Sequence[str]) -> None:
        super().__init__(name)
        self.path, self.encoding, self._rows = path, encoding, rows
        self._listed_tables: dict[str, list[str]] = {}  # By database.
        self._glances = Glances()

    @abstractmethod
    def find(self, names: list[str]) -> Place | File | None: ...

    def is_shown(self, place: Place, call: Call) -> bool:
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
            listed = self.entries(Scope(uri.rstrip("/") + "/", shallow=True), "", Call())
            return hash(tuple(entry.key for entry in listed))
        except (OSError, NotFound):
            return None

    def content(self, file: File, call: Call) -> Body:
        body = self.body(file)
        try:  # The descriptor that is judged is the one that is served.
            head = body.read(0, len(signatures.DATABASE))
            if isinstance(self, Folder) and signatures.is_compressed_database(body, head):
                raise Unreadable("it is a compressed SQLite file. Unpack it to serve its schema.")
        except BaseException:
            body.close()
            raise
        if not head.startswith((signatures.DATABASE, *signatures.JOURNALS)):
            return body
        body.close()
        if database := self._database(file):
            return database.open("", call)
        raise Unreadable("it is a SQLite journal, which is never served. Read its database.")

    def _database(self, file: Place | File | None) -> "DatabaseFile | None":
        if not isinstance(file, File):
            return None
        if not (head := signatures.head(file.directory, file.name)).startswith(signatures.DATABASE):
            return None
        from readroom.sources.folder.databases import DatabaseFile

        uri, name = self.uri_of(file.shown), _display(file.shown)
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

    def _locate(self, uri: str) -> Place | File | None:
        path = (self._below(uri) or "").removesuffix("/")
        for spelling in _spellings(path):
            if node := self.find(spelling.split("/") if spelling else []):
                return node
        return None


class Folder(Mount):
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

    def find(self, names: list[str]) -> Place | File | None:
        return self._tree.find(names)

    def is_shown(self, place: Place, call: Call) -> bool:
        return self._tree.is_shown(place, call)

    def entries(self, scope: Scope, after: str, call: Call) -> Iterator[Entry]:
        path = self._narrow(scope.prefix)
        if path is None:
            return
        for spelling in _spellings(path):
            *parents, start = spelling.split("/")
            if isinstance(place := self.find(parents), Place):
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
        only = Narrowing(uris.nfc(start), scope.word, None if self.encoding else scope.sieve)
        if scope.hint and not scope.word and scope.hint not in uris.fold(self.name):
            only = only._replace(word=scope.hint, enters_files=True)
        if not scope.shallow:
            if after and (database := self._database(self.find(after.split("/")))):
                yield from self._tables(database, resumed, call)
            for found in self._tree.walk(place, call, after, only):
                if not isinstance(found, File):
                    continue
                if mime.by_name(found.shown) or not (database := self._database(found)):
                    yield FileEntry(self, found)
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
            return self._tree.walk(self._tree.root(), call, "", Narrowing(keeps_scans=False))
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
        scope = Scope(self.root_uri + uris.escape(folder + slash), shallow=True)
        for entry in self.entries(scope, "", call):
            if uris.fold(entry.key.rstrip("/").rpartition("/")[2]).startswith(uris.fold(start)):
                # {+path} leaves %, ? and # as they are, so only those need escaping here.
                tricky = not entry.key.isprintable() or set(entry.key) & set("%?#")
                yield uris.readable(uris.escape(entry.key)) if tricky else entry.key

    def list_changes(self) -> Iterator[bool]:
        return (self._tables_changed() or files for files in changes.list_changes(self._tree))


class SingleFile(Mount):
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

    def entries(self, scope: Scope, after: str, call: Call) -> Iterator[Entry]:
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


class FolderEntry(Entry):
    __slots__ = ("_mount", "key")

    def __init__(self, owner: Mount, shown: str) -> None:
        self._mount, self.key = owner, shown

    @property
    def uri(self) -> str:
        return self._mount.uri_of(self.key)

    @property
    def name(self) -> str:
        return _display(self.key)

    @property
    def is_folder(self) -> bool:
        return self.key.endswith("/")

    def describe(self) -> Json | None:
        return {"uri": self.uri, "name": self.name}


class FileEntry(FolderEntry):
    __slots__ = ("_file",)

    def __init__(self, owner: Mount, file: File) -> None:
        self._mount, self.key, self._file = owner, file.shown, file

    def describe(self) -> Json | None:
        try:
            status = self._file.directory.status(self._file.name)
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        named = mime.by_name(self.key)
        return {
            "uri": self.uri,
            "name": self.name,
            **(
                {"mimeType": named, "size": status.st_size}
                if named
                else self._sniff(status.st_size)
            ),
            "annotations": {"lastModified": _utc(status.st_mtime_ns // 1_000_000_000)},
        }

    def open_directly(self, call: Call) -> Body | None:
        try:
            return self._mount.content(self._file, call)
        except OSError:
            return None  # Opening it by its URI will say why.

    def _sniff(self, size: int) -> Json:
        try:
            with self._mount.body(self._file) as body:
                if derived := recognition.listed_type(body):
                    return {"mimeType": derived}  # Its size is not known before it is converted.
                return {"mimeType": mime.kind_of(body).mime, "size": size}
        except (OSError, Unreadable):
            return {"mimeType": mime.BINARY, "size": size}


def _spellings(path: str) -> tuple[str, ...]:
    """The exact reading of a URI's path, then the path as it stands, in case it came raw."""
    return (uris.unescape(path), path) if "%" in path else (path,)


def _display(path: str) -> str:
    """Names that are not UTF-8, such as those unpacked from a Shift_JIS zip, made readable."""
    if path.isascii():
        return path
    names = (unquote_to_bytes(uris.escape(name)) for name in path.split("/"))
    return uris.nfc(path if path.isprintable() else "/".join(map(encodings.decode, names)))


@functools.lru_cache(maxsize=256)
def _utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 1 << 34)))
