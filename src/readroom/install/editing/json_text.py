"""Edit JSON with comments."""

import json
import re
from typing import Any

from readroom.client.config import jsonc
from readroom.install.editing.base import Child, Editor, KeyPath


class JsonEditor(Editor):
    def insert(self, path: KeyPath, value: Any, at: int | None) -> None:
        if jsonc.skip_blank(self.text, 0) == len(self.text):
            self.append_line("{}")
        parent = self._node(path[:-1])
        children, key = self._children(parent), path[-1]
        piece = self._serialize(value)
        if isinstance(key, str):
            piece = f"{self._serialize(key)}: {piece}"
        if children or isinstance(key, int):
            self.insert_between(parent.end, children, len(children) if at is None else at, piece)
            return
        outer, last = "\n" + self.indent(parent.start), len(self.text[: parent.end - 1].rstrip())
        closing = "" if "\n" in self.text[last : parent.end] else outer
        self.splice(last, last, f"\n{piece}".replace("\n", outer + self._indent_unit()) + closing)

    def replace(self, path: KeyPath, value: Any) -> None:
        node = self._node(path)
        piece = self._serialize(value).replace("\n", "\n" + self.indent(node.start))
        self.splice(node.start, node.end, piece)

    def drop(self, path: KeyPath) -> None:
        parent, key = self._node(path[:-1]), path[-1]
        at = key if isinstance(key, int) else [one.key for one in parent.members].index(key)
        self.drop_between(parent.start, parent.end, self._children(parent), at)

    def _node(self, path: KeyPath) -> jsonc.Node:
        node = jsonc.outline(self.text, jsonc.skip_blank(self.text, 0))
        for key in path:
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

    def _indent_unit(self) -> str:
        found = re.search(r'^([ \t]+)"', self.text, re.MULTILINE)
        return found[1] if found else "  "

    def _serialize(self, value: Any) -> str:
        if not value or not isinstance(value, dict):
            return json.dumps(value, ensure_ascii=not self._is_unicode)
        rows = ",\n".join(f"{self._serialize(k)}: {self._serialize(v)}" for k, v in value.items())
        return "{" + f"\n{rows}".replace("\n", "\n" + self._indent_unit()) + "\n}"
