"""Run a checked statement through psycopg or PyMySQL, with only a few rows in memory at a time."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from readroom.core import limits
from readroom.sources.database.statement import TOO_LARGE, Statement

_POSTGRES_EXACT = {16, 17, 20, 21, 23, 700, 701, 1700}  # The OIDs of boolean, bytea and numbers.
_MYSQL_TIMES = {7, 10, 11, 12}


@contextlib.contextmanager
def on_postgres(connection: Any, sql: str) -> Iterator[Statement]:
    from psycopg.types.string import TextLoader

    cursor = connection.cursor()
    # The driver holds a whole row, so the server fails on a huge one, by a cast that says why.
    size = f"octet_length(ROW(t.*)::text) > {limits.DATABASE_ROW_BYTES}"
    guard = f"(CASE WHEN {size} THEN '{TOO_LARGE}' ELSE 'true' END)::boolean"

    def start() -> Sequence[str]:
        query = f"SELECT t.* FROM (SELECT * FROM ({sql}) t OFFSET 0) t WHERE {guard}"
        # The binary protocol takes only one statement.
        cursor.execute(f"DECLARE result NO SCROLL CURSOR FOR {query}", binary=True)
        columns = cursor.execute("FETCH 0 FROM result").description or ()
        for kind in {column.type_code for column in columns} - _POSTGRES_EXACT:
            cursor.adapters.register_loader(kind, TextLoader)  # Python's types would round some.
        return [column.name for column in columns]

    yield Statement(
        start,
        lambda count: cursor.execute(f"FETCH {min(count, 20)} FROM result").fetchall(),
        lambda count: cursor.execute(f"MOVE {count} FROM result").rowcount,
        lambda: connection.cancel_safe(timeout=2),
    )


@contextlib.contextmanager
def on_mysql(connection: Any, sql: str, execute: Callable[[str], object]) -> Iterator[Statement]:
    """Yield a streaming MySQL `Statement`. `execute` sends KILL QUERY on a second connection."""
    from pymysql.cursors import SSCursor  # type: ignore[import-untyped]

    cursor = connection.cursor(SSCursor)
    connection.decoders = {k: v for k, v in connection.decoders.items() if k not in _MYSQL_TIMES}

    def start() -> Sequence[str]:
        cursor.execute(sql)
        return [column[0] for column in cursor.description]

    def skip(count: int) -> int:
        return sum(1 for _ in zip(range(count), cursor, strict=False))

    kill = f"KILL QUERY {connection.thread_id()}"
    try:
        yield Statement(start, lambda _: cursor.fetchmany(1), skip, lambda: execute(kill))
    finally:
        with contextlib.suppress(Exception):
            if cursor.fetchone():  # Closing reads every remaining row.
                execute(kill)
            cursor.close()
