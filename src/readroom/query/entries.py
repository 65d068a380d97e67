"""Build the SQL that turns a text's lines into a table with one row for each log entry."""

import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from readroom.core.call import Call
from readroom.core.json import as_object
from readroom.formats.logs import LogFormat, sql
from readroom.formats.logs.detection import Layout
from readroom.formats.logs.rules import SURE_ENTRY
from readroom.query import engine
from readroom.query.engine import literal, quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Database

COLUMNS = "uri", "line", "time", "level", "pattern", "text"
COSTLY = {"time", "pattern"}
COMBINATIONS = [frozenset(c) for n in (2, 1, 0) for c in itertools.combinations(sorted(COSTLY), n)]
# In a text that has no times, each line is an entry.
PLAIN = LogFormat((Layout("", "", r"\b(FATAL|ERROR|WARN(?:ING)?|INFO|DEBUG)\b"),), 0, 2000, 12)
_STARTS = "(starts OR rowid = 0)"
_FIRST_LINE = "split_part(text, chr(10), 1)"


class Rules(NamedTuple):
    """The settings for parsing a text into rows, such as its log format."""

    log: LogFormat
    is_json: bool  # Each entry's fields are columns too.

    def costly(self, name: str) -> str:
        """Return the SQL that computes `time` or `pattern` from an entry's first line, `head`."""
        if name == "pattern":
            return sql.pattern(self.log, "head")
        return "NULL::TIMESTAMP" if self.log == PLAIN else sql.time(self.log, "head")


def convert(_: Call, source: Path, path: Path, rules: Rules, added: frozenset[str]) -> list[str]:
    """Write log entries to a Parquet file, with the computed columns `added`. Runs in a worker.

    `source` is a text file or an earlier Parquet copy. Returns sample lines that were treated as
    continuation lines, but start entries in another log format.
    """
    strays = []
    with engine.connect(path.parent) as database:
        if source.suffix == ".parquet":
            rows = f"SELECT *, {_FIRST_LINE} AS head FROM read_parquet({literal(source)})"
        else:
            strays = _split(database, source, rules)
            source.unlink()
            rows = f"SELECT rowid + 1 AS line, {sql.level(rules.log, 'head')} AS level, head, "
            rows += "coalesce(whole, head) AS text"
            rows += f"{_fields(database) if rules.is_json else ''} FROM lines WHERE {_STARTS}"
        more = "".join(f", {rules.costly(name)} AS {name}" for name in added)
        copy = f"COPY (SELECT * EXCLUDE head{more} FROM ({rows})) TO {literal(path)}"
        database.execute(f"{copy} (dictionary_size_limit 2000, write_bloom_filter false)")
    return strays


def _split(database: "Database", source: Path, rules: Rules) -> list[str]:
    """Load a text file into the table `lines`, and return sample entries in other log formats.

    The row of a multi-line entry's first line has the entry's full text in the column `whole`.
    """
    starts = "head ^@ '{' OR " * rules.is_json + sql.starts_entry(rules.log, "head")
    # Splitting inside unnest() itself is fifty times slower.
    parts = f"SELECT string_split(content, chr(10))[:-2] parts FROM read_text({literal(source)})"
    database.execute(f"""
        CREATE TABLE lines AS SELECT head, {starts} AS starts, NULL::VARCHAR AS whole
        FROM (SELECT unnest(parts) AS head FROM ({parts}))""")
    if not database.execute("FROM lines WHERE NOT starts LIMIT 1").fetchall():
        return []
    database.execute(f"""
        UPDATE lines SET whole = head || chr(10) || rest FROM (
            SELECT first.n, string_agg(later.head, chr(10) ORDER BY later.n) AS rest
            FROM (SELECT rowid AS n, head FROM lines WHERE NOT starts) later
            ASOF JOIN (SELECT rowid AS n FROM lines WHERE {_STARTS}) first ON later.n > first.n
            GROUP BY 1)
        WHERE lines.rowid = n""")
    strays = f"FROM lines WHERE NOT starts AND regexp_matches(head, {literal(SURE_ENTRY)})"
    return [row[0][:1024] for row in database.execute(f"{strays} LIMIT 20").fetchall()]


def _fields(database: "Database") -> str:
    """Return extra select-list items, one for each JSON field in the table `lines`."""
    objects = "if(head ^@ '{' AND json_valid(head), head, '{}')"
    ((text, has_long),) = database.execute(
        rf"SELECT json_group_structure({objects}::JSON), bool_or(head SIMILAR TO '.*: ?\d{{19}}.*')"
        " FROM lines"
    ).fetchall()
    # Unsigned numbers cannot be subtracted. A field of several types is easiest to use as text.
    renamed = {"NULL": "VARCHAR", "JSON": "VARCHAR"} | ({} if has_long else {"UBIGINT": "BIGINT"})

    def typed(shape: object) -> object:
        if isinstance(shape, dict):
            is_struct = len({key.lower() for key in shape if key}) == len(shape) > 0
            return {key: typed(one) for key, one in shape.items()} if is_struct else "VARCHAR"
        return (
            list(map(typed, shape)) if isinstance(shape, list) else renamed.get(str(shape), shape)
        )

    shapes = {key: typed(one) for key, one in as_object(json.loads(text or "{}")).items() if key}
    paths = (literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in shapes)
    values = f"json_extract({objects}, [{', '.join(paths)}])"
    reserved = {*COLUMNS, "head", "part_", "file_index"}
    return "".join(
        f", json_transform({values}[{at}], {literal(json.dumps(shape))}) "
        f"AS {quoted('json_' * (key.lower() in reserved) + key)}"
        for at, (key, shape) in enumerate(shapes.items(), 1)
    )


def view(uri: str, files: str, before: list[int], rules: Rules, stored: frozenset[str]) -> str:
    """Return a SELECT over a text's Parquet segments. `before` has each segment's line offset."""
    values = {name: rules.costly(name) for name in COSTLY - stored}
    values |= {"uri": literal(uri), "line": f"line + {before}[part_::INT + 1]"}
    own = ", ".join(f"{values.get(name, name)} AS {name}" for name in COLUMNS)
    fields = f", COLUMNS(lambda c: c NOT IN {(*COLUMNS, 'head', 'part_')})" * rules.is_json
    rows = f"read_parquet({files}, union_by_name = {rules.is_json}, hive_partitioning = false)"
    inner = f"SELECT *, file_index AS part_, {_FIRST_LINE} AS head FROM {rows}"
    return f"SELECT {own}{fields} FROM ({inner})"
