"""Files that hold other resources, as a SQLite database holds its tables.

A member's URI is the container's URI, a slash and the member's name. To add a kind of container,
implement `Container` and recognise it in `Containers.open`.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Protocol

from readroom.core.call import Call
from readroom.core.source import Body, Entry, QueryResult
from readroom.sources.folder import sqlite_magic
from readroom.sources.folder.entries import display
from readroom.sources.folder.walk import File


class Container(Protocol):
    """One file that holds other resources. The member "" is the file itself."""

    entry: Entry

    def names(self, call: Call) -> list[str]:
        """Return the names of the members, or [] if the file is unreadable."""

    def members(self, names: Sequence[str], after: str) -> Iterator[Entry]:
        """Yield the entries of these members that come after the key `after`."""

    def open(self, member: str, call: Call) -> Body:
        """Open a member, which is spelled as in its URI."""

    def query(self, sql: str, offset: int, limit: int, call: Call) -> QueryResult | None:
        """Run a caller's statement, or return None if this is not a database."""

    def version(self, member: str) -> Hashable:
        """Return a token that differs once the member has changed."""


class Containers:
    """Recognises the containers of one mount, and notices when their members change."""

    def __init__(
        self, uri_of: Callable[[str], str], rows: Sequence[str], masks: Callable[[], bool]
    ) -> None:
        """`rows` holds globs of the tables whose rows are served. `masks` is for schemas."""
        self._uri_of, self.rows, self._masks = uri_of, rows, masks
        self._listed: dict[str, list[str]] = {}  # Member names, by their container's path.

    def open(self, node: object) -> Container | None:
        """Return the container that a file is, or None for any other file or node."""
        if not isinstance(node, File):
            return None
        head = sqlite_magic.head(node.directory, node.name)
        if not head.startswith(sqlite_magic.DATABASE):
            return None
        from readroom.sources.folder.sqlite_files import DatabaseFile

        try:
            uri, name = self._uri_of(node.path), display(node.path)
            return DatabaseFile(node, head, uri, name, self.rows, self._masks())
        except OSError:  # It has just been deleted.
            return None

    def members(self, container: Container, after: str, call: Call) -> Iterator[Entry]:
        """List a container's members, and remember their names for `poll`."""
        names = container.names(call)
        self._listed.setdefault(container.entry.key, names)
        return container.members(names, after)

    def poll(self, find: Callable[[list[str]], object]) -> bool:
        """Return whether one listed container's members have changed. Each call checks the next."""
        for path in list(self._listed)[:1]:
            before = self._listed.pop(path)
            if container := self.open(find(path.split("/"))):
                self._listed[path] = now = container.names(Call())
                return now != before
        return False
