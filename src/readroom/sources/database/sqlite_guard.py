"""Decide whether a caller's statement may run on a SQLite database.

The statement is compiled, under an authorizer, against an empty database that has only the allowed
tables. An authorizer on the real one would not do: it is never asked about the columns of `USING`
or `NATURAL`, and cannot tell an allowed view from a common table expression of the same name.
"""

import contextlib
import re
import sqlite3
from collections.abc import Mapping, Sequence

from readroom.core.errors import BadRequest
from readroom.formats.tables import quoted as quote
from readroom.sources.database.statement import ONE_SELECT, withheld

_SELECT = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*+(?:select|with|values)\b", re.I | re.DOTALL)
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_FULL_TEXT = {"match", "bm25", "highlight", "snippet"}
_MISSING = "withheld:"


def check(sql: str, tables: Mapping[str, Sequence[str] | None]) -> None:
    """Raise unless `sql` reads only allowed tables.

    `tables` maps each table's name to its columns, or to None if its rows are withheld.
    """
    if not _SELECT.match(sql):
        raise BadRequest(ONE_SELECT)
    with contextlib.closing(sqlite3.connect(":memory:")) as empty:
        # A virtual table such as dbstat exists in every database, unless its name is taken.
        modules = [name for (name,) in empty.execute("PRAGMA module_list") if name[:4] != "json"]
        taken = {name.lower() for name in tables}
        barred = {*modules, *re.findall(r"pragma_\w+", sql.lower())} - taken
        empty.execute("PRAGMA writable_schema = 1")  # Some of those names are reserved.
        for name, columns in {**dict.fromkeys(barred), **tables}.items():
            if columns:
                empty.execute(f"CREATE TABLE {quote(name)} ({', '.join(map(quote, columns))})")
            else:
                empty.execute(
                    f"CREATE VIEW {quote(name)} AS SELECT 1 FROM {quote(_MISSING + name)}"
                )
        functions = {row[0] for row in empty.execute("PRAGMA function_list") if row[1]}
        functions = (functions | _FULL_TEXT) - {"load_extension"}

        def authorize(action: int, _: str | None, name: str | None, *__: str | None) -> int:
            is_known = action == sqlite3.SQLITE_FUNCTION and (name or "").lower() in functions
            return sqlite3.SQLITE_OK if is_known or action in _READING else sqlite3.SQLITE_DENY

        empty.set_authorizer(authorize)
        try:
            program = empty.execute(f"EXPLAIN {sql}").fetchall()
        except sqlite3.Error as error:
            if _MISSING in str(error):
                raise withheld(str(error).partition(_MISSING)[2]) from None
            if str(error) == "not authorized" or "one statement" in str(error):
                raise BadRequest(ONE_SELECT) from None
            raise
    # sqlite_master starts on page 1. Its fifth column holds the definitions, with their secrets.
    master = {step[2] for step in program if step[1] == "OpenRead" and step[3] == 1}
    if any(step[1] == "Column" and step[2] in master and step[3] == 4 for step in program):
        raise BadRequest("sqlite_master.sql is not served. Read the database for its definitions.")
