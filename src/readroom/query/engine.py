"""Run validated SQL in a worker, in a sandboxed DuckDB that can read only one private folder."""

import contextlib
import os
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from readroom.core import humanize, limits, worker
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError, Unreadable
from readroom.core.source import QueryResult
from readroom.formats import masking
from readroom.formats.tables import literal as literal
from readroom.formats.tables import quoted as quoted
from readroom.query import decimals
from readroom.query.statement import Names

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

ROWS_FILE = "rows"
WORKERS = 2
_ADVICE = "Filter or aggregate, so that it handles fewer rows."
POOL = worker.Pool("the query", _ADVICE, WORKERS, 4 * limits.QUERY_MEMORY_BYTES)
_BATCH_ROWS = 1000
_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "python_enable_replacements": False,
    "memory_limit": f"{limits.QUERY_MEMORY_BYTES}B",
    "max_temp_directory_size": f"{limits.QUERY_TEMPORARY_BYTES}B",
}


class View(NamedTuple):
    """A DuckDB view over a resource's private copy, which the caller's SQL uses as a table."""

    name: tuple[str, ...]  # With its schema, if it has one.
    select: str
    is_json: bool


@contextlib.contextmanager
def connect(folder: Path, threads: int = 1) -> Iterator["Database"]:
    """Open an empty DuckDB that can access only `folder`. DuckDB's errors become `Unreadable`."""
    import duckdb

    own = {"threads": threads, "temp_directory": str(folder / f"spill-{os.getpid()}")}
    try:
        with duckdb.connect(config={**_SETTINGS, **own}) as database:  # type: ignore[dict-item]
            database.execute(
                f"SET allowed_directories = [{literal(folder)}]; SET TimeZone = 'UTC';"
                "SET enable_external_access = false; SET enable_progress_bar = false;"
                "SET parquet_metadata_cache = true; SET lock_configuration = true"
            )
            yield database
    except duckdb.OutOfMemoryException:
        memory, disk = map(humanize.size, (limits.QUERY_MEMORY_BYTES, limits.QUERY_TEMPORARY_BYTES))
        reason = f"the query needs over {memory} of memory or {disk} of temporary disk."
        raise Unreadable(f"{reason} {_ADVICE}") from None
    except duckdb.Error as error:
        roots = {form for path in (folder, folder.resolve()) for form in (path, path.as_posix())}
        paths = "|".join(re.escape(str(root)) + r"[\w./\\-]*" for root in roots)
        reason = re.sub(paths, "(copy)", str(error).partition("\n\nLINE ")[0])
        raise Unreadable(reason[:800]) from None


def run(
    _: Call, folder: Path, views: Sequence[View], sql: str, names: Names, limit: int | None
) -> QueryResult:
    """Run `sql`, pickle up to `limit` rows to `ROWS_FILE`, and return the result's metadata."""
    tables = []
    try:
        with connect(folder, min(4, os.process_cpu_count() or 1)) as database:
            for view in views:
                if view.name[1:]:
                    database.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(view.name[0])}")
                select = view.select
                select = decimals.exact(database, select, names.columns) if view.is_json else select
                database.execute(f"CREATE VIEW {'.'.join(map(quoted, view.name))} AS {select}")
            known = {str(view.name).lower() for view in views}
            try:
                if unknown := sorted(one for one in names.tables if str(one).lower() not in known):
                    name = humanize.one_line(".".join(unknown[0]))
                    raise BadRequest(f"There is no table {name}.")
                return _select(database, sql, folder / ROWS_FILE, limit)
            except Exception:
                tables = [_described(database, view) for view in views]
                raise
    except ReadroomError as error:
        listed = "\n".join(tables)[:4000]
        raise BadRequest(f"{error}\nTables:\n{listed}" if tables else str(error)) from None


def _described(database: "Database", view: View) -> str:
    def shown(name: str) -> str:
        return name if name.isidentifier() else quoted(name)

    found = database.execute(f"DESCRIBE {'.'.join(map(quoted, view.name))}").fetchall()
    columns = ", ".join(f"{shown(name)} {kind}" for name, kind, *_ in found)
    return humanize.one_line(f"{'.'.join(map(shown, view.name))}({columns})", 2000)


def _select(database: "Database", sql: str, path: Path, limit: int | None) -> QueryResult:
    result = database.sql(sql)
    forms, readers = zip(*(_transfer(kind.id) for kind in result.types), strict=True)
    texts = ", ".join(form.format(at) for at, form in enumerate(forms, 1))
    source = f"FROM query({literal(sql)})"
    cells = database.execute(f"SELECT {texts} {source}")
    most, count = limits.WHOLE_READ_BYTES if limit else limits.QUERY_TEMPORARY_BYTES, 0
    notes: list[str] = []
    with path.open("wb") as file:
        while batch := cells.fetchmany(_BATCH_ROWS):
            if file.tell() > most or count >= (limit or count + 1):
                if not limit:
                    raise Unreadable(f"the result is over {humanize.size(most)}. {_ADVICE}")
                ((count,),) = database.execute(f"SELECT count(*) {source}").fetchall()
                break
            rows = [[v and read(v) for v, read in zip(row, readers, strict=True)] for row in batch]
            file.write(data := pickle.dumps(rows))
            notes = [masking.NOTE] if b"***" in data else notes
            count += len(rows)
    return QueryResult(result.columns, (), count, notes=notes)


def _transfer(kind: str) -> tuple[str, Callable[[str], object]]:
    """Return a SQL template that casts a column of this type to text, and a parser for the text."""
    if kind in ("list", "array", "struct", "map"):
        return "to_json(#{})::VARCHAR", str
    readers: dict[str, Callable[[str], object]] = {"decimal": Decimal, "boolean": "true".__eq__}
    readers |= {"double": float, "float": float}
    return "#{}::VARCHAR", int if kind.endswith(("int", "integer")) else readers.get(kind, str)
