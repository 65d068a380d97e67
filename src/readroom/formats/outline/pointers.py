"""Walk JSON and YAML by JSON pointer (RFC 6901)."""

import itertools
from typing import NamedTuple

from readroom.core import humanize, uris
from readroom.formats.outline.nodes import Node
from readroom.formats.outline.parts import Document, listing

_SHORT_ARRAY = 10
_SHORT_SCALAR = 60


class Value(NamedTuple):
    """A node, and the pointer that led to it."""

    pointer: str
    node: Node

    def get(self, key: str) -> "Value | None":
        node = self.node.get(key)
        return self._child(key, node) if node else None

    def members(self, most: int | None = None) -> list["Value"]:
        return [self._child(*pair) for pair in itertools.islice(self.node.members.items(), most)]

    def follow(self, pointer: str) -> tuple["Value", str | None]:
        """Follow a JSON pointer. Return the last value reached, and the missing key or None."""
        value = self
        path = (uris.unescape(pointer[1:]) if pointer[:2] == "#/" else pointer).removeprefix("/")
        for step in path.split("/") if path else ():
            key = step.replace("~1", "/").replace("~0", "~")
            if not (child := value.get(key)):
                alike = [one for one in value.node.members if uris.fold(one) == uris.fold(key)]
                if len(alike) != 1 or not (child := value.get(alike[0])):
                    return value, key
            value = child
        return value, None

    @property
    def is_long_array(self) -> bool:
        """Whether this is an array so long that an outline shows only its first item."""
        return self.node.kind == "[" and len(self.node.members) > _SHORT_ARRAY

    def outline(self, document: Document) -> str:
        def children(value: Value) -> list[Value]:
            return value.members(1 if value.is_long_array else None)

        return listing([self], children, lambda value: value.row(document))

    def row(self, document: Document) -> str:
        """Return this value's outline row: a short scalar's text, or its line range and size."""
        node, name = self.node, humanize.one_line(self.pointer or "/", 500)
        if not node.kind and node.end - node.start <= _SHORT_SCALAR:
            return f"{name}: {humanize.one_line(document.text[node.start : node.end])}"
        facts = document.extent(node.start, node.end)
        if noun := {"[": "item", "documents": "document"}.get(node.kind):
            first = ", the first shown" if self.is_long_array else ""
            facts += f", {humanize.counted(len(node.members), noun)}{first}"
        return f"{name} ({facts})"

    def _child(self, key: str, node: Node) -> "Value":
        return Value(f"{self.pointer}/{key.replace('~', '~0').replace('/', '~1')}", node)
