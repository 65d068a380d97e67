"""Read a table's rows from a cursor onwards, by keyset pagination.

`?after=` carries a row's position and its key. The key decides where there is one, so a page costs
the same anywhere in a table, and writes between pages neither repeat nor skip a row. Its values are
only ever bound as parameters.
"""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from readroom.core.errors import BadRequest
from readroom.sources.database.model import Session, Table

_TOKEN_CHARACTERS = 1000


class RowCursor(NamedTuple):
    """A position in a table: the number of rows read so far, and the last row's key."""

    position: int = 0
    key: Sequence[object] = ()

    def token(self) -> str:
        plain = [{"x": part.hex()} if isinstance(part, bytes) else part for part in self.key]
        try:
            data = json.dumps(plain, ensure_ascii=False, separators=(",", ":"), default=str)
            key = base64.urlsafe_b64encode(data.encode()).decode().rstrip("=")
        except UnicodeEncodeError:  # Text that is not UTF-8 cannot be bound again.
            key = ""
        usable = self.key and key and len(key) <= _TOKEN_CHARACTERS
        return f"{self.position}.{key}" if usable else str(self.position)

    @classmethod
    def parse(cls, token: str) -> "RowCursor":
        position, dot, key = token.partition(".")
        try:
            parts = json.loads(base64.urlsafe_b64decode(key + "==")) if dot else []
            if not isinstance(parts, list) or not 0 <= int(position) < 1 << 62:
                raise ValueError
            return cls(int(position), [_key_value(part) for part in parts])
        except (ValueError, TypeError, KeyError, RecursionError):
            raise _bad_token() from None


def rows(
    session: Session, table: Table, after: RowCursor, limit: int
) -> Iterator[tuple[Sequence[object], Sequence[object]]]:
    """Yield the key and the values of up to `limit` rows that follow the cursor."""
    if after.key and len(after.key) != len(table.key):
        raise _bad_token()
    selected = [*(part.selected for part in table.key), *map(session.cell, table.columns)]
    ordered = [part.ordered for part in table.key]
    sql = f"SELECT {', '.join(selected) or 'NULL'} FROM {table.quoted} AS t"
    values: Sequence[object] = ()
    if after.key:
        condition, values = _after_condition(session, ordered, after.key)
        sql += f" WHERE {condition}"
    if ordered:
        sql += f" ORDER BY {', '.join(ordered)}"
    sql += f" LIMIT {limit} OFFSET {0 if after.key else after.position}"
    for row in session.select(sql, values):
        yield row[: len(ordered)], row[len(ordered) :]


def _after_condition(
    session: Session, ordered: Sequence[str], key: Sequence[object]
) -> tuple[str, Sequence[object]]:
    mark = session.placeholder
    if session.compares_rows:
        return f"({', '.join(ordered)}) > ({', '.join(mark for _ in key)})", key
    cases = (
        " AND ".join([*(f"{same} = {mark}" for same in ordered[:at]), f"{part} > {mark}"])
        for at, part in enumerate(ordered)
    )
    return " OR ".join(cases), [value for at in range(len(key)) for value in key[: at + 1]]


def _key_value(part: object) -> object:
    if isinstance(part, dict):
        return bytes.fromhex(part["x"])
    if isinstance(part, str):
        return part.encode().decode()  # Refuses half a surrogate pair.
    if isinstance(part, int | float):
        return part
    raise ValueError


def _bad_token() -> BadRequest:
    return BadRequest(
        "`after` is not a place in this table as it is now. "
        "Copy the next page's URI exactly, or leave `?after=` out to start again."
    )
