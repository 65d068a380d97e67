"""A SQLite file as a container of tables. This module is imported only when one is found."""

import zlib
from collections.abc import Hashable, Iterator, Sequence

from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.filter import Filter
from readroom.core.lru import LruCache
from readroom.core.source import Body, Entry, QueryResult
from readroom.sources.database.resources import MARKDOWN_FIELDS, Database
from readroom.sources.database.sqlite_engine import SQLite
from readroom.sources.folder.walk import File

_names: LruCache[list[str]] = LruCache(200_000)
_digests: LruCache[int] = LruCache(4096)


class DatabaseFile:
    def __init__(
        self, file: File, head: bytes, uri: str, name: str, rows: Sequence[str], masks: bool
    ) -> None:
        path = file.directory.path_of(file.name)
        self._engine = SQLite(path, head, file.directory.status(file.name), file.directory.status())
        self._database = Database(self._engine, name, uri + "/", rows, masks)
        self.entry = Entry(file.path, uri, name, MARKDOWN_FIELDS, is_container=True)

    def _names(self, call: Call) -> list[str]:
        """Return the table names, or [] if the database is unreadable."""
        stamp, is_settled = self._engine.stamp()
        if (names := _names.get(stamp)) is None:
            try:
                names = self._database.names(call)
            except ReadroomError:
                return []
            _names.put(stamp if is_settled else None, names, len(names) + 1)
        return names

    def members(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        tables = self._database.entries(self._names(call), self.entry.key, after)
        return (table for table in tables if filter.admits_uri(table.uri))

    def listing_version(self, call: Call) -> Hashable:
        return tuple(self._names(call))

    def open(self, member: str, call: Call) -> Body:
        return self._database.table(member, call) if member else self._database.schema(call)

    def query(self, sql: str, offset: int, limit: int, call: Call) -> QueryResult:
        return self._database.query(sql, offset, limit, call)

    def version(self, member: str) -> Hashable:
        stamp, is_settled = self._engine.stamp()
        if member and self._database.may_serve_rows(member):
            return stamp, is_settled
        # Hash the text, so that a change of rows does not notify a schema's subscriber.
        key = stamp, self.entry.uri, member, tuple(self._database.allowed)
        if (digest := _digests.get(key)) is None:
            body = self.open(member, Call())
            digest = zlib.crc32(body.read(0, body.size))  # The same in every process.
            _digests.put(key if is_settled else None, digest)
        return digest
