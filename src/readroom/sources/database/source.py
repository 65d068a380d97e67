"""Serve a database server as `room://NAME/schema` and `room://NAME/tables/TABLE`."""

import functools
import importlib.util
import time
from collections.abc import Callable, Hashable, Iterator, Sequence

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import NotFound, ReadroomError, SetupError, Unreadable
from readroom.core.filter import Filter
from readroom.core.source import Body, Entry, IsFolder, QueryResult
from readroom.core.threads import try_start
from readroom.sources.database.resources import MARKDOWN_FIELDS, Database
from readroom.sources.database.urls import Url
from readroom.sources.mount import Mount

_SCHEMA, _TABLES = "schema", "tables"
_POLL_SECONDS = 2


class _Poll:
    """A value that is fetched again in the background, so that the watcher never waits for it."""

    def __init__(self, fetch: Callable[[], Hashable], value: Hashable) -> None:
        self._fetch, self._value = fetch, value
        self._due = time.monotonic() + _POLL_SECONDS

    def latest(self) -> Hashable:
        if time.monotonic() > self._due:
            self._due = float("inf")
            if not try_start(self._refresh, "readroom-poll"):
                self._due = time.monotonic() + _POLL_SECONDS
        return self._value

    def _refresh(self) -> None:
        began = time.monotonic()
        self._value = self._fetch()
        self._due = time.monotonic() + max(_POLL_SECONDS, (time.monotonic() - began) * 5)


class DatabaseServer(Mount):
    def __init__(self, url: Url, name: str | None, rows: Sequence[str], masks: bool) -> None:
        super().__init__(name or url.database or "database")
        for module in ("sqlalchemy", "sqlglot", url.driver.partition("+")[2]):
            if importlib.util.find_spec(module) is None:
                raise SetupError(
                    f"A database server needs {module}, from the extra `sql`. "
                    'In readroom\'s folder, run: pip install ".[sql]"'
                )
        self._url, self._rows, self._masks = url, rows, masks
        self._problem = ""
        self._versions: dict[str, _Poll] = {}
        self._listed: tuple[str, ...] | None = None  # The first listing. No polls before it.

    @functools.cached_property
    def _database(self) -> Database:
        from readroom.sources.database.sqlalchemy_engine import Server

        prefix = f"{self.root_uri}{_TABLES}/"
        return Database(Server(self._url), self.name, prefix, self._rows, self._masks)

    @property
    def warning(self) -> str:
        return self._problem

    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        if self._path_prefix(filter.prefix) is None:
            return
        names = self._names(call)
        if self._listed is None:
            self._listed = names
        schema = Entry(_SCHEMA, self.uri_of(_SCHEMA), f"{self.name}/{_SCHEMA}", MARKDOWN_FIELDS)
        found = [*([] if after else [schema]), *self._database.entries(names, _TABLES, after)]
        yield from (entry for entry in found if filter.admits_uri(entry.uri))

    def open(self, uri: str, call: Call) -> Body:
        path = self._path_in(uri) or ""
        folder, _, table = path.partition("/")
        if path == _SCHEMA:
            return self._database.schema(call)
        if folder == _TABLES and table:
            return self._database.table(table, call)
        if path in ("", _TABLES, _TABLES + "/"):
            raise IsFolder(self._database.prefix if path else self.root_uri)
        raise NotFound

    def query(self, uri: str, sql: str, offset: int, limit: int, call: Call) -> QueryResult | None:
        is_known = (self._path_in(uri) or "").partition("/")[0] in ("", _SCHEMA, _TABLES)
        return self._database.query(sql, offset, limit, call) if is_known else None

    def version(self, uri: str) -> Hashable:
        if (poll := self._versions.get(uris.canonical(uri))) is None:
            fetch = functools.partial(self._digest, uri)
            poll = self._versions[uris.canonical(uri)] = _Poll(fetch, fetch())
        return poll.latest()

    def release(self, uri: str) -> None:
        self._versions.pop(uris.canonical(uri), None)

    def list_changes(self) -> Iterator[bool]:
        while self._listed is None:
            yield False
        before: Hashable = self._listed
        poll = _Poll(lambda: self._names(Call()), before)
        while True:
            now = poll.latest()
            yield now != before
            before = now

    def _names(self, call: Call) -> tuple[str, ...]:
        try:
            names, self._problem = self._database.names(call), ""
        except Unreadable as error:
            names, self._problem = [], f"The tables of {self.summary()} are missing: {error}"
        return tuple(names)

    def _digest(self, uri: str) -> Hashable:
        try:
            body = self.open(uri, Call())
        except IsFolder:
            return self._names(Call())
        except ReadroomError:
            return None
        return hash(body.read(0, body.size))
