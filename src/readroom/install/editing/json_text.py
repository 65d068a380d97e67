"""Edit JSON with comments."""

import json
import re
from typing import Any

from readroom.client.config import jsonc
from readroom.install.editing.base import Child, Editor, Route


class JsonEditor(Editor):
    def insert(self, route: Route, value: Any, at: int | None) -> None:
        if jsonc.skip_blank(self.text, 0) == len(self.text):
            gap = "" if self.text[-1:] in ("", "\n") else "\n"
            self.splice(len(self.text), len(self.text), gap + "{}\n")
        parent = self._node(route[:-1])
        children, key = self._children(parent), route[-1]
        piece = self._spelled(value)
        if isinstance(key, str):
            piece = f"{self._spelled(key)}: {piece}"
        if children or isinstance(key, int):
            self.insert_between(parent.end, children, len(children) if at is None else at, piece)
            return
        outer, last = "\n" + self.indent(parent.start), len(self.text[: parent.end - 1].rstrip())
        closing = "" if "\n" in self.text[last : parent.end] else outer
        self.splice(last, last, f"\n{piece}".replace("\n", outer + self._step()) + closing)

    def replace(self, route: Route, value: Any) -> None:
        node = self._node(route)
        piece = self._spelled(value).replace("\n", "\n" + self.indent(node.start))
        self.splice(node.start, node.end, piece)

    def drop(self, route: Route) -> None:
        parent, key = self._node(route[:-1]), route[-1]
        at = key if isinstance(key, int) else [one.key for one in parent.members].index(key)
        self.drop_between(parent.start, parent.end, self._children(parent), at)

    def _node(self, route: Route) -> jsonc.Node:
        node = jsonc.outline(self.text, jsonc.skip_blank(self.text, 0))
        for key in route:
            members = {one.key: one.node for one in node.members}
            child = node.items[key] if isinstance(key, int) else members[key]
            node = jsonc.outline(self.text, child.start)
        return node

    def _children(self, parent: jsonc.Node) -> list[Child]:
        children = [Child(one.start, one.end, one.comma) for one in parent.members]
        for item in parent.items:
            after = jsonc.skip_blank(self.text, item.end)
            children.append(Child(item.start, item.end, after if self.text[after] == "," else None))
        return children

    def _step(self) -> str:
        found = re.search(r'^([ \t]+)"', self.text, re.MULTILINE)
        return found[1] if found else "  "

    def _spelled(self, value: Any) -> str:
        if not value or not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=not self._is_unicode)
        rows = ",\n".join(f"{self._spelled(k)}: {self._spelled(v)}" for k, v in value.items())
        return "{" + f"\n{rows}".replace("\n", "\n" + self._step()) + "\n}"
