"""Check a caller's SQL with DuckDB's own parser, before anything is loaded. Runs in a worker.

The connection is locked as well. This check keeps out what locking leaves: writes to the private
copies, and the functions and views that show a path or a setting.
"""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.json import Json

_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_INTERNAL = re.compile(
    r"(duckdb|pragma|pg|sqlite)_.*|current_setting|getenv|getvariable|write_log|json_\w*serialize\w*",
    re.IGNORECASE,
)
_ONE_SELECT = "Only one SELECT can be run, which may start with WITH."


class Names(NamedTuple):
    """The tables and columns that a statement refers to."""

    tables: set[tuple[str, ...]]  # Each with its qualifiers. The names of WITH are left out.
    columns: set[str]  # In lower case, with "*" if it is used.


def check(_: Call, sql: str) -> Names:
    """Return the tables and columns in `sql`. Raises `BadRequest` unless it is a safe SELECT."""
    ((text,),) = _parser().execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    tree = json.loads(text)
    if tree.get("error_type") == "parser":
        raise BadRequest(f"The SQL cannot be parsed: {tree['error_message']}")
    if len(tree.get("statements", ())) != 1:
        raise BadRequest(_ONE_SELECT)
    names, defined = Names(set(), set()), set()
    for node in _nodes(tree):
        _check_node(node)
        if node.get("type") == "BASE_TABLE":
            names.tables.add(tuple(node["qualified_name"]["path"]))
        names.columns.update(map(str.lower, node.get("column_names") or ()))
        names.columns.update("*" * (node.get("type") == "STAR"))
        defined |= {one["key"].lower() for one in node.get("cte_map", {}).get("map", ())}
    # Out of its scope, such a name would reach the built-in view.
    defined = {name for name in defined if not _INTERNAL.fullmatch(name)}
    return names._replace(tables={t for t in names.tables if t[1:] or t[0].lower() not in defined})


@functools.cache
def _parser() -> Any:
    import duckdb

    return duckdb.connect(config={"enable_external_access": False, "threads": 1})


def _check_node(node: Json) -> None:
    kind, function = str(node.get("type")), str(node.get("function_name"))
    if kind.endswith("_QUERY_NODE") or (kind == "SHOW_REF" and not node.get("query")):
        raise BadRequest(_ONE_SELECT)  # WITH can hold a DELETE, and SHOW parses as a SELECT.
    if _INTERNAL.fullmatch(function):
        raise BadRequest(f"{function}() is not allowed, as it reaches beyond the data.")
    if kind == "TABLE_FUNCTION":
        function = str(node["function"].get("function_name"))
        if function.lower() not in _TABLE_FUNCTIONS:
            raise BadRequest(
                f"{function}() is not allowed. To read another resource, quote its URI, as in "
                f"FROM 'room://data/a.csv'. The table functions are {', '.join(_TABLE_FUNCTIONS)}."
            )


def _nodes(tree: object) -> Iterator[Json]:
    waiting = [tree]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
