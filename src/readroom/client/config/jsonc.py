"""Parse JSON with comments and trailing commas, recording each value's position in the text."""

import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from readroom.core import limits
from readroom.wire.messages import is_too_deep

_BLANK = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_strict = json.JSONDecoder().raw_decode


@dataclass(frozen=True, slots=True)
class Node:
    """A JSON value, and its position `text[start:end]` in the source."""

    value: Any
    start: int
    end: int
    members: "tuple[Member, ...]" = ()  # Of an object, in order, with any repeated key.
    items: "tuple[Node, ...]" = ()  # Of an array.


class Member(NamedTuple):
    """One `"key": value` of an object, and its position `text[start:end]` in the source."""

    key: str
    start: int
    end: int
    node: Node
    comma: int | None  # Where the comma after it is.


def parse(text: str) -> Node:
    """Parse a whole document. Raises JSONDecodeError, whose message quotes none of the text."""
    node = _value(text, skip_blank(text, 0), 0)
    if (rest := skip_blank(text, node.end)) < len(text):
        raise json.JSONDecodeError("Expecting the end of the file", text, rest)
    return node


def skip_blank(text: str, at: int) -> int:
    """Return the first position from `at` that is in neither white space nor a comment."""
    blank = _BLANK.match(text, at)
    at = blank.end() if blank else at
    if text.startswith("/*", at):
        raise json.JSONDecodeError("Unterminated comment", text, at)
    return at


def _value(text: str, start: int, depth: int) -> Node:
    if depth > limits.NESTING:
        raise json.JSONDecodeError(f"Nested over {limits.NESTING} deep", text, start)
    if text.startswith(("{", "["), start):  # Plain JSON is read twenty times quicker in one go.
        with contextlib.suppress(ValueError, RecursionError):
            value, end = _strict(text, start)
            if not is_too_deep(value, limits.NESTING - depth):
                return Node(value, start, end)
    return outline(text, start, depth)


def outline(text: str, start: int, depth: int = 0) -> Node:
    """Parse the value at `start`, with the positions of its direct members or items."""
    if text.startswith("{", start):
        return _object(text, start, depth)
    if text.startswith("[", start):
        return _array(text, start, depth)
    try:
        value, end = _strict(text, start)
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise json.JSONDecodeError("Number too long", text, start) from None
    return Node(value, start, end)


def _object(text: str, start: int, depth: int) -> Node:
    members = []
    at = skip_blank(text, start + 1)
    while not text.startswith("}", at):
        if not text.startswith('"', at):
            raise json.JSONDecodeError("Expecting a name in double quotes, or '}'", text, at)
        key, colon = _strict(text, at)
        colon = skip_blank(text, colon)
        if not text.startswith(":", colon):
            raise json.JSONDecodeError("Expecting ':'", text, colon)
        node = _value(text, skip_blank(text, colon + 1), depth + 1)
        comma, following = _skip_comma(text, node, "}")
        members.append(Member(key, at, node.end, node, comma))
        at = following
    return Node({one.key: one.node.value for one in members}, start, at + 1, tuple(members))


def _array(text: str, start: int, depth: int) -> Node:
    items = []
    at = skip_blank(text, start + 1)
    while not text.startswith("]", at):
        items.append(_value(text, at, depth + 1))
        _, at = _skip_comma(text, items[-1], "]")
    return Node([one.value for one in items], start, at + 1, items=tuple(items))


def _skip_comma(text: str, node: Node, closer: str) -> tuple[int | None, int]:
    """Return the position of the comma after a value, if any, and of the next token."""
    at = skip_blank(text, node.end)
    if text.startswith(",", at):
        return at, skip_blank(text, at + 1)
    if not text.startswith(closer, at):
        raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
    return None, at
