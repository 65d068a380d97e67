"""Present a database of any engine as resources: one for its schema, and one for each table."""

import fnmatch
import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import NamedTuple

from readroom.core import humanize, limits, secrets, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound, ReadroomError
from readroom.core.json import Json
from readroom.core.source import META_CONVERTED, Body, Entry, MemoryBody, QueryResult, Source
from readroom.formats import masking
from readroom.formats.detect import MARKDOWN
from readroom.formats.documents import markdown
from readroom.sources.database import keyset, render
from readroom.sources.database.keyset import RowCursor
from readroom.sources.database.model import Engine, Session, Table
from readroom.sources.mount import member_key, split_key

PAGE_ROWS = 200
PAGE_CHARACTERS = 100_000
MARKDOWN_FIELDS: Json = {"mimeType": MARKDOWN}
_AFTER = "?after="
_MAX_AHEAD = 128
_HINT_CHARACTERS = 2000
_HINT_TABLES = 30
_AHEAD_SECONDS = 0.1
_BATCH_GROWTH, _BATCH_SECONDS, _BATCH_BYTES = 16, 0.5, 32 * limits.MIB
# A URI cannot end in these names, so they get a tilde, as do names that look as if they had one.
_DOTS = re.compile(r"~*\.{0,2}")


def uri_segment(table: str) -> str:
    return "~" * bool(_DOTS.fullmatch(table)) + uris.escape(table).replace("/", "%2F")


@dataclass(frozen=True, slots=True, kw_only=True)
class TableEntry(Entry):
    """A table's listing entry. Opening it also prefetches the tables listed after it."""

    reader: "ReadAhead"
    position: int

    def open(self, source: Source, call: Call) -> Body:
        return self.reader.first_page(self.position, call) or source.open(self.uri, call)


class ReadAhead:
    """Reads tables in growing batches for a search, as each session parses the whole schema."""

    def __init__(self, database: "Database", names: Sequence[str]) -> None:
        self._database, self._names = database, names
        self._ready: dict[str, Body] = {}
        self._count = 1

    def first_page(self, at: int, call: Call) -> Body | None:
        if self._names[at] not in self._ready and self._count:
            try:
                self._ready = self._database.first_pages(self._names[at : at + self._count], call)
                self._count = min(2 * len(self._ready), _MAX_AHEAD)
            except ReadroomError:
                self._count = 0  # Read each alone, so that only a faulty one fails.
        return self._ready.pop(self._names[at], None)


class Database(NamedTuple):
    engine: Engine
    name: str
    prefix: str  # Of its tables' URIs.
    allowed: Sequence[str]  # Globs of the tables whose rows are served.
    masks: bool = False  # Whether the secrets in definitions are masked.

    def names(self, call: Call) -> list[str]:
        return sorted(self.engine.read(methodcaller("names"), call))

    def entries(self, names: Sequence[str], key: str, after: str) -> Iterator[Entry]:
        reader = ReadAhead(self, names)
        member = split_key(after)[1] if split_key(after)[0] == key else ""
        for at, name in enumerate(names):
            if not member or name > _table_name(member):
                own, uri = member_key(key, uri_segment(name)), self.prefix + uri_segment(name)
                label = humanize.escape_controls(f"{self.name}/{name}")
                yield TableEntry(own, uri, label, MARKDOWN_FIELDS, reader=reader, position=at)

    def serves_rows(self, table: str) -> bool:
        return any(
            fnmatch.fnmatchcase(uris.nfc(f"{self.name}/{table}" if "/" in glob else table), glob)
            for glob in map(uris.nfc, self.allowed)
        )

    def may_serve_rows(self, encoded: str) -> bool:
        return self.serves_rows(_table_name(encoded.partition(_AFTER)[0]))

    def schema(self, call: Call) -> Body:
        return self.engine.read(self._schema, call)

    def _schema(self, session: Session) -> Body:
        engine, tables = session.engine, session.tables(sorted(session.names()))
        views = sum(table.is_view for table in tables)
        text = [
            f"# Database {render.inline(self.name)}",
            f"{engine}, {humanize.counted(len(tables) - views, 'table')}, "
            f"{humanize.counted(views, 'view')}.",
        ]
        for table in tables:
            holds = "Rows" if self.serves_rows(table.name) else "Definition only"
            link = f"{holds}: {uris.readable(self.prefix + uri_segment(table.name))}"
            text += [f"## {render.title(table)}", link, *self._definition(table)]
        return self._body(text)

    def table(self, encoded: str, call: Call) -> Body:
        """Return one page of a table. `encoded` is the part of its URI after `prefix`."""
        name, paged, token = encoded.partition(_AFTER)

        # A search reads page after page in one call. Pages are read in growing batches, as each
        # query of a view may sort all of it.
        table, ready, count = call.memory.get(self.prefix + name, (None, {}, 0))
        if not paged or token not in ready:
            place, wanted = (token, count * _BATCH_GROWTH) if paged else (None, 0)
            work = partial(self._batch, table or name, place, wanted, _BATCH_SECONDS)
            table, ready = self.engine.read(work, call)
            call.memory[self.prefix + name] = table, ready, len(ready)
        body: Body = ready.pop(token if paged else None)
        return body

    def _batch(
        self, table: Table | str, place: str | None, wanted: int, seconds: float, session: Session
    ) -> tuple[Table, dict[str | None, Body]]:
        """Return a table and up to `wanted` pages from the cursor `place`, keyed by cursor."""
        found = _find_table(session, table) if isinstance(table, str) else table
        pages, size, until = {}, 0, math.inf
        for page in self._pages(session, found, place, max(wanted, 1)):
            pages[place], size = page, size + page.size
            place = (page.info.next_uri or "").partition(_AFTER)[2]
            until = min(until, time.monotonic() + seconds)
            if len(pages) >= wanted or size > _BATCH_BYTES or time.monotonic() > until:
                break
        return found, pages

    def first_pages(self, names: Sequence[str], call: Call) -> dict[str, Body]:
        """Return the first page of each named table, stopping early to keep the session short."""
        return self.engine.read(partial(self._first_pages, names), call)

    def _first_pages(self, names: Sequence[str], session: Session) -> dict[str, Body]:
        existing, pages = set(session.names()), {}
        tables = session.tables([name for name in names if name in existing])
        until = time.monotonic() + _AHEAD_SECONDS
        for table in tables:
            pages[table.name] = next(self._pages(session, table, None, 1))
            if time.monotonic() > until:
                break
        return pages

    def query(self, sql: str, offset: int, limit: int, call: Call) -> QueryResult:
        """Run a caller's SQL. An error message ends with the available tables and columns."""
        try:
            work = methodcaller("query", sql, self.serves_rows, offset, limit)
            result: QueryResult = self.engine.read(work, call, is_query=True)
            return result
        except BadRequest as error:
            hint = self.engine.read(partial(self._usable_tables, sql.lower()), call)
            raise BadRequest(f"{error}\n{hint}") from None

    def _usable_tables(self, sql: str, session: Session) -> str:
        def rank(name: str) -> tuple[bool, str]:
            return name.lower() not in sql, name

        names = sorted(filter(self.serves_rows, session.names()), key=rank)
        if not names:
            return "No table's rows are served. The user can allow them with --rows TABLE_GLOB."
        lines = ["Tables:"]
        for table in sorted(session.tables(names[:_HINT_TABLES]), key=lambda one: rank(one.name)):
            if sum(map(len, lines)) < _HINT_CHARACTERS:
                columns = ", ".join(column.name for column in table.columns)
                lines.append(humanize.one_line(f"{table.name}({columns})", _HINT_CHARACTERS))
        rest = len(names) + 1 - len(lines)
        return "\n".join(lines) + (f"\nand {rest:,} more: read the schema." if rest else "")

    def _pages(
        self, session: Session, table: Table, token: str | None, count: int
    ) -> Iterator[Body]:
        """Yield pages of a table's rows from one query. Only the first `count` pages are valid."""
        text = [f"# {render.title(table)}", *(self._definition(table) if token is None else ())]
        if not self.serves_rows(table.name):
            text.append("Rows are not served. The user can allow them with --rows TABLE_GLOB.")
            yield self._body(text, omitted="tables whose rows are withheld")
            return
        if table.problem:
            yield self._body(text, omitted="tables that cannot be read")
            return
        after = RowCursor() if token is None else RowCursor.parse(token)
        lines: list[str] = []
        omitted: set[str] = set()
        size, last_key = 0, after.key
        for key, values in keyset.rows(session, table, after, count * PAGE_ROWS + 1):
            if len(lines) == PAGE_ROWS or size > PAGE_CHARACTERS:
                end = RowCursor(after.position + len(lines), last_key)
                yield self._page(table, text, lines, after, end, omitted)
                after, text, lines, omitted, size = end, text[:1], [], set(), 0
            lines.append(markdown.join_cells([render.cell(value, omitted) for value in values]))
            size, last_key = size + len(lines[-1]), key
        yield self._page(table, text, lines, after, None, omitted)

    def _page(
        self,
        table: Table,
        text: list[str],
        lines: list[str],
        after: RowCursor,
        end: RowCursor | None,
        omitted: set[str],
    ) -> Body:
        if not lines:
            return self._body([*text, "No more rows." if after.position else "No rows."])
        order = f"By {render.inline(', '.join(part.name for part in table.key))}."
        if not table.key:
            order = "By position, as there is no key: writes between pages can repeat or skip rows."
        text += [
            f"## Rows {after.position + 1:,}-{after.position + len(lines):,}",
            order,
            "\n".join([*render.table_header([column.name for column in table.columns]), *lines]),
        ]
        uri = end and f"{self.prefix}{uri_segment(table.name)}{_AFTER}{end.token()}"
        text += [f"Next page: {uris.readable(uri)}"] if uri else []
        return self._body(text, next_uri=uri, omitted=max(omitted, default=""))

    def _definition(self, table: Table) -> list[str]:
        text = plain = "\n\n".join(render.definition(table))
        if self.masks:
            for column in table.columns:
                if secrets.is_secret_name(column.name) and column.default.startswith(("'", '"')):
                    for form in (column.default, render.inline(column.default)):
                        text = text.replace(form, f"{form[0]}{'*' * len(form[1:-1])}{form[-1]}")
            body = masking.MaskedBody(MemoryBody(text))
            text = body.read(0, body.size).decode(errors="replace")
        return [text] if text == plain else [text, f"Note: {masking.NOTE}."]

    def _body(self, paragraphs: Sequence[str], **info: str | None) -> Body:
        text, meta = "\n\n".join(paragraphs) + "\n", {META_CONVERTED: self.engine.kind}
        return MemoryBody(text, MARKDOWN, meta=meta, **info)


def _table_name(encoded: str) -> str:
    name = uris.unescape(encoded)
    return name.removeprefix("~") if _DOTS.fullmatch(name) else name


def _find_table(session: Session, encoded: str) -> Table:
    names, wanted = session.names(), _table_name(encoded)
    alike = (name for name in names if uris.nfc(name) in (uris.nfc(wanted), uris.nfc(encoded)))
    name = wanted if wanted in names else next(alike, None)
    if name is None or not (found := session.tables([name])):
        raise NotFound
    return found[0]
