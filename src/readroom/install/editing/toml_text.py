"""Edit TOML a statement at a time.

tomlkit edits within a statement. It is not given the whole file, since it counts the comments
above a table as part of the table before, and would remove them with that.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tomlkit

from readroom.install.editing.base import Editor, KeyPath

_KEY = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^="'])+""")


class Statement(NamedTuple):
    """A table header or a `key = value` assignment, and its offsets in the text."""

    start: int
    end: int
    table: KeyPath
    key: KeyPath  # Empty for a table's header.

    @property
    def path(self) -> KeyPath:
        return self.table + self.key


class TomlEditor(Editor):
    def insert(self, path: KeyPath, value: Any, at: int | None) -> None:
        def add(parent: Any) -> None:
            if isinstance(path[-1], int):
                parent.insert(path[-1], self._item(value))
            else:
                parent[path[-1]] = self._item(value)

        if self._edit_statement(path, add):
            return
        parent = path[:-1]
        descendants = [one for one in self._statements() if one.path[: len(parent)] == parent]
        own = [one for one in descendants if len(one.table) <= len(parent)]
        if isinstance(value, dict) and len(path) <= 2:
            end = len(self.text.rstrip("\r\n"))
            self.splice(end, end, "\n\n" * bool(end) + self._section(path, value))
            self.text += "" if end else self.newline
            return
        keys = [one for one in own if one.key]
        line = f"{self._dotted(path[len(own[0].table) :])} = {self._inline(value)}"
        if at is not None and at < len(keys):
            self.splice(keys[at].start, keys[at].start, f"{line}\n{self.indent(keys[at].start)}")
        else:
            self.splice(own[-1].end, own[-1].end, f"\n{self.indent(own[-1].start)}{line}")

    def replace(self, path: KeyPath, value: Any) -> None:
        def put(parent: Any) -> None:
            is_literal = parent.item(path[-1]).as_string().startswith("'")
            fits = isinstance(value, str) and re.fullmatch(r"[ -&(-~]*", value)
            new = tomlkit.string(value, literal=True) if is_literal and fits else self._item(value)
            parent[path[-1]] = new

        if not self._edit_statement(path, put, or_equal=True):
            raise LookupError(path)

    def drop(self, path: KeyPath) -> None:
        if self._edit_statement(path, lambda parent: parent.__delitem__(path[-1])):
            return
        for one in reversed(list(self._statements())):
            if one.path[: len(path)] == path:
                above = r"(?:\r?\n)?[ \t]*\Z" if one.key else r"(?:\r?\n){0,2}[ \t]*\Z"
                start = len(re.sub(above, "", self.text[: one.start], count=1))
                self.splice(start, one.end)

    def _edit_statement(
        self, path: KeyPath, act: Callable[[Any], object], or_equal: bool = False
    ) -> bool:
        """Apply `act` to the value's parent in one TOML assignment. Return False if not found."""
        for one in self._statements():
            is_above = or_equal or one.path != path
            if one.key and is_above and path[: len(one.path)] == one.path:
                document = tomlkit.parse(self.text[one.start : one.end].replace("\r\n", "\n"))
                parent: Any = document
                for key in path[len(one.table) : -1]:
                    parent = parent[key]
                act(parent)
                self.splice(one.start, one.end, document.as_string())
                return True
        return False

    def _statements(self) -> Iterator[Statement]:
        table: KeyPath = ()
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
                table = _parse_path(source)
                yield Statement(start, line.end(), table, ())
            elif key := _KEY.match(source):
                yield Statement(start, line.end(), table, _parse_path(f"{key[0]} = 0"))
            start = None

    def _section(self, path: KeyPath, table: dict[str, Any]) -> str:
        if len(path) == 1:
            return "\n\n".join(self._section((*path, key), one) for key, one in table.items())
        rows = (f"\n{self._dotted((key,))} = {self._inline(one)}" for key, one in table.items())
        return f"[{self._dotted(path)}]{''.join(rows)}"

    def _dotted(self, path: KeyPath) -> str:
        bare = re.compile(r"[A-Za-z0-9_-]+")
        return ".".join(str(key) if bare.fullmatch(str(key)) else self.quoted(key) for key in path)

    def _inline(self, value: Any) -> str:
        if isinstance(value, dict):
            pairs = (f"{self._dotted((key,))} = {self._inline(one)}" for key, one in value.items())
            return "{ " + ", ".join(pairs) + " }"
        if isinstance(value, list):
            return "[" + ", ".join(map(self._inline, value)) + "]"
        return self.quoted(value)

    def _item(self, value: Any) -> Any:
        return tomlkit.value(self._inline(value))


def _parse_path(source: str) -> KeyPath:
    value: Any = tomllib.loads(source)
    path = []
    while value and isinstance(value, dict):
        ((key, value),) = value.items()
        path.append(key)
    return tuple(path)
