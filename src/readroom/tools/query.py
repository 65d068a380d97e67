"""The query tool. It returns a SQL result as tab-separated text, paged from a cached copy."""

import itertools
import re

from readroom.catalog import paging
from readroom.catalog.catalog import Catalog
from readroom.core import humanize, limits, profiles, uris
from readroom.core.call import Call
from readroom.core.errors import Changed
from readroom.core.source import Body, MemoryBody
from readroom.formats.text import Text
from readroom.tools.definition import CURSOR, Tool, argument
from readroom.tools.result import NextCall, Result, as_of, content_budget

_NOTES_SHARE = 0.3  # Of a client's budget.


def query(catalog: Catalog, call: Call, uri: str, sql: str, cursor: str = "") -> Result:
    key, snapshot = f"{uri} {sql.encode('utf-8', 'replace').hex()}", 0
    if cursor:
        snapshot = paging.snapshot_in(cursor)
    # Without its snapshot the statement runs again, and the cursor checks that the pages join.
    if not (table := catalog.snapshots.get(snapshot, key, call)):
        table, snapshot = _table(catalog, uri, sql, call), 0
    text, tool = Text(table, call), catalog.tool_name("query_resources")
    try:
        start = paging.resume(cursor, table) if cursor else text.start
    except Changed:
        raise Changed(
            "The result has changed since the last page, so the next would not join it. "
            "Start again, without `cursor`."
        ) from None

    budget, about = profiles.identify(call.client_name).budget, table.info.meta or {}
    notes = [f"columns: {about['columns']}"] if cursor else list(about["notes"])
    while len(notes) > 1 and budget.load("\n".join(notes)) > _NOTES_SHARE:
        notes[-2:] = ["note: more notes do not fit. Query fewer files to see them"]
    same = {"uri": uri, "sql": sql}
    page = paging.cut(
        text, start, content_budget(budget, about["title"], *notes, str(NextCall(tool, same)))
    )
    title, more = about["title"], None
    if cursor or not page.at_end:
        title += f", showing {max(1, start.line - 1):,}-{start.line + page.lines - 2:,}"
    if not page.at_end:
        after = paging.cursor_after(
            page, table, snapshot or catalog.snapshots.keep(table, key, call)
        )
        more = NextCall(tool, {**same, "cursor": after})
    return Result([title, about["time"], *notes], page.content, more=more)


def outline_of(catalog: Catalog, uri: str, body: Body, call: Call) -> Result | None:
    """Return the outline of a Parquet or non-log JSON Lines file, or None for other files."""
    from readroom.formats.outline import syntaxes, tables
    from readroom.query import answer, loading

    if not loading.is_records(body) or syntaxes.is_log(Text(body, call)):
        return None
    with answer.query(catalog, uri, "DESCRIBE data", 1000, call) as (_, rows):
        columns = [f"{name} {kind}" for name, kind, *_ in rows]
    with answer.query(catalog, uri, "FROM data", 1, call) as (result, rows):
        first = [
            humanize.one_line(" | ".join(map(answer.as_cell, r)), 300)
            for r in itertools.islice(rows, 3)
        ]
    content = tables.described("data", result.total, columns, first, result.notes)
    return Result([f"{humanize.one_line(uri, 300)}, outline", as_of("read")], content)


def with_call(catalog: Catalog, uri: str, outline: Result) -> Result:
    """Add a query tool call to an outline's header, if the outline suggests a SQL statement."""
    from readroom.formats.outline.tables import EXAMPLE

    if not (found := re.search(f"(?m)^{EXAMPLE}(.*)", outline.content)):
        return outline
    query = NextCall(catalog.tool_name("query_resources"), {"uri": uri, "sql": found[1]}, "query")
    return outline._replace(header=[*outline.header, str(query)])


def _table(catalog: Catalog, uri: str, sql: str, call: Call) -> Body:
    """Run SQL and return tab-separated rows. The tool result's header is in the body's `meta`."""
    from readroom.query import answer  # Imported here, so that a server starts without it.

    with answer.query(catalog, uri, sql, limits.QUERY_ROWS, call) as (result, rows):
        lines = [
            "\t".join(map(answer.as_cell, row)) for row in itertools.chain([result.columns], rows)
        ]
    total = "at least " * result.is_lower_bound + humanize.counted(result.total, "row")
    notes = [*result.notes, *catalog.warnings()]
    if len(lines) <= result.total:
        kept = humanize.counted(len(lines) - 1, "row")
        notes.insert(0, f"pages end after {kept}. Aggregate, or use ORDER BY, LIMIT and OFFSET")
    about = {
        "title": f"{humanize.one_line(uris.readable(uri), 300)}: {total}",
        "time": as_of("queried"),
        "columns": humanize.one_line(", ".join(result.columns), 1000),
        "notes": [f"note: {humanize.one_line(note, 600)}" for note in notes],
    }
    return MemoryBody("\n".join(lines) + "\n", meta=about)


QUERY_TOOL = Tool(
    "query_resources",
    lambda catalog, call, given: query(catalog, call, **given),
    "Count, total, filter or join with SQL. A database has its own tables and dialect. All else is "
    "DuckDB: CSV, JSON, JSON Lines or Parquet is the table data; a workbook has a table per sheet; "
    "a log or other text is data(uri, line, time, level, pattern, text), a row per entry, with "
    "level such as 'ERROR' and pattern the message without its variable parts. "
    "DESCRIBE data gives columns; so does an error. Join another file by its quoted URI.",
    {
        "uri": argument("string", "A file, a database, or a glob such as room://logs/app.log*"),
        "sql": argument("string", "One SELECT, as in SELECT level, count(*) FROM data GROUP BY 1"),
        "cursor": CURSOR,
    },
    ("uri", "sql"),
)
