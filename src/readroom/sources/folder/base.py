"""The base class of folder and single-file sources, which resolves a URI to a file or a member."""

import errno
import os
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence

from readroom.core import limits, uris
from readroom.core.call import Call
from readroom.core.errors import NotFound
from readroom.core.files import FileBody, stamp, unreadable
from readroom.core.filter import Filter
from readroom.core.source import Body, Entry, Indexable, IsFolder, Omission, QueryResult
from readroom.sources.folder import sqlite_magic
from readroom.sources.folder.containers import Container, Containers, guard
from readroom.sources.folder.entries import FileEntry
from readroom.sources.folder.policy import Policy, Rules
from readroom.sources.folder.walk import File, FolderNode, Hidden, holds_files
from readroom.sources.mount import Mount


class FileSource(Mount, Indexable):
    """A mount of local files. Subclasses say which paths exist, and list them."""

    is_chosen_file = False  # The user named this very file, so no rule withholds it.

    def __init__(
        self, path: str, name: str, policy: Policy, encoding: str | None, rows: Sequence[str]
    ) -> None:
        super().__init__(name)
        self.path, self._policy, self.encoding = path, policy, encoding
        self.show_secrets = False
        self._containers = Containers(self, rows)

    @abstractmethod
    def find(self, names: list[str]) -> FolderNode | File | None:
        """Return the served file or folder at the path made of these names, or None."""

    def is_listed(self, folder: FolderNode, call: Call) -> bool:
        """Return whether clients may know that the folder exists."""
        return True

    def rules_inside(self, file: File) -> Rules:
        """Return the hiding rules for the members of an archive."""
        if file.rules:
            return file.rules.enter(file.name, None)
        return Rules(self._policy, uris.nfc(file.path) + "/", ())

    def members_of(self, file: File, call: Call) -> Iterator[Entry | Omission]:
        """Yield an archive's served members, and an `Omission` for content that is skipped."""
        return self._containers.archive(file).members(Filter(), "", call)

    def hidden_in(self, file: File) -> Iterator[Hidden]:
        """Yield an archive's hidden members, for the user. Never send them to a client."""
        nodes = self._containers.archive(file).walk(Filter(), (), (), Call())
        return (node for node in nodes if isinstance(node, Hidden))

    def open(self, uri: str, call: Call) -> Body:
        try:
            node = self._locate(uri)
            if isinstance(node, File):
                return self.open_file(node, call)
            if not node and (found := self._locate_member(uri)):
                return found[0].open(found[1], call)
            if node and self.is_listed(node, call):
                raise IsFolder(self.uri_of(node.path))
            if not node and self._path_in(uri) == "" and os.path.exists(self.path):
                raise IsFolder(self.root_uri)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENXIO):  # Swapped for a link or a socket.
                raise unreadable(error) from None
        raise NotFound

    def open_bytes(self, file: File) -> FileBody:
        """Open a file's raw bytes, which may include content that must not be served."""
        directory, name, path, _ = file
        descriptor, masks = directory.open(name), not self.show_secrets
        return FileBody(descriptor, path, self.encoding, directory.path_of(name), masks)

    def open_file(self, file: File, call: Call) -> Body:
        """Open a file's served content: its bytes, or a database's schema."""
        body = self.open_bytes(file)
        try:  # The descriptor that is judged is the one that is served.
            if not sqlite_magic.is_database(body, refuse_compressed=not self.is_chosen_file):
                if self.is_chosen_file and not holds_files(file.path):
                    return body
                return guard(body, FileEntry.of(self, file), lambda: self._containers.archive(file))
        except BaseException:
            body.close()
            raise
        body.close()
        if not holds_files(file.path) and (container := self._containers.open(file)):
            return container.open("", call)
        raise NotFound

    def query(self, uri: str, sql: str, offset: int, limit: int, call: Call) -> QueryResult | None:
        try:
            node = self._locate(uri) or self._locate(uri.rpartition("/")[0])
        except OSError:
            return None
        container = self._containers.open(node)
        return container.query(sql, offset, limit, call) if container else None

    def version(self, uri: str) -> Hashable:
        try:
            node = self._locate(uri)
            if container := self._containers.open(node):
                return container.version("")
            if isinstance(node, File):
                return stamp(node.directory.status(node.name))
            if not node and (found := self._locate_member(uri)):
                return found[0].version(found[1])
            if not node or not self.is_listed(node, Call()):
                return None
            listed = self.entries(Filter(uri.rstrip("/") + "/", shallow=True), "", Call())
            return hash(tuple(entry.key for entry in listed))
        except (OSError, NotFound):
            return None

    def release(self, uri: str) -> None:
        pass

    def _locate_member(self, uri: str) -> tuple[Container, str] | None:
        """Return the container that a URI leads into, and the rest of the URI."""
        names = uri.split("/")
        for end in range(4, min(len(names), limits.FOLDER_DEPTH + 5)):  # After `room://NAME/`.
            if end == len(names) - 1 or holds_files(names[end - 1]):
                node = self._locate("/".join(names[:end]))
                if container := self._containers.open(node):
                    return container, "/".join(names[end:])
        return None

    def _members_under(self, filter: Filter, after: str, call: Call) -> Iterator[Entry | Omission]:
        """List the members under a prefix that leads into a container."""
        if not (found := self._locate_member(filter.prefix)):
            return iter(())
        inside = filter._replace(prefix=f"{found[0].entry.uri}/{found[1]}")
        return self._containers.members(found[0], inside, after, call)

    def _locate(self, uri: str) -> FolderNode | File | None:
        path = (self._path_in(uri) or "").removesuffix("/")
        for spelling in spellings(path):
            if node := self.find(spelling.split("/") if spelling else []):
                return node
        return None


def spellings(path: str) -> tuple[str, ...]:
    """Return a URI's path both percent-decoded and unchanged, as a client may not encode it."""
    return (uris.unescape(path), path) if "%" in path else (path,)
