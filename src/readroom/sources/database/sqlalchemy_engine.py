"""PostgreSQL, MySQL and MariaDB through SQLAlchemy: read-only sessions, each with a deadline."""

import concurrent.futures
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sqlalchemy
from sqlalchemy.engine import ObjectKind

from readroom.core import humanize, limits
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError, Unreadable
from readroom.core.source import QueryResult
from readroom.sources.database import model, server_statements, statement
from readroom.sources.database.model import (
    BLOB_HEAD_BYTES,
    CELL_CHARACTERS,
    QUERY_SECONDS,
    Column,
    Session,
    Table,
)
from readroom.sources.database.urls import Url

_CONNECT_SECONDS = 3
_REST_SECONDS = 10
_MYSQL_BLOB = re.compile(r"\w*(blob|binary|geom|point|linestring|polygon|vector)")
# These sort in one way and compare with a parameter in another.
_MYSQL_NO_KEY = ("enum", "set", "bit", "float", "double")
_POSTGRES_TABLES = """
    SELECT n.nspname, c.relname, c.relkind IN ('v', 'm')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND has_schema_privilege(n.oid, 'USAGE')
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"""
_MYSQL_TABLES = """
    SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables
    WHERE table_type <> 'SEQUENCE' AND (table_schema = DATABASE() OR DATABASE() IS NULL
    AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys'))"""
# SQLAlchemy knows only some types by name, and cuts short a default that it cannot parse.
_POSTGRES_COLUMNS = """
    SELECT attname,
        format_type(atttypid, atttypmod) || coalesce((
            SELECT ' (' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
            FROM pg_enum WHERE enumtypid = atttypid), ''),
        NOT (attnotnull OR typnotnull),
        CASE WHEN attidentity <> '' THEN 'identity'
            WHEN attgenerated <> '' THEN 'generated as ' || pg_get_expr(adbin, adrelid)
            ELSE coalesce(pg_get_expr(adbin, adrelid), typdefault, '') END,
        coalesce(col_description(attrelid, attnum), '')
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = format('%%I.%%I', %s::text, %s::text)::regclass
    AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_MYSQL_COLUMNS = """
    SELECT column_name, column_type, is_nullable = 'YES',
        CASE WHEN generation_expression <> '' THEN CONCAT('generated as ', generation_expression)
            ELSE CONCAT_WS(' ', NULLIF(column_default, 'NULL'), NULLIF(extra, '')) END,
        column_comment
    FROM information_schema.columns
    WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position"""
_MARIADB_CHECKS = """
    SELECT check_clause FROM information_schema.check_constraints
    WHERE constraint_schema = %s AND table_name = %s"""
# What a statement must not name: a user's function that has the name of an allowed one, any other
# that `x.name` could call unless it is pure, and the types that look names up in the catalog.
_POSTGRES_UNSAFE = """
    SELECT lower(proname) FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = ANY(current_schemas(true)) AND CASE WHEN proname = ANY(%s)
        THEN nspname <> 'pg_catalog' AND NOT EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
        ELSE pronargs > 0 AND pronargs - pronargdefaults <= 1
            AND (nspname <> 'pg_catalog' OR provolatile <> 'i' OR proname ~ '^pg_') END
    UNION SELECT typname FROM pg_type
    WHERE typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^_?(reg|acl|pg_)'"""
_MYSQL_UNSAFE = """
    SELECT LOWER(routine_name) FROM information_schema.routines
    WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'"""
# Quotes and backslashes must mean what the parser took them for, and no result may be cut short.
_MYSQL_SETTINGS = f"SET SESSION sql_mode = '', group_concat_max_len = {CELL_CHARACTERS}"
_QUERY_SETTINGS = {
    "PostgreSQL": "SET LOCAL standard_conforming_strings = on; "
    "SET LOCAL cursor_tuple_fraction = 1; SET LOCAL jit = off",
    "MySQL": f"{_MYSQL_SETTINGS}, cte_max_recursion_depth = 4294967295",
    "MariaDB": f"{_MYSQL_SETTINGS}, max_recursive_iterations = 4294967295, "
    f"max_session_mem_used = {limits.DATABASE_MEMORY_BYTES}",
}
_BROKEN = "it is broken, or access is denied."
warnings.filterwarnings("ignore", "Did not recognize type", sqlalchemy.exc.SAWarning)


class Server(model.Engine):
    kind = "database"

    def __init__(self, url: Url) -> None:
        self._url = url
        self._pool: sqlalchemy.Engine | None = None
        self._lock = threading.Lock()
        self._backoff = 0.0, ""

    def read[Result](
        self, work: Callable[[Session], Result], call: Call, is_query: bool = False
    ) -> Result:
        call.check()
        until, problem = self._backoff
        if time.monotonic() < until:
            raise Unreadable(problem)
        outcome: concurrent.futures.Future[Result] = concurrent.futures.Future()

        def run() -> None:
            try:
                with self._connect() as connection:
                    outcome.set_result(work(_Session(connection, call)))
            except Exception as error:  # A driver's own error may hold the password.
                if not outcome.done():
                    outcome.set_exception(self._redacted(error, "the query failed", "Try again"))

        # The server enforces the deadline, unless it has frozen or the network has gone.
        threading.Thread(target=run, name="readroom-database", daemon=True).start()
        try:
            return outcome.result(_CONNECT_SECONDS + QUERY_SECONDS + 2)
        except TimeoutError:
            raise Unreadable("the database did not answer in time. Try again later.") from None
        finally:
            call.check()

    def _connect(self) -> sqlalchemy.Connection:
        began = time.monotonic()
        try:
            with self._lock:
                pool = self._pool = self._pool or _pool(self._url)
            return pool.connect()
        except Exception as error:
            advice = "Check the server and the URL; it is retried"
            failure = self._redacted(error, "the database cannot be reached", advice)
            if time.monotonic() - began > 1:  # Or every listing would wait for it.
                self._backoff = time.monotonic() + _REST_SECONDS, str(failure)
            raise failure from None

    def _redacted(self, error: Exception, what: str, advice: str) -> ReadroomError:
        if isinstance(error, ReadroomError):
            return error
        reason = _reason(error)
        for password in self._url.passwords:
            reason = reason.replace(password, "***")
        reason = humanize.one_line(reason.partition("\n")[0], 300).rstrip(".")
        return Unreadable(f"{what}: {reason}. {advice}.")


def _reason(error: Exception) -> str:
    cause = getattr(error, "orig", None) or error
    return str(cause.args[-1]) if cause.args else type(cause).__name__


def _pool(url: Url) -> sqlalchemy.Engine:
    options: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS}
    if url.driver.startswith("mysql"):
        options |= {"read_timeout": QUERY_SECONDS + 1, "write_timeout": QUERY_SECONDS}
    else:
        options |= {"client_encoding": "utf8", "prepare_threshold": None}
    return sqlalchemy.create_engine(
        f"{url.driver}://{url.rest}",
        connect_args=options,
        pool_pre_ping=True,
        pool_size=2,
        max_overflow=6,
        pool_timeout=QUERY_SECONDS,
    )


def _index(found: dict[str, Any]) -> model.Index:
    options = found.get("dialect_options", {})
    lengths = options.get("mysql_length") or options.get("mariadb_length") or {}
    names = found.get("expressions") or found["column_names"]
    parts = [f"{name}({lengths[name]})" if name in lengths else name for name in names]
    where = options.get("postgresql_where", "")
    return model.Index(found["name"], parts, bool(found["unique"]), where)


class _Session(Session):
    placeholder = "%s"

    def __init__(self, connection: sqlalchemy.Connection, call: Call) -> None:
        self._call = call
        self._connection, dialect = connection, connection.dialect
        self._quote = dialect.identifier_preparer.quote_identifier
        self._postgres = self.compares_rows = dialect.name == "postgresql"
        self._catalog: dict[str, tuple[str, str, bool]] = {}
        milliseconds = QUERY_SECONDS * 1000
        if self._postgres:
            # Only for this transaction, as a pooler may hand the connection on. The last two keep
            # a table without a key in one order.
            self.engine = "PostgreSQL"
            setup = [
                f"SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = {milliseconds}; "
                "SET LOCAL synchronize_seqscans = off; "
                "SET LOCAL max_parallel_workers_per_gather = 0"
            ]
        else:
            self.engine = "MariaDB" if getattr(dialect, "is_mariadb", False) else "MySQL"
            limit = f"max_execution_time = {milliseconds}"
            if self.engine == "MariaDB":
                limit = f"max_statement_time = {QUERY_SECONDS}"
            setup = [
                f"SET SESSION {limit}, lock_wait_timeout = {QUERY_SECONDS}",
                "START TRANSACTION READ ONLY",
            ]
        for step in setup:
            connection.exec_driver_sql(step)

    def names(self) -> list[str]:
        found = self._all(_POSTGRES_TABLES if self._postgres else _MYSQL_TABLES, ())
        self._catalog = {
            self._label(schema, name): (schema, name, bool(is_view))
            for schema, name, is_view in found
        }
        return list(self._catalog)

    def tables(self, names: Sequence[str]) -> list[Table]:
        inspector = sqlalchemy.inspect(self._connection)
        tables = [self._mysql_view(n) for n in names if self._catalog[n][2] and not self._postgres]
        names = sorted(set(names) - {view.name for view in tables})
        for schema in {self._catalog[name][0] for name in names}:
            labels = {self._catalog[n][1]: n for n in names if self._catalog[n][0] == schema}
            found = [
                get(schema=schema, filter_names=list(labels), kind=ObjectKind.ANY)
                for get in (
                    inspector.get_multi_pk_constraint,
                    inspector.get_multi_foreign_keys,
                    inspector.get_multi_indexes,
                    inspector.get_multi_check_constraints,
                    inspector.get_multi_table_comment,
                )
            ]
            for name, label in labels.items():
                table = self._bare_table(label)
                if (schema, name) not in found[0]:
                    tables.append(table._replace(problem=_BROKEN))
                    continue
                if table.is_view:
                    table = table._replace(sql=inspector.get_view_definition(name, schema))
                tables.append(self._describe(table, *(f.get((schema, name)) for f in found)))
        return sorted(map(self._in_fixed_order, tables), key=lambda table: table.name)

    def _in_fixed_order(self, table: Table) -> Table:
        """Wrap a view in a subquery, so that a page's LIMIT cannot change the order of ties."""
        # MySQL then stores the whole view first, so a view that is known not to sort is spared.
        if table.is_view and (self._postgres or re.search("^$|(order|group) by", table.sql, re.I)):
            return table._replace(quoted=f"(SELECT * FROM {table.quoted} LIMIT {1 << 62})")
        return table

    def cell(self, column: Column) -> str:
        name = "t." + self._quote(column.name)
        head, start = (f"substr({name}, 1, {n})" for n in (BLOB_HEAD_BYTES, CELL_CHARACTERS))
        if self._postgres and column.type == "bytea":
            is_binary = f"position(decode('0000', 'hex') IN {head}) > 0"
            start = f"CASE WHEN {is_binary} THEN '' ELSE encode({start}, 'hex') END"
            return f"convert_to(octet_length({name}) || ':' || {start}, 'UTF8')"
        if self._postgres:
            return f"left({name}::text, {CELL_CHARACTERS + 1})"
        if _MYSQL_BLOB.match(column.type):
            start = f"IF(INSTR({head}, x'0000'), '', HEX({start}))"
            return f"CAST(CONCAT(LENGTH({name}), ':', {start}) AS BINARY)"
        if column.type.startswith("bit"):
            return f"{name} + 0"
        return f"LEFT(CAST({name} AS CHAR), {CELL_CHARACTERS + 1})"

    def select(self, sql: str, values: Sequence[object]) -> Iterable[Sequence[Any]]:
        options = {"stream_results": True, "max_row_buffer": 50}
        with self._connection.exec_driver_sql(sql, tuple(values), options) as rows:
            yield from rows

    def query(
        self, sql: str, allows: Callable[[str], bool], offset: int, limit: int
    ) -> QueryResult:
        from readroom.sources.database import server_guard

        def resolve(schema: str, name: str) -> tuple[str, str]:
            label = self._label(schema or None, name)
            if label not in names and not self._postgres:
                label = next((other for other in names if other.lower() == label.lower()), label)
            if label not in names:
                raise BadRequest(f"{humanize.one_line(label)} is not a table that --rows allows.")
            if not allows(label):
                raise statement.withheld(label)
            return self._catalog[label][:2]

        def execute(command: str) -> None:
            with connection.engine.connect() as other:
                other.exec_driver_sql(command)

        names, connection = self.names(), self._connection
        raw: Any = connection.connection.driver_connection
        if self._postgres:
            unsafe = self._all(_POSTGRES_UNSAFE, [list(server_guard.FUNCTIONS)])
            sql = server_guard.rewrite(sql, "postgres", {name for (name,) in unsafe}, resolve)
            opening = server_statements.on_postgres(raw, sql)
        else:
            unsafe = self._all(_MYSQL_UNSAFE, ())
            sql = server_guard.rewrite(sql, "mysql", {name for (name,) in unsafe}, resolve)
            opening = server_statements.on_mysql(raw, sql, execute)
        try:
            connection.exec_driver_sql(_QUERY_SETTINGS[self.engine])
            with opening as running:
                result = statement.collect(running, offset, limit, QUERY_SECONDS, self._call)
            if self._postgres or result.is_lower_bound:
                return result
            # MySQL only warns where it has cut a value or made it NULL.
            found = dict.fromkeys(row[2] for row in raw.show_warnings()[:3])
            return result._replace(notes=[f"{self.engine} warns: {text}" for text in found])
        except connection.dialect.loaded_dbapi.Error as error:
            reason = humanize.one_line(_reason(error).partition("\n")[0], 300)
            if statement.TOO_LARGE in reason:
                raise BadRequest(statement.TOO_LARGE) from None
            raise BadRequest(f"{self.engine} says: {reason}") from None
        finally:
            connection.invalidate()  # No setting, and no late interrupt, may reach another request.

    def _all(self, sql: str, values: Sequence[object]) -> Sequence[Sequence[Any]]:
        return self._connection.exec_driver_sql(sql, tuple(values)).all()

    def _label(self, schema: str | None, name: str) -> str:
        # Quotes keep the table "a.b" apart from the table b of the schema a.
        is_default = schema in (None, self._connection.dialect.default_schema_name)
        parts = [name] if is_default else [str(schema), name]
        return ".".join(f'"{part}"' if "." in part else part for part in parts)

    def _bare_table(self, label: str) -> Table:
        schema, name, is_view = self._catalog[label]
        return Table(label, f"{self._quote(schema)}.{self._quote(name)}", is_view)

    def _mysql_view(self, label: str) -> Table:
        """Describe a MySQL view without SQLAlchemy, which needs the SHOW VIEW privilege."""
        address = self._catalog[label][:2]
        columns = self._columns(label)
        sql = "SELECT view_definition FROM information_schema.views"
        found = self._all(f"{sql} WHERE table_schema = %s AND table_name = %s", address)
        text, problem = "".join(row[0] or "" for row in found), "" if columns else _BROKEN
        return self._bare_table(label)._replace(columns=columns, sql=text, problem=problem)

    def _columns(self, label: str) -> list[Column]:
        query = _POSTGRES_COLUMNS if self._postgres else _MYSQL_COLUMNS
        return list(map(Column._make, self._all(query, self._catalog[label][:2])))

    def _describe(self, table: Table, *reflected: Any) -> Table:
        primary, foreign, indexes, checks, comment = reflected
        if self.engine == "MariaDB":  # With those that are written beside a column.
            found = self._all(_MARIADB_CHECKS, self._catalog[table.name][:2])
            checks = [{"sqltext": clause} for (clause,) in found]
        table = table._replace(
            columns=self._columns(table.name),
            primary_key=primary["constrained_columns"] if primary else (),
            foreign_keys=[
                model.ForeignKey(
                    link["constrained_columns"],
                    self._label(link["referred_schema"], link["referred_table"]),
                    link["referred_columns"],
                    link.get("options", {}).get("ondelete", ""),
                )
                for link in foreign or ()
            ],
            indexes=list(map(_index, indexes or ())),
            checks=[check["sqltext"] for check in checks or ()],
            comment=(comment and comment["text"]) or "",
        )
        usable = {
            column.name
            for column in table.columns
            if not column.nullable and (self._postgres or not column.type.startswith(_MYSQL_NO_KEY))
        }
        unique = (
            index["column_names"]
            for index in indexes or ()
            if index["unique"] and "postgresql_where" not in index.get("dialect_options", {})
        )
        key = next((k for k in (table.primary_key, *unique) if k and usable.issuperset(k)), ())
        types = {column.name: column.type for column in table.columns}
        return table._replace(key=[self._key(name, types[name]) for name in key])

    def _key(self, name: str, kind: str) -> model.Key:
        value = "t." + self._quote(name)
        if self._postgres:  # It reads any type back from its text.
            return model.Key(name, value, f"{value}::text")
        # The driver's own form of a TIME is not one that the server reads.
        selected = f"CAST({value} AS CHAR)" if kind.startswith("time") else value
        return model.Key(name, value, selected)
