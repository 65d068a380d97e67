"""Route a statement to a database's own engine, or to DuckDB."""

import contextlib
import json
import pickle
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from readroom.catalog.catalog import Catalog
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import Argument, BadRequest, TransientError
from readroom.core.source import Queryable, QueryResult
from readroom.query import engine, statement, store
from readroom.query.loading import Loader

type Row = Sequence[object]

_AMBIGUOUS = re.compile(r'\A(?:NULL)?\Z|\A[" ]| \Z|[\x00-\x1f\x85\u2028\u2029]')


class Answer(NamedTuple):
    """A statement's metadata and rows. Iterate over the rows once, inside the `query` block."""

    about: QueryResult
    rows: Iterator[Row]


@contextlib.contextmanager
def query(catalog: Catalog, uri: str, sql: str, limit: int | None, call: Call) -> Iterator[Answer]:
    """Run one SELECT, and yield an `Answer` with every row, or with at most `limit` rows.

    With a `limit`, a database may return fewer rows if they are large.
    """
    if len(sql) > limits.SQL_CHARACTERS:
        raise BadRequest(Argument("sql"), f" is over {limits.SQL_CHARACTERS:,} characters.")
    if "\0" in sql or sql != sql.encode("utf-8", "replace").decode():
        raise BadRequest(Argument("sql"), " holds a NUL or half a character. Remove it.")
    source, base, _ = catalog.locate(uri, call)
    most = limit or sys.maxsize // 2
    if isinstance(source, Queryable) and (first := source.query(base, sql, 0, most, call)):
        yield Answer(first, iter(first.rows) if limit else _pages(source, base, sql, first, call))
        return
    names = engine.POOL.run(limits.QUERY_SECONDS, statement.check, call, sql)
    with store.scratch() as folder:
        loader = Loader(catalog, folder, names.columns, call)
        try:
            views = loader.load(uri)
            for other in sorted({name[0] for name in names.tables if "://" in name[0]}):
                views += loader.load(other, other)
        except OSError as error:
            reason = f"The data could not be copied for the query: {error.strerror}."
            raise TransientError(f"{reason} Make room in the cache, and try again.") from None
        arguments = folder, views, sql, names, limit
        result = engine.POOL.run(limits.QUERY_SECONDS, engine.run, call, *arguments)
        notes = dict.fromkeys([*loader.notes, *(result.notes if loader.is_masking else ())])
        with contextlib.closing(_stored(folder / engine.ROWS_FILE)) as rows:
            yield Answer(result._replace(notes=list(notes)), rows)


def as_text(value: object) -> str:
    """Return a value that is not NULL as SQL clients print it."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_cell(value: object) -> str:
    """Format a value on one line, JSON-quoted if it is ambiguous, such as empty text or "NULL"."""
    if value is None:
        return "NULL"
    text = as_text(value)
    return json.dumps(text, ensure_ascii=False) if _AMBIGUOUS.search(text) else text


def _pages(source: Queryable, uri: str, sql: str, page: QueryResult, call: Call) -> Iterator[Row]:
    done = 0
    while page.rows:
        yield from page.rows
        if (done := done + len(page.rows)) >= page.total and not page.is_lower_bound:
            return
        page = source.query(uri, sql, done, sys.maxsize // 2, call) or page._replace(rows=())


def _stored(path: Path) -> Generator[Row]:
    with path.open("rb") as file:
        while file.peek(1):
            yield from pickle.load(file)
