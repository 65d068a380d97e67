"""Edit TOML a statement at a time.

tomlkit edits within a statement. It is not given the whole file, since it counts the comments
above a table as part of the table before, and would remove them with that.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tomlkit

from readroom.install.editing.base import Editor, Route

_KEY = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^="'])+""")


class Statement(NamedTuple):
    start: int
    end: int
    table: Route
    key: Route  # Empty for a table's header.

    @property
    def route(self) -> Route:
        return self.table + self.key


class TomlEditor(Editor):
    def insert(self, route: Route, value: Any, at: int | None) -> None:
        def add(parent: Any) -> None:
            if isinstance(route[-1], int):
                parent.insert(route[-1], self._item(value))
            else:
                parent[route[-1]] = self._item(value)

        if self._within(route, add):
            return
        parent = route[:-1]
        family = [one for one in self._statements() if one.route[: len(parent)] == parent]
        own = [one for one in family if len(one.table) <= len(parent)]
        if isinstance(value, dict) and len(route) <= 2:
            end = len(self.text.rstrip("\r\n"))
            self.splice(end, end, "\n\n" * bool(end) + self._section(route, value))
            self.text += "" if end else self.newline
            return
        keys = [one for one in own if one.key]
        line = f"{self._dotted(route[len(own[0].table) :])} = {self._inline(value)}"
        if at is not None and at < len(keys):
            self.splice(keys[at].start, keys[at].start, f"{line}\n{self.indent(keys[at].start)}")
        else:
            self.splice(own[-1].end, own[-1].end, f"\n{self.indent(own[-1].start)}{line}")

    def replace(self, route: Route, value: Any) -> None:
        def put(parent: Any) -> None:
            is_literal = parent.item(route[-1]).as_string().startswith("'")
            fits = isinstance(value, str) and re.fullmatch(r"[ -&(-~]*", value)
            new = tomlkit.string(value, literal=True) if is_literal and fits else self._item(value)
            parent[route[-1]] = new

        if not self._within(route, put, or_equal=True):
            raise LookupError(route)

    def drop(self, route: Route) -> None:
        if self._within(route, lambda parent: parent.__delitem__(route[-1])):
            return
        for one in reversed(list(self._statements())):
            if one.route[: len(route)] == route:
                above = r"(?:\r?\n)?[ \t]*\Z" if one.key else r"(?:\r?\n){0,2}[ \t]*\Z"
                start = len(re.sub(above, "", self.text[: one.start], count=1))
                self.splice(start, one.end)

    def _within(self, route: Route, act: Callable[[Any], object], or_equal: bool = False) -> bool:
        """Act on the value's parent, if one statement holds it."""
        for one in self._statements():
            is_above = or_equal or one.route != route
            if one.key and is_above and route[: len(one.route)] == one.route:
                document = tomlkit.parse(self.text[one.start : one.end].replace("\r\n", "\n"))
                parent: Any = document
                for key in route[len(one.table) : -1]:
                    parent = parent[key]
                act(parent)
                self.splice(one.start, one.end, document.as_string())
                return True
        return False

    def _statements(self) -> Iterator[Statement]:
        table: Route = ()
        start = None
        for line in re.finditer(r"[^ \t\r\n][^\r\n]*", self.text):
            start = line.start() if start is None else start
            source = self.text[start : line.end()]
            try:
                if not tomllib.loads(source):
                    source = ""
            except tomllib.TOMLDecodeError:
                continue  # The value goes on in the next line.
            if source.startswith("["):
                table = _route(source)
                yield Statement(start, line.end(), table, ())
            elif key := _KEY.match(source):
                yield Statement(start, line.end(), table, _route(f"{key[0]} = 0"))
            start = None

    def _section(self, route: Route, table: dict[str, Any]) -> str:
        if len(route) == 1:
            return "\n\n".join(self._section((*route, key), one) for key, one in table.items())
        rows = (f"\n{self._dotted((key,))} = {self._inline(one)}" for key, one in table.items())
        return f"[{self._dotted(route)}]{''.join(rows)}"

    def _dotted(self, route: Route) -> str:
        bare = re.compile(r"[A-Za-z0-9_-]+")
        return ".".join(str(key) if bare.fullmatch(str(key)) else self.quoted(key) for key in route)

    def _inline(self, value: Any) -> str:
        if isinstance(value, dict):
            pairs = (f"{self._dotted((key,))} = {self._inline(one)}" for key, one in value.items())
            return "{ " + ", ".join(pairs) + " }"
        if isinstance(value, list):
            return "[" + ", ".join(map(self._inline, value)) + "]"
        return self.quoted(value)

    def _item(self, value: Any) -> Any:
        return tomlkit.value(self._inline(value))


def _route(source: str) -> Route:
    value: Any = tomllib.loads(source)
    route = []
    while value and isinstance(value, dict):
        ((key, value),) = value.items()
        route.append(key)
    return tuple(route)
