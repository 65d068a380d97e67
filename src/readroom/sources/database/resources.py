"""A database as resources, for any engine: its schema, and each table."""

import fnmatch
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.errors import NotFound, ReadroomError
from readroom.core.json import Json
from readroom.core.source import Body, Entry, MemoryBody, Source
from readroom.formats.conversion.convert import META_CONVERTED
from readroom.formats.detect import MARKDOWN
from readroom.sources.database import keyset, render
from readroom.sources.database.keyset import After
from readroom.sources.database.model import Session, Table
from readroom.sources.mount import member_key, split_key

_AFTER = "?after="
_MOST_AHEAD = 128
_AHEAD_SECONDS = 0.1
# A URI cannot end in these names, so they get a tilde, as do names that look as if they had one.
_DOTS = re.compile(r"~*\.{0,2}")


def segment(table: str) -> str:
    return "~" * bool(_DOTS.fullmatch(table)) + uris.escape(table).replace("/", "%2F")


class Engine(ABC):
    kind: str

    @abstractmethod
    def look[Result](self, work: Callable[[Session], Result], call: Call) -> Result:
        """Run `work`, perhaps more than once, within the deadline. Raises `Unreadable`."""


MARKDOWN_FIELDS: Json = {"mimeType": MARKDOWN}


@dataclass(frozen=True, slots=True, kw_only=True)
class TableEntry(Entry):
    """The entry of a table, which opens together with the tables that follow it."""

    reader: "ReadAhead"
    position: int

    def open(self, source: Source, call: Call) -> Body:
        return self.reader.first_page(self.position, call) or source.open(self.uri, call)


class ReadAhead:
    """For a search of table after table. Each look costs as much as the whole schema."""

    def __init__(self, database: "Database", names: Sequence[str]) -> None:
        self._database, self._names = database, names
        self._ready: dict[str, Body] = {}
        self._count = 1

    def first_page(self, at: int, call: Call) -> Body | None:
        if self._names[at] not in self._ready and self._count:
            try:
                self._ready = self._database.first_pages(self._names[at : at + self._count], call)
                self._count = min(2 * len(self._ready), _MOST_AHEAD)
            except ReadroomError:
                self._count = 0  # Each is now read alone, and one at fault says why.
        return self._ready.pop(self._names[at], None)


class Database(NamedTuple):
    engine: Engine
    name: str
    prefix: str  # Of its tables' URIs.
    allowed: Sequence[str]  # Globs of the tables whose rows are served.

    def names(self, call: Call) -> list[str]:
        return self.engine.look(lambda session: sorted(session.names()), call)

    def entries(self, names: Sequence[str], key: str, after: str) -> Iterator[Entry]:
        reader = ReadAhead(self, names)
        member = split_key(after)[1] if split_key(after)[0] == key else ""
        for at, name in enumerate(names):
            if not member or name > _unspelled(member):
                own, uri = member_key(key, segment(name)), self.prefix + segment(name)
                shown = humanize.escape_controls(f"{self.name}/{name}")
                yield TableEntry(own, uri, shown, MARKDOWN_FIELDS, reader=reader, position=at)

    def serves_rows(self, table: str) -> bool:
        return any(
            fnmatch.fnmatchcase(uris.nfc(f"{self.name}/{table}" if "/" in glob else table), glob)
            for glob in map(uris.nfc, self.allowed)
        )

    def may_serve_rows(self, spelled: str) -> bool:
        return self.serves_rows(_unspelled(spelled.partition(_AFTER)[0]))

    def schema(self, call: Call) -> Body:
        engine, tables = self.engine.look(
            lambda session: (session.engine, session.tables(sorted(session.names()))), call
        )
        views = sum(table.is_view for table in tables)
        text = [
            f"# Database {render.inline(self.name)}",
            f"{engine}, {humanize.counted(len(tables) - views, 'table')}, "
            f"{humanize.counted(views, 'view')}.",
        ]
        for table in tables:
            holds = "Rows" if self.serves_rows(table.name) else "Definition only"
            link = f"{holds}: {uris.readable(self.prefix + segment(table.name))}"
            text += [f"## {render.title(table)}", link, *render.definition(table)]
        return self._body(text)

    def table(self, spelled: str, call: Call) -> Body:
        """`spelled` is what follows `prefix` in a URI."""
        name, paged, token = spelled.partition(_AFTER)

        def work(session: Session) -> Body:
            # A search reads page after page in one call.
            if (table := call.memory.get(self.prefix + name)) is None:
                table = call.memory[self.prefix + name] = _find(session, name)
            return self._table(session, table, token if paged else None)

        return self.engine.look(work, call)

    def first_pages(self, names: Sequence[str], call: Call) -> dict[str, Body]:
        """Of as many of these tables as one short look allows."""

        def work(session: Session) -> dict[str, Body]:
            there, pages = set(session.names()), {}
            tables = session.tables([name for name in names if name in there])
            until = time.monotonic() + _AHEAD_SECONDS
            for table in tables:
                pages[table.name] = self._table(session, table, None)
                if time.monotonic() > until:
                    break
            return pages

        return self.engine.look(work, call)

    def _table(self, session: Session, table: Table, token: str | None) -> Body:
        text = [
            f"# {render.title(table)}",
            *(render.definition(table) if token is None else ()),
        ]
        if not self.serves_rows(table.name):
            text.append("Rows are not served. The user can allow them with --rows TABLE_GLOB.")
        elif not table.problem:
            return self._page(
                session, table, After() if token is None else After.parse(token), text
            )
        return self._body(text)

    def _page(self, session: Session, table: Table, after: After, text: list[str]) -> Body:
        lines, onward = keyset.page(session, table, after)
        if not lines:
            return self._body([*text, "No more rows." if after.position else "No rows."])
        order = f"By {render.inline(', '.join(part.name for part in table.key))}."
        if not table.key:
            order = "By position, as there is no key: writes between pages can repeat or skip rows."
        text += [
            f"## Rows {after.position + 1:,}-{after.position + len(lines):,}",
            order,
            "\n".join([*render.head([column.name for column in table.columns]), *lines]),
        ]
        if onward is None:
            return self._body(text)
        uri = f"{self.prefix}{segment(table.name)}{_AFTER}{onward.token()}"
        return self._body([*text, f"Next page: {uris.readable(uri)}"], uri)

    def _body(self, paragraphs: Sequence[str], next_uri: str | None = None) -> Body:
        text, meta = "\n\n".join(paragraphs) + "\n", {META_CONVERTED: self.engine.kind}
        return MemoryBody(text, MARKDOWN, meta=meta, next_uri=next_uri)


def _unspelled(spelled: str) -> str:
    name = uris.unescape(spelled)
    return name.removeprefix("~") if _DOTS.fullmatch(name) else name


def _find(session: Session, spelled: str) -> Table:
    names, wanted = session.names(), _unspelled(spelled)
    alike = (name for name in names if uris.nfc(name) in (uris.nfc(wanted), uris.nfc(spelled)))
    name = wanted if wanted in names else next(alike, None)
    if name is None or not (found := session.tables([name])):
        raise NotFound
    return found[0]
