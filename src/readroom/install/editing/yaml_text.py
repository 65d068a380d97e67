"""Edit YAML at the offsets that its parser reports. A dumper would lay out the whole file anew."""

import re
from typing import Any

import yaml

from readroom.install.editing.base import Child, Editor, KeyPath

_PLAIN = re.compile(r"[A-Za-z/_][\w./@-]*(?::[\w./-]+)*", re.ASCII)
_COMMA = re.compile(r"(?:\s|#[^\n]*)*+,")


class YamlEditor(Editor):
    def insert(self, path: KeyPath, value: Any, at: int | None) -> None:
        parent, key = self._node(path[:-1]), path[-1]
        addition = {key: value} if isinstance(key, str) else [value]
        lines = self._block(addition)
        if parent is None:
            self.append_line(lines)
            return
        children = self._children(parent)
        at = len(children) if at is None else at
        if parent.flow_style:
            self.insert_between(parent.end_mark.index, children, at, self._flow(addition)[1:-1])
            return
        gap = "\n" + " " * (children[0].start - self.line_start(children[0].start))
        if at < len(children):
            self.splice(children[at].start, children[at].start, lines.replace("\n", gap) + gap)
        else:
            end = self.line_end(children[-1].end)
            self.splice(end, end, f"\n{lines}".replace("\n", gap))

    def replace(self, path: KeyPath, value: Any) -> None:
        node = self._node(path)
        start, piece = node.start_mark.index, self._flow(value)
        if isinstance(value, str) and node.style == '"':
            piece = self.quoted(value)
        elif isinstance(value, str) and node.style == "'" and value.isascii():
            piece = "'" + value.replace("'", "''") + "'"
        self.splice(start, self._end(node), " " * (self.text[start - 1] == ":") + piece)

    def drop(self, path: KeyPath) -> None:
        parent, key = self._node(path[:-1]), path[-1]
        children = self._children(parent)
        at = key if isinstance(key, int) else [name.value for name, _ in parent.value].index(key)
        if parent.flow_style:
            self.drop_between(parent.start_mark.index, parent.end_mark.index, children, at)
            return
        start, end = children[at].start, self.line_end(children[at].end)
        if at + 1 < len(children) and not (at and self.starts_line(start)):
            self.splice(start, len(self.text) - len(self.text[end:].lstrip()))
            return
        above = self.line_start(start)
        self.splice(above - 1 - self.text.endswith("\r\n", 0, above), end)
        if len(children) == 1:  # With nothing under it, the key would mean null.
            empty = self._node(path[:-1]).end_mark.index
            self.splice(empty, empty, " []" if isinstance(key, int) else " {}")

    def _node(self, path: KeyPath) -> Any:
        node: Any = yaml.compose(self.text, yaml.SafeLoader)
        for key in path:
            children = node.value if isinstance(key, int) else {k.value: v for k, v in node.value}
            node = children[key]
        return node

    def _end(self, node: Any) -> int:
        """Return the offset where a node's text ends, before any comments that follow it."""
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            last = node.value[-1]
            return self._end(last[1] if isinstance(last, tuple) else last)
        return len(self.text[: node.end_mark.index].rstrip())

    def _children(self, parent: Any) -> list[Child]:
        children = []
        for one in parent.value:
            first, last = one if isinstance(one, tuple) else (one, one)
            start, end = first.start_mark.index, self._end(last)
            if not parent.flow_style and not isinstance(one, tuple):
                dashes = re.finditer(r"(?m)^ *(-)\s", self.text[:start])
                start = [dash.start(1) for dash in dashes][-1]
            comma = _COMMA.match(self.text, end)
            children.append(Child(start, end, comma.end() - 1 if comma else None))
        return children

    def _block(self, value: Any) -> str:
        if isinstance(value, list):
            items = (self._block(v) if isinstance(v, dict) else self._flow(v) for v in value)
            return "\n".join("- " + item.replace("\n", "\n  ") for item in items)
        rows = []
        for key, one in value.items():
            is_deep = one and isinstance(one[0] if isinstance(one, list) else one, dict)
            below = f"\n{self._block(one)}".replace("\n", "\n  ") if is_deep else ""
            rows.append(f"{self._flow(key)}:{below or ' ' + self._flow(one)}")
        return "\n".join(rows)

    def _flow(self, value: Any) -> str:
        if isinstance(value, dict):
            pairs = (f"{self._flow(key)}: {self._flow(one)}" for key, one in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self._flow, value)) + "]"
        is_plain = isinstance(value, str) and _PLAIN.fullmatch(value)
        return str(value) if is_plain and yaml.safe_load(value) == value else self.quoted(value)
