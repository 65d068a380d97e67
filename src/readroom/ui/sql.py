"""The page's SQL box: a first statement to try, a result's first rows, and all of them as CSV."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from decimal import Decimal

from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.core.source import Queryable
from readroom.formats import mime
from readroom.formats.outline import syntaxes
from readroom.formats.tables import quoted, reading
from readroom.formats.text import Text
from readroom.query import answer, loading
from readroom.sources.folder.base import FileSource
from readroom.ui.targets import BrowseTarget

_ROWS, _CELL_CHARACTERS = 500, 1000
_BY_LEVEL = """SELECT level, count(*) AS entries, min(time) AS first, max(time) AS last
FROM data GROUP BY level ORDER BY entries DESC"""
# Japanese Excel takes the full-width signs too.
_FORMULA = re.compile(r"[\s\x00-\x1f\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r\n]")
_HARMLESS = re.compile(r"-(?:[0-9][0-9,]*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|\.[0-9]+)?")


def offers(target: BrowseTarget, uri: str, text: Text) -> Json:
    """Return whether a resource is a log, and a first statement if SQL suits it."""
    body, (source, base, _) = text.body, target.catalog.route(uri)
    kind = mime.essence(mime.kind_of(body).mime)
    head = text.decode(body.read(text.start.offset, 64_000), text.start)[0]
    if isinstance(source, Queryable) and body.info.is_generated and kind == "text/markdown":
        # A schema links to each table, and says whether its rows are served.
        links = re.findall(r"(?m)^(?:Rows|Definition only): \S+://.*", head)
        table = min(links, key=lambda link: not link.startswith("Rows"), default=base)
        name = uris.unescape(table.partition("?")[0].rpartition("/")[2])
        return {"sql": f"SELECT * FROM {quoted(name) if isinstance(source, FileSource) else name}"}
    if syntaxes.is_log(text):
        return {"sql": _BY_LEVEL, "isLog": True}
    is_array = mime.is_json(kind) and re.match(r"\s*\[\s*\{", head)
    is_table = is_array or reading.is_delimited(body) or reading.is_workbook(body)
    return {"sql": "SELECT * FROM data"} if is_table or loading.is_records(body) else {}


def first_rows(target: BrowseTarget, call: Call, uri: str, sql: str) -> Iterator[Json]:
    with answer.query(target.catalog, uri, sql, _ROWS, call) as (result, all_rows):
        rows = list(itertools.islice(all_rows, _ROWS))
    total = "at least " * result.is_lower_bound + humanize.counted(result.total, "row")
    yield {
        "columns": result.columns,
        "rows": [[_shown(value) for value in row] for row in rows],
        "isNumeric": [any(map(_is_number, column)) for column in zip(*rows, strict=True)],
        "count": f"First {len(rows):,} of {total}" if len(rows) < result.total else total,
        "notes": [*result.notes, *target.catalog.warnings()],
    }


def as_csv(target: BrowseTarget, call: Call, uri: str, sql: str) -> Iterator[Json]:
    """Yield every row as pieces of CSV. Without the byte order mark, Excel assumes Shift_JIS."""
    yield {"csv": "\ufeff"}
    with answer.query(target.catalog, uri, sql, None, call) as (result, rows):
        for batch in itertools.batched(itertools.chain([result.columns], rows), 1000, strict=False):
            call.check()
            writer = csv.writer(piece := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(map(_field, row) for row in batch)
            yield {"csv": piece.getvalue()}
    yield {"done": True}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _shown(value: object) -> str | None:
    if value is None:
        return None
    text = answer.as_text(value)
    return text if len(text) <= _CELL_CHARACTERS else text[:_CELL_CHARACTERS] + "…"


def _field(value: object) -> object:
    """Return a value for CSV, after an apostrophe if a spreadsheet would take it for a formula."""
    text = "" if value is None else answer.as_text(value)
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        return f"'{text}"
    return value if _is_number(value) else text
