"""A database as resources, for any engine: its schema, and each table."""

import fnmatch
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from readroom.core import uris, words
from readroom.core.call import Call
from readroom.core.errors import NotFound
from readroom.core.source import Body, Entry, Json, MemoryBody
from readroom.formats.derived.recognition import MARKDOWN
from readroom.formats.derived.texts import META_CONVERTED
from readroom.sources.database import markdown, rows
from readroom.sources.database.model import Session, Table
from readroom.sources.database.rows import After
from readroom.sources.named import TABLE_MARK

Result = TypeVar("Result")

_AFTER = "?after="
# A URI cannot end in these names, so they get a tilde, as do names that look as if they had one.
_DOTS = re.compile(r"~*\.{0,2}")


def segment(table: str) -> str:
    return "~" * bool(_DOTS.fullmatch(table)) + uris.escape(table).replace("/", "%2F")


class Engine(ABC):
    kind: str

    @abstractmethod
    def look(self, work: Callable[[Session], Result], call: Call) -> Result:
        """Run `work`, perhaps more than once, within the deadline. Raises `Unreadable`."""


class Described(Entry):
    __slots__ = ("_name", "_uri", "key")

    def __init__(self, key: str, uri: str, name: str) -> None:
        self.key, self._uri, self._name = key, uri, name

    @property
    def uri(self) -> str:
        return self._uri

    @property
    def name(self) -> str:
        return self._name

    def describe(self) -> Json:
        return {"uri": self._uri, "name": self._name, "mimeType": MARKDOWN}


class Database(NamedTuple):
    engine: Engine
    name: str
    prefix: str  # Of its tables' URIs.
    allowed: Sequence[str]  # Globs of the tables whose rows are served.

    def names(self, call: Call) -> list[str]:
        return self.engine.look(lambda session: sorted(session.names()), call)

    def entries(self, names: Sequence[str], key: str, after: str) -> Iterator[Entry]:
        for name in names:
            if (own := f"{key}{TABLE_MARK}{name}") > after:
                yield Described(
                    own, self.prefix + segment(name), words.inert(f"{self.name}/{name}")
                )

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
            f"# Database {markdown.inline(self.name)}",
            f"{engine}, {words.counted(len(tables) - views, 'table')}, "
            f"{words.counted(views, 'view')}.",
        ]
        for table in tables:
            holds = "Rows" if self.serves_rows(table.name) else "Definition only"
            link = f"{holds}: {uris.readable(self.prefix + segment(table.name))}"
            text += [f"## {markdown.title(table)}", link, *markdown.definition(table)]
        return self._body(text)

    def table(self, spelled: str, call: Call) -> Body:
        """`spelled` is what follows `prefix` in a URI."""
        name, paged, token = spelled.partition(_AFTER)

        def work(session: Session) -> Body:
            # A search reads page after page in one call.
            if (table := call.memory.get(self.prefix + name)) is None:
                table = call.memory[self.prefix + name] = _find(session, name)
            text = [f"# {markdown.title(table)}", *(() if paged else markdown.definition(table))]
            if not self.serves_rows(table.name):
                text.append("Rows are not served. The user can allow them with --rows TABLE_GLOB.")
            elif not table.problem:
                return self._page(session, table, After.parse(token) if paged else After(), text)
            return self._body(text)

        return self.engine.look(work, call)

    def _page(self, session: Session, table: Table, after: After, text: list[str]) -> Body:
        lines, onward = rows.page(session, table, after)
        if not lines:
            return self._body([*text, "No more rows." if after.position else "No rows."])
        order = f"By {markdown.inline(', '.join(part.name for part in table.key))}."
        if not table.key:
            order = "By position, as there is no key: writes between pages can repeat or skip rows."
        text += [
            f"## Rows {after.position + 1:,}-{after.position + len(lines):,}",
            order,
            "\n".join([*markdown.head([column.name for column in table.columns]), *lines]),
        ]
        if onward is None:
            return self._body(text)
        uri = f"{self.prefix}{segment(table.name)}{_AFTER}{onward.token()}"
        body = self._body([*text, f"Next page: {uris.readable(uri)}"])
        body.next_uri = uri
        return body

    def _body(self, paragraphs: Sequence[str]) -> Body:
        body = MemoryBody("\n\n".join(paragraphs) + "\n", MARKDOWN)
        body.meta = {META_CONVERTED: self.engine.kind}
        return body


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
