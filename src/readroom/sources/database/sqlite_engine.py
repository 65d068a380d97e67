"""Read a SQLite file in a worker process, where closing it cannot drop the locks of a writer.

Each session has a new connection, so that no lock outlasts it.
"""

import contextlib
import itertools
import os
import re
import sqlite3
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from readroom.core import humanize, limits
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Changed, Unreadable
from readroom.core.files import READ_FLAGS, identity
from readroom.core.source import QueryResult
from readroom.core.worker import Pool
from readroom.formats.tables import quoted as quote
from readroom.sources.database import model, sqlite_guard, statement, verify_open
from readroom.sources.database.model import (
    BLOB_HEAD_BYTES,
    CELL_CHARACTERS,
    QUERY_SECONDS,
    Column,
    Key,
    Table,
)
from readroom.sources.database.verify_open import Replaced

_BUSY_SECONDS = 2
_LOCKING_SECONDS = 2  # Without a write-ahead log, a reader holds writers up.
_STOPPED = "was holding a writer up"
if sys.platform == "win32":  # There, whether a writer waits is unknown.
    _STOPPED = f"took over {_LOCKING_SECONDS} s, and risked holding a writer up"
_ATTEMPTS = 20
_CLOCK_TICK = 0.05
_WAL_FLAG = 18  # Where the header says that the file has a write-ahead log.
_WRITER_LOCKS = 0x4000_0000  # The offset of the two bytes that a waiting writer has locked.
_OBJECTS = (
    r"FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
)
# Callers' statements have their own workers, so that slow ones never hold a listing up.
_readers = Pool("its reader", "Read it again.", 4, limits.CONVERTER_MEMORY_BYTES)
_queries = Pool("the query", statement.ADVICE, 2, limits.CONVERTER_MEMORY_BYTES)


class SQLite(model.Engine):
    kind = "sqlite"

    def __init__(
        self, path: str, head: bytes, status: os.stat_result, folder_status: os.stat_result
    ) -> None:
        """The statuses are `stat` results for the file and its folder, from the policy's check."""
        self._path, self._file, self._folder = path, identity(status), identity(folder_status)
        self._has_log = head[_WAL_FLAG : _WAL_FLAG + 1] == b"\2"

    def stamp(self) -> tuple[Hashable, bool]:
        """Return the database's version token, and whether any later write is sure to change it."""
        found = []
        for path in (self._path, self._path + "-wal"):
            with contextlib.suppress(OSError):
                # Not ctime: SQLite, run as root, sets the log's owner whenever it opens it.
                if (status := os.stat(path)).st_size:
                    found.append((status.st_ino, status.st_size, status.st_mtime_ns))
        ages = (abs(time.time() - modified / 1e9) for *_, modified in found)
        return (self._path, *found), all(age > _CLOCK_TICK for age in ages)

    def read[Result](
        self, work: Callable[[model.Session], Result], call: Call, is_query: bool = False
    ) -> Result:
        pool = _queries if is_query else _readers
        return pool.run(QUERY_SECONDS + 2 * _BUSY_SECONDS, self._read, call, work, is_query)

    def _read[Result](
        self, call: Call, work: Callable[[model.Session], Result], is_query: bool
    ) -> Result:
        for attempt in range(_ATTEMPTS):
            before, _ = self.stamp()
            # Any other way of opening an idle database would create its -wal and -shm files.
            unlocked = self._has_log and not os.path.exists(self._path + "-wal")
            try:
                result = self._read_once(work, unlocked, is_query)
                if not unlocked or self.stamp()[0] == before:
                    return result
            except Replaced:  # A writer may just have replaced its log.
                if attempt == _ATTEMPTS - 1:
                    raise
            except (sqlite3.Error, OverflowError, UnicodeError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                # A writer may be setting its log up, or taking it down.
                racing = code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
                moved = unlocked and self.stamp()[0] != before
                if attempt == _ATTEMPTS - 1 or not (moved or (racing and self._has_log)):
                    raise _translate_error(code, error) from None
                time.sleep(0.005)
        raise Changed("it kept changing while it was read. Read it again.")

    def _read_once[Result](
        self, work: Callable[[model.Session], Result], unlocked: bool, is_query: bool
    ) -> Result:
        # SQLite refuses a host in a URI, so a Windows share goes in the path.
        uri = re.sub("^file://(?!/)", "file:////", Path(self._path).as_uri()) + "?mode=ro"
        if unlocked:
            uri += "&immutable=1"
        elif os.path.exists(self._path + "-shm"):
            uri += "&readonly_shm=1"
        with self._writer_probe() as is_writer_waiting, self._connect(uri) as connection:
            began = time.monotonic()

            def must_stop() -> bool:
                elapsed = time.monotonic() - began
                if self._has_log or elapsed < _LOCKING_SECONDS:
                    return not is_query and elapsed > QUERY_SECONDS  # A query has its own deadline.
                return not is_query or is_writer_waiting()

            connection.set_progress_handler(must_stop, 5000)
            session = _Session(connection)
            with contextlib.closing(session.rows):  # An unfinished query would keep its lock.
                return work(session)

    @contextlib.contextmanager
    def _writer_probe(self) -> Iterator[Callable[[], bool]]:
        """Yield a function that returns True if a writer awaits our lock, or if that is unknown."""
        opened: list[int] = []  # Closing one drops our lock, so it must outlast the connection.

        def is_waiting() -> bool:
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    opened[:] = opened or [os.open(self._path, READ_FLAGS)]
                    os.lseek(opened[0], _WRITER_LOCKS, os.SEEK_SET)
                    os.lockf(opened[0], os.F_TEST, 2)
                    return False
            return True

        try:
            yield is_waiting
        finally:
            for descriptor in opened:
                os.close(descriptor)

    def _connect(self, uri: str) -> contextlib.closing[sqlite3.Connection]:
        """Connect, and raise `Replaced` if SQLite opened a file other than the one checked."""
        folder, name = os.path.split(self._path)
        with (
            verify_open.statuses(folder, self._folder) as status_of,
            contextlib.ExitStack() as on_failure,
        ):
            with verify_open.verifying(name, status_of):
                connection = sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)
                on_failure.callback(connection.close)
                connection.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
                if not self._is_same_file(connection):
                    raise Replaced
                connection.executescript("PRAGMA query_only = 1; PRAGMA trusted_schema = 0; BEGIN")
                connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")
            on_failure.pop_all()
        return contextlib.closing(connection)

    def _is_same_file(self, connection: sqlite3.Connection) -> bool:
        # Our path holds no link, and SQLite's shows any that it followed.
        followed = connection.execute("PRAGMA database_list").fetchone()[2]
        is_same_path = followed.encode("utf-8", "surrogateescape") == os.fsencode(self._path)
        if os.name != "nt" and not is_same_path:
            return False
        try:
            return identity(os.stat(self._path)) == self._file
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
            table = Table(name, quote(name), kind == "view", sql=sql or "")
            try:
                tables.append(self._describe(table))
            except (sqlite3.OperationalError, UnicodeError) as error:
                if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
                    raise
                tables.append(table._replace(problem=str(error)))  # Such as a missing extension.
        return tables

    def cell(self, column: Column) -> str:
        name = "t." + quote(column.name)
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

    def query(
        self, sql: str, allows: Callable[[str], bool], offset: int, limit: int
    ) -> QueryResult:
        connection, rows = self._connection, self.rows
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.DATABASE_VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._all("PRAGMA temp_store = MEMORY")  # So that the heap's limit covers sorting too.
        self._all(f"PRAGMA hard_heap_limit = {limits.DATABASE_MEMORY_BYTES}")
        running = statement.Statement(
            lambda: [column[0] for column in rows.execute(sql).description],
            lambda _: rows.fetchmany(1),
            lambda count: sum(1 for _ in itertools.islice(rows, count)),
            connection.interrupt,
        )
        text = sql.lower()
        named = [n for n in self.names() if re.split("[\"'`]", n.lower())[0] in text]
        try:
            sqlite_guard.check(sql, {n: self._columns(n) if allows(n) else None for n in named})
            connection.text_factory = lambda data: data.decode("utf-8", "replace")
            return statement.collect(running, offset, limit, QUERY_SECONDS, Call())
        except MemoryError:
            most = humanize.size(limits.DATABASE_MEMORY_BYTES)
            raise BadRequest(f"The query needs over {most} of memory. {statement.ADVICE}") from None
        except (sqlite3.OperationalError, sqlite3.DataError, sqlite3.ProgrammingError) as error:
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
                raise BadRequest(f"The query {_STOPPED}. {statement.ADVICE}") from None
            raise BadRequest(f"SQLite says: {humanize.one_line(str(error), 300)}") from None

    def _columns(self, table: str) -> list[str]:
        with contextlib.suppress(sqlite3.OperationalError):  # A broken view fails when it is run.
            return [column[1] for column in self._all(f"PRAGMA table_xinfo({quote(table)})")]
        return ["unknown"]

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
            parts = [p for p in self._all(f"PRAGMA index_xinfo({quote(name)})") if p[5]]
            if origin != "pk":
                column_names = [p[2] or "an expression" for p in parts]
                where = self._where(name) if is_partial else ""
                indexes.append(model.Index(name, column_names, bool(unique), where))
            elif not key and not any(c.nullable for c in columns if c.name in primary):
                # The key may be unique under another collation than its columns' own.
                collates = re.search("COLLATE", table.sql, re.IGNORECASE)
                for _, _, column, _, collation, _ in parts:
                    value = "t." + quote(column)
                    ordered = f"{value} COLLATE {quote(collation)}" if collates else value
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


def _translate_error(code: int, error: Exception) -> Unreadable:
    if code == sqlite3.SQLITE_INTERRUPT:
        return Unreadable("the query passed its deadline. Read the tables behind it instead.")
    if code == sqlite3.SQLITE_BUSY:
        return Unreadable("a writer has the database locked. Read it again in a moment.")
    return Unreadable(f"SQLite says: {humanize.one_line(str(error))}. Check the file with sqlite3.")
