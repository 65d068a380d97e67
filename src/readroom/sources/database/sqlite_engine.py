"""Read a SQLite file, with a new connection for each session so that no lock outlasts it."""

import contextlib
import itertools
import os
import re
import sqlite3
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.errors import Changed, Unreadable
from readroom.sources.database import model, verify_open
from readroom.sources.database.model import (
    BLOB_HEAD_BYTES,
    CELL_CHARACTERS,
    QUERY_SECONDS,
    Column,
    Key,
    Table,
)
from readroom.sources.database.verify_open import Replaced, StatusOf

_BUSY_SECONDS = 2
_LOCKING_SECONDS = 2  # Without a write-ahead log, a reader holds writers up.
_ATTEMPTS = 20
_CLOCK_TICK = 0.05
_WAL_FLAG = 18  # Where the header says that the file has a write-ahead log.
_OBJECTS = (
    r"FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
)


class SQLite(model.Engine):
    kind = "sqlite"

    def __init__(self, path: str, head: bytes, status_of: StatusOf) -> None:
        self._path, self._status_of, self._status = path, status_of, status_of("")
        self._has_log = head[_WAL_FLAG : _WAL_FLAG + 1] == b"\2"

    def stamp(self) -> tuple[Hashable, bool]:
        """Return a version token for the content, and whether any later write must change it."""
        found = []
        for path in (self._path, self._path + "-wal"):
            with contextlib.suppress(OSError):
                # Not ctime: SQLite, run as root, sets the log's owner whenever it opens it.
                if (status := os.stat(path)).st_size:
                    found.append((status.st_ino, status.st_size, status.st_mtime_ns))
        ages = (abs(time.time() - modified / 1e9) for *_, modified in found)
        return (self._path, *found), all(age > _CLOCK_TICK for age in ages)

    def read[Result](self, work: Callable[[model.Session], Result], call: Call) -> Result:
        for attempt in range(_ATTEMPTS):
            before, _ = self.stamp()
            # Any other way of opening an idle database would create its -wal and -shm files.
            unlocked = self._has_log and not os.path.exists(self._path + "-wal")
            try:
                result = self._read_once(work, unlocked, call)
                if not unlocked or self.stamp()[0] == before:
                    return result
            except Replaced:  # A writer may just have replaced its log.
                if attempt == _ATTEMPTS - 1:
                    raise
            except (sqlite3.Error, OverflowError, UnicodeError) as error:
                call.check()
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                # A writer may be setting its log up, or taking it down.
                racing = code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
                moved = unlocked and self.stamp()[0] != before
                if attempt == _ATTEMPTS - 1 or not (moved or (racing and self._has_log)):
                    raise _translate_error(code, error) from None
                time.sleep(0.005)
        raise Changed("it kept changing while it was read. Read it again.")

    def _read_once[Result](
        self, work: Callable[[model.Session], Result], unlocked: bool, call: Call
    ) -> Result:
        # SQLite refuses a host in a URI, so a Windows share goes in the path.
        uri = re.sub("^file://(?!/)", "file:////", Path(self._path).as_uri()) + "?mode=ro"
        if unlocked:
            uri += "&immutable=1"
        elif os.path.exists(self._path + "-shm"):
            uri += "&readonly_shm=1"
        with contextlib.closing(self._connect(uri)) as connection:
            end = time.monotonic() + (QUERY_SECONDS if self._has_log else _LOCKING_SECONDS)
            connection.set_progress_handler(lambda: call.cancelled or time.monotonic() > end, 5000)
            session = _Session(connection)
            with contextlib.closing(session.rows):  # An unfinished query would keep its lock.
                return work(session)

    def _connect(self, uri: str) -> sqlite3.Connection:
        """Connect, and raise `Replaced` if SQLite opened another file than the one checked."""
        name = os.path.basename(self._path)
        with verify_open.exclusive(name, 2 * _BUSY_SECONDS), contextlib.ExitStack() as on_failure:
            with verify_open.verifying(name, self._status_of):
                connection = sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)
                on_failure.callback(connection.close)
                connection.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
                if not self._is_same_file(connection):
                    raise Replaced
                connection.executescript("PRAGMA query_only = 1; PRAGMA trusted_schema = 0; BEGIN")
                connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")
            on_failure.pop_all()
        return connection

    def _is_same_file(self, connection: sqlite3.Connection) -> bool:
        # Our path holds no link, and SQLite's shows any that it followed.
        followed = connection.execute("PRAGMA database_list").fetchone()[2]
        is_same_path = followed.encode("utf-8", "surrogateescape") == os.fsencode(self._path)
        if os.name != "nt" and not is_same_path:
            return False
        try:
            return os.path.samestat(os.stat(self._path), self._status)
        except OSError:
            return False


class _Session(model.Session):
    engine = "SQLite"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self.rows = connection, connection.cursor()

    def names(self) -> list[str]:
        return [name for (name,) in self._all(f"SELECT name {_OBJECTS}")]

    def tables(self, names: Sequence[str]) -> list[Table]:
        known = {name: rest for name, *rest in self._all(f"SELECT name, type, sql {_OBJECTS}")}
        tables = []
        for name in names:
            kind, sql = known[name]
            table = Table(name, _quote(name), kind == "view", sql=sql or "")
            try:
                tables.append(self._describe(table))
            except (sqlite3.OperationalError, UnicodeError) as error:
                if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
                    raise
                tables.append(table._replace(problem=str(error)))  # Such as a missing extension.
        return tables

    def cell(self, column: Column) -> str:
        name = "t." + _quote(column.name)
        head, start = (f"substr({name}, 1, {n})" for n in (BLOB_HEAD_BYTES, CELL_CHARACTERS))
        start = f"CASE WHEN NOT instr({head}, x'0000') THEN {start} END"
        blob = f"CAST(length({name}) || ':' || hex({start}) AS BLOB)"
        if sqlite3.sqlite_version_info >= (3, 45):  # Which can store JSON in a binary form.
            is_json = f"CASE WHEN json_valid({name}, 8) THEN json({name}) GLOB '[[{{]??*' END"
            blob = f"iif({is_json}, substr(json({name}), 1, {CELL_CHARACTERS + 1}), {blob})"
        return (
            f"CASE WHEN typeof({name}) = 'blob' THEN {blob} "
            f"WHEN length({name}) > {CELL_CHARACTERS} "
            f"THEN substr({name}, 1, {CELL_CHARACTERS + 1}) ELSE {name} END"
        )

    def select(self, sql: str, values: Sequence[object]) -> Iterable[Sequence[Any]]:
        return self.rows.execute(sql, values)

    def _all(self, sql: str) -> list[Any]:
        return self._connection.execute(sql).fetchall()

    def _describe(self, table: Table) -> Table:
        found = [c for c in self._all(f"PRAGMA table_xinfo({table.quoted})") if c[6] != 1]
        columns = [
            Column(name, kind, not required, default or "")
            for _, name, kind, required, default, *_ in found
        ]
        primary = [name for _, name in sorted((c[5], c[1]) for c in found if c[5])]
        indexes: list[model.Index] = []
        key = [] if table.is_view else self._rowid(table, columns)
        for _, name, unique, origin, is_partial in self._all(f"PRAGMA index_list({table.quoted})"):
            parts = [p for p in self._all(f"PRAGMA index_xinfo({_quote(name)})") if p[5]]
            if origin != "pk":
                column_names = [p[2] or "an expression" for p in parts]
                where = self._where(name) if is_partial else ""
                indexes.append(model.Index(name, column_names, bool(unique), where))
            elif not key and not any(c.nullable for c in columns if c.name in primary):
                # The key may be unique under another collation than its columns' own.
                collates = re.search("COLLATE", table.sql, re.IGNORECASE)
                for _, _, column, _, collation, _ in parts:
                    value = "t." + _quote(column)
                    ordered = f"{value} COLLATE {_quote(collation)}" if collates else value
                    key.append(Key(column, ordered, value))
        links = self._all(f"PRAGMA foreign_key_list({table.quoted})")
        foreign = []
        for _, group in itertools.groupby(links, lambda link: link[0]):
            _, _, to, names, referred, _, on_delete, _ = zip(*group, strict=True)
            foreign.append(model.ForeignKey(names, to[0], [*filter(None, referred)], on_delete[0]))
        return table._replace(
            columns=columns, primary_key=primary, foreign_keys=foreign, indexes=indexes, key=key
        )

    def _where(self, index: str) -> str:
        found = self._connection.execute("SELECT sql FROM sqlite_master WHERE name = ?", [index])
        return re.split(r"\)\s*WHERE\b", found.fetchone()[0], maxsplit=1, flags=re.I)[-1].strip()

    def _rowid(self, table: Table, columns: Sequence[Column]) -> list[Key]:
        """Return the rowid as a paging key, or [] if unavailable. A declared key may hold NULL."""
        free = {"rowid", "_rowid_", "oid"} - {column.name.lower() for column in columns}
        if not free:
            return []
        value = f"t.{max(free)}"
        try:
            self._all(f"SELECT {value} FROM {table.quoted} AS t LIMIT 0")
        except sqlite3.OperationalError:  # WITHOUT ROWID
            return []
        return [Key("rowid", value, value)]


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _translate_error(code: int, error: Exception) -> Unreadable:
    if code == sqlite3.SQLITE_INTERRUPT:
        return Unreadable("the query passed its deadline. Read the tables behind it instead.")
    if code == sqlite3.SQLITE_BUSY:
        return verify_open.locked()
    return Unreadable(f"SQLite says: {humanize.one_line(str(error))}. Check the file with sqlite3.")
