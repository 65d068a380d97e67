"""A set of sources seen as one: routes a URI to its source, and lists them in order."""

import itertools
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from readroom.catalog.opening import Convert, open_in
from readroom.catalog.overview import Index
from readroom.catalog.snapshots import Snapshots
from readroom.core import cursors, humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.source import Body, Entry, Source, Template
from readroom.core.uris import View

_SUGGESTION_POOL = 1000
_WHOLE = View()
_WARNINGS, _WARNING_CHARACTERS = 4, 160


class Mark(NamedTuple):
    """A place in the listing: just after the entry with this key, in this source."""

    source: int = 0
    key: str = ""


class Catalog:
    def __init__(self, sources: Sequence[Source], tool_prefix: str = "") -> None:
        self.tool_prefix = tool_prefix
        self.taken_names: set[str] = set()  # Of the server's own tools, which keep them.
        self.snapshots = Snapshots()
        self.served = list(sources)
        self._index = Index(self.served, self.tool_name)

    @property
    def sources(self) -> list[Source]:
        return [self._index, *self.served]

    def tool_name(self, name: str) -> str:
        name = self.tool_prefix + name
        while name in self.taken_names:
            name = "readroom_" + name
        return name

    def summary(self) -> str:
        return ", ".join(filter(None, (source.summary() for source in self.served)))

    def entries(self, scope: Filter, after: Mark, call: Call) -> Iterator[tuple[int, Entry]]:
        """Each entry in scope, with the number of its source."""
        for number, source in itertools.islice(enumerate(self.sources), after.source, None):
            for entry in source.entries(scope, after.key if number == after.source else "", call):
                if scope.word and not entry.is_named(scope.word):
                    continue
                if scope.pattern is None or scope.pattern(entry.name, entry.uri):
                    yield number, entry

    def page(self, cursor: str, call: Call) -> tuple[list[Json], str | None]:
        """One page of `resources/list`. The index rides on the first for free."""
        after = Mark()
        if cursor:
            (number,), key = cursors.unpack(cursor, "p", 1)
            after = Mark(number, key)
        rows: list[Json] = []
        for number, entry in self.entries(Filter(), after, call):
            if len(rows) == limits.LIST_PAGE + (not cursor):
                return rows, cursors.pack("p", after.source, key=after.key)
            if row := entry.describe():
                rows.append(row)
                after = Mark(number, entry.key)
        return rows, None

    def templates(self, call: Call) -> list[Template]:
        return [template for source in self.served for template in source.templates(call)]

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Json:
        offered: Iterator[str] = iter(())
        for source in self.served:
            if any(own.uri_template == template for own in source.templates(call)):
                offered = source.complete(template, variable, typed, others, call)
                break
        values = list(itertools.islice(offered, limits.COMPLETIONS + 1))
        return {"values": values[: limits.COMPLETIONS], "hasMore": len(values) > limits.COMPLETIONS}

    def route(self, uri: str) -> tuple[Source | None, str, View]:
        """The source of a URI, the URI without its view, and that view."""
        if len(uri) > limits.URI_CHARACTERS:
            raise BadRequest(f"The URI is over {limits.URI_CHARACTERS:,} characters. Shorten it.")
        for source in self.sources:
            has_view = "?" in uri and source.takes_views(uri)
            base, view = uris.split_view(uri) if has_view else (uri, _WHOLE)
            if source.owns(base):
                return source, base, view
        return None, uri, _WHOLE

    def open(self, uri: str, call: Call, convert: Convert = Convert.ALL) -> tuple[Body, str, View]:
        source, base, view = self.route(uri)
        try:
            if source is None:
                raise NotFound
            return open_in(source, base, view, convert, call), base, view
        except NotFound as error:
            raise self.not_found(base, call, str(error)) from None

    def version(self, uri: str) -> Hashable:
        source, base, _ = self.route(uri)
        return source.version(base) if source else None

    def release(self, uri: str) -> None:
        source, base, _ = self.route(uri)
        if source:
            source.release(base)

    def warnings(self) -> list[str]:
        """Short enough for a header."""
        found = (humanize.one_line(source.warning(), _WARNING_CHARACTERS) for source in self.served)
        said = list(dict.fromkeys(filter(None, found)))
        if len(said) > _WARNINGS:
            said[_WARNINGS - 1 :] = [f"{len(said) - _WARNINGS + 1} more warnings: see {uris.INDEX}"]
        return said

    def room_for_warnings(self) -> str:
        """As long as all but the first could be. Every header has room for one."""
        return ("x" * _WARNING_CHARACTERS + "\n") * (min(len(self.served), _WARNINGS) - 1)

    def not_found(self, uri: str, call: Call, reason: str = "") -> NotFound:
        # A database's URL, given where a URI belongs, holds a password.
        shown = humanize.one_line(re.sub(r"(?<=://)[^/@]*:[^/]*@", "", uris.readable(uri)), 300)
        said = f"{shown} was not found" + (f": {reason.rstrip('.')}." if reason else ".")
        if nearest := self._nearest(uri, call):
            return NotFound(f"{said} Nearest: {', '.join(nearest)}")
        return NotFound(f"{said} Use {self.tool_name('list_resources')} to see what is served.")

    def _nearest(self, uri: str, call: Call) -> list[str]:
        import difflib

        folder, slash, name = uris.canonical(uri).rstrip("/").rpartition("/")
        scopes = [Filter(uri.rpartition("/")[0] + slash, shallow=True)] if folder else []
        found = (self.entries(scope, Mark(1), call) for scope in [*scopes, Filter()])
        pool = {e.uri: None for some in found for _, e in itertools.islice(some, _SUGGESTION_POOL)}
        # Last names first: URIs in one folder all look alike when compared whole.
        by_name: dict[str, list[str]] = {}
        for known in map(uris.readable, pool):
            by_name.setdefault(uris.fold(known.rstrip("/").rpartition("/")[2]), []).append(known)
        close = difflib.get_close_matches(uris.fold(name[:200]), by_name, cutoff=0.7)
        return [known for alike in close for known in by_name[alike]][:3]
