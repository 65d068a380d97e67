"""Run a caller's SQL on any engine: fetch a page of rows, count the rest, and apply a timeout."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from readroom.core import humanize, limits
from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.source import QueryResult

ADVICE = "Narrow it with WHERE, or ask for less."
ONE_SELECT = "Only one SELECT, which may start with WITH, can be run."
TOO_LARGE = f"A row is over {limits.DATABASE_ROW_BYTES // limits.MIB} MiB. Select less of it."
_SKIP_ROWS = 1000


class Statement(NamedTuple):
    """A validated SQL statement that is ready to run."""

    start: Callable[[], Sequence[str]]  # Returns the names of its columns.
    fetch: Callable[[int], Sequence[Sequence[Any]]]  # Returns at most so many rows; [] at the end.
    skip: Callable[[int], int]  # Passes over at most so many rows, and returns how many.
    interrupt: Callable[[], object]  # Called from another thread.


def withheld(table: str) -> BadRequest:
    name = humanize.one_line(table, 200)
    return BadRequest(f"The rows of {name} are not served. The user can allow a table with --rows.")


def collect(
    statement: Statement, offset: int, limit: int, seconds: float, call: Call
) -> QueryResult:
    """Return rows from `offset`. The statement is interrupted when time is up or `call` ends."""
    end, done = time.monotonic() + seconds, threading.Event()

    def is_over() -> bool:
        return call.cancelled or time.monotonic() > end

    def watch() -> None:
        while not done.wait(0.05):
            if is_over():  # Again and again, as an interrupt between two fetches is lost.
                with contextlib.suppress(Exception):
                    statement.interrupt()

    rows: list[Sequence[Any]] = []
    total = size = 0
    watcher = threading.Thread(target=watch, name="readroom-deadline", daemon=True)
    watcher.start()
    try:
        columns = statement.start()
        while total < offset and not is_over():
            if not (skipped := statement.skip(min(offset - total, _SKIP_ROWS))):
                break
            total += skipped
        while not is_over():
            is_full = len(rows) == limit or size > limits.DATABASE_RESULT_BYTES
            if not is_full:
                rows += (batch := statement.fetch(limit - len(rows)))
                size += sum(map(_size, batch))
            step = _SKIP_ROWS if total > offset + len(rows) else 1  # One more proves a bound.
            if not (count := statement.skip(step) if is_full else len(batch)):
                return QueryResult(columns, rows, total)
            total += count
            if is_full:
                end = min(end, time.monotonic() + limits.DATABASE_COUNT_SECONDS)
    except Exception:
        if not is_over():
            raise
    finally:
        done.set()
        watcher.join()
    call.check()
    if total <= offset + len(rows):
        raise BadRequest(f"The query took over {seconds:g} s. {ADVICE}")
    return QueryResult(columns, rows, total, is_lower_bound=True)


def _size(row: Sequence[object]) -> int:
    """Estimate a row's size in memory, or raise if the row exceeds the size limit."""
    size = sum(len(value) for value in row if isinstance(value, str | bytes))
    if size > limits.DATABASE_ROW_BYTES:
        raise BadRequest(TOO_LARGE)
    return size + 50 * len(row)
