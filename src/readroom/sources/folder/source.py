"""A folder, or one file, served as `room://NAME/path`."""

import errno
import functools
import itertools
import os
import stat
import time
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from urllib.parse import unquote_to_bytes

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import NotFound, SetupError, Unreadable
from readroom.core.scope import Scope
from readroom.core.source import Body, Entry, IsFolder, Json, Source, Template
from readroom.formats import encodings, mime
from readroom.formats.files import FileBody, stamp, unreadable
from readroom.sources.folder import changes
from readroom.sources.folder.directory import Directory, from_system
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.tree import ABSENT, File, Hidden, Narrowing, Place, Tree


def mount(
    path: str, name: str | None = None, policy: Policy | None = None, encoding: str | None = None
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
        return Folder(full, name or own or "root", policy or Policy(), encoding)
    return SingleFile(full, name or os.path.splitext(own)[0], encoding)


class Mount(Source):
    """What a folder and a single file have in common."""

    def __init__(self, path: str, name: str, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding
        self.name = uris.nfc(name).lower()
        self.root_uri = f"room://{uris.escape(self.name).replace('/', '%2F')}/"

    def summary(self) -> str:
        return uris.readable(self.root_uri)

    def owns(self, uri: str) -> bool:
        return self._below(uri) is not None

    def uri_of(self, key: str) -> str:
        return self.root_uri + uris.escape(key)

    @abstractmethod
    def find(self, names: list[str]) -> Place | File | None: ...

    def is_shown(self, place: Place, call: Call) -> bool:
        return True

    def open(self, uri: str, call: Call) -> Body:
        try:
            node = self._locate(uri)
            if isinstance(node, File):
                return self.body(node)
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

    def version(self, uri: str) -> Hashable:
        try:
            node = self._locate(uri)
            if isinstance(node, File):
                return stamp(node.directory.status(node.name))
            if not node or not self.is_shown(node, Call()):
                return None
            listed = self.entries(Scope(uri.rstrip("/") + "/", shallow=True), "", Call())
            return hash(tuple(entry.key for entry in listed))
        except OSError:
            return None

    def _below(self, uri: str) -> str | None:
        """The path part of one of this mount's URIs, still as it was spelled."""
        if uri.startswith(self.root_uri):
            return uri[len(self.root_uri) :]
        name, _, path = uri[len("room://") :].partition("/")
        spelled = (uris.nfc(form).lower() for form in (uris.unescape(name), name))
        return path if uri.lower().startswith("room://") and self.name in spelled else None

    def _locate(self, uri: str) -> Place | File | None:
        path = (self._below(uri) or "").removesuffix("/")
        for spelling in _spellings(path):
            if node := self.find(spelling.split("/") if spelling else []):
                return node
        return None

    def _narrow(self, prefix: str) -> str | None:
        """The start of the paths that a URI prefix covers here. None if it covers none."""
        if uris.canonical(self.root_uri).startswith(uris.canonical(prefix).lower()):
            return ""
        return self._below(prefix)


class Folder(Mount):
    def __init__(self, path: str, name: str, policy: Policy, encoding: str | None) -> None:
        super().__init__(path, name, encoding)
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
        else:
            return
        after = after if after.startswith(place.shown) else ""
        # With a chosen encoding, bytes that look like UTF-8 may not be.
        only = Narrowing(uris.nfc(start), scope.word, None if self.encoding else scope.sieve)
        if not scope.shallow:
            for found in self._tree.walk(place, call, after, only):
                if isinstance(found, File):
                    yield FileEntry(self, found)
            return
        for node in self._tree.children(place, after, only):
            if node.shown > after and not isinstance(node, Hidden):
                if isinstance(node, File):
                    yield FileEntry(self, node)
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
        return changes.list_changes(self._tree)


class SingleFile(Mount):
    """No rule hides a file that the user named."""

    def __init__(self, path: str, name: str, encoding: str | None) -> None:
        super().__init__(path, name, encoding)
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
        covered = path is not None and uris.nfc(self._shown).startswith(
            uris.nfc(uris.unescape(path))
        )
        if covered and not after and (file := self.find([self._shown])):
            yield FileEntry(self, file)

    def list_changes(self) -> Iterator[bool]:
        there = os.path.isfile(self.path)
        states = (os.path.isfile(self.path) for _ in itertools.count())
        return (a != b for a, b in itertools.pairwise(itertools.chain([there], states)))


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
        return {
            "uri": self.uri,
            "name": self.name,
            "mimeType": mime.by_name(self.key) or self._sniff(),
            "size": status.st_size,
            "annotations": {"lastModified": _utc(status.st_mtime_ns // 1_000_000_000)},
        }

    def _sniff(self) -> str:
        try:
            with self._mount.body(self._file) as body:
                return mime.kind_of(body).mime
        except (OSError, Unreadable):
            return mime.BINARY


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
