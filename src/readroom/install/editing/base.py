"""The base class of the config editors. A key path is the keys and indexes leading to a value."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

type KeyPath = tuple[str | int, ...]


class Child(NamedTuple):
    """The offsets of an object's member or a list's item in the text."""

    start: int
    end: int
    comma: int | None  # The offset of the comma after it.


class Editor(ABC):
    """Edits a config file's text in place, keeping its comments and layout."""

    def __init__(self, text: str, is_unicode: bool) -> None:
        self.text, self._is_unicode = text, is_unicode
        self.newline = "\r\n" if "\r\n" in text else "\n"

    @abstractmethod
    def insert(self, path: KeyPath, value: Any, at: int | None) -> None:
        """Insert a value into its existing parent at index `at`, or at the end if `at` is None."""

    @abstractmethod
    def replace(self, path: KeyPath, value: Any) -> None: ...

    @abstractmethod
    def drop(self, path: KeyPath) -> None: ...

    def quoted(self, value: object) -> str:
        """Return a scalar as a TOML or YAML literal, in ASCII unless the file is in Unicode."""
        unsafe = r"[\x7f-\x9f\u2028\u2029\ufeff]" if self._is_unicode else r"[^ -~]"
        text = json.dumps(value, ensure_ascii=False)
        return re.sub(unsafe, lambda found: f"\\U{ord(found[0]):08x}", text)

    def splice(self, start: int, end: int, piece: str = "") -> None:
        self.text = self.text[:start] + piece.replace("\n", self.newline) + self.text[end:]

    def append_line(self, line: str) -> None:
        gap = "" if self.text[-1:] in ("", "\n") else "\n"
        self.splice(len(self.text), len(self.text), f"{gap}{line}\n")

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def line_end(self, at: int) -> int:
        found = re.compile(r"\r?\n").search(self.text, at)
        return found.start() if found else len(self.text)

    def indent(self, at: int) -> str:
        line = self.text[self.line_start(at) : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def starts_line(self, at: int) -> bool:
        return not self.text[self.line_start(at) : at].strip()

    def insert_between(self, end: int, children: Sequence[Child], at: int, piece: str) -> None:
        """Insert `piece` as item `at` of the list or object ending at `end`, in the same layout."""
        if not children:
            return self.splice(end - 1, end - 1, piece)
        neighbour = children[min(at, len(children) - 1)]
        gap = "\n" + self.indent(neighbour.start) if self.starts_line(neighbour.start) else " "
        piece = piece.replace("\n", gap)
        if at < len(children):
            return self.splice(neighbour.start, neighbour.start, f"{piece},{gap}")
        last = neighbour.end if neighbour.comma is None else neighbour.comma + 1
        if gap != " ":  # A comment at the end of the neighbour's line stays there.
            last = len(self.text[: end - 1].rstrip())
        self.splice(last, last, gap + piece + ("" if neighbour.comma is None else ","))
        return self.splice(neighbour.end, neighbour.end, "," if neighbour.comma is None else "")

    def drop_between(self, start: int, end: int, children: Sequence[Child], at: int) -> None:
        """Remove item `at`, and its comma, from the list or object at `text[start:end]`."""
        first, last, comma = children[at]
        length = len(self.text)
        if comma is not None:
            self.splice(comma, comma + 1)
        if at + 1 < len(children):
            last = len(self.text) - len(self.text[last:].lstrip())
        elif not self.starts_line(first) or not self.text[last : self.line_end(last)].strip():
            first = len(self.text[:first].rstrip())
        self.splice(first, last)
        if comma is None and at and (before := children[at - 1].comma) is not None:
            self.splice(before, before + 1)
        end -= length - len(self.text)
        if not self.text[start + 1 : end - 1].strip():
            self.splice(start + 1, end - 1)
