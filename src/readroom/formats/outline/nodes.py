"""Locate the values in JSON and YAML text.

Values are never converted, so they are shown exactly as written. Both readers accept the asterisks
of a masked secret anywhere, and read several documents as an array of them.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from readroom.core import humanize, limits
from readroom.core.errors import Unreadable
from readroom.core.lru import LruCache
from readroom.formats.outline.parts import Document, check_count

STRING = r'"(?:[^"\\]++|\\.)*+"'
COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_BLANK = rf"(?:[\s,]++|{COMMENT})*+"
_SCALAR = rf'{STRING}|[^\s,:"/\[\]{{}}]++'
_ITEM = re.compile(rf"{_BLANK}(?P<value>[\[\]{{}}]|{_SCALAR}|\Z)", re.DOTALL)
_MEMBER = re.compile(rf"{_BLANK}(?:(?P<key>{_SCALAR}){_BLANK}:)?{_ITEM.pattern}", re.DOTALL)
_BRACKET = re.compile(rf'(?:[^"/\[\]{{}}]++|{STRING}|{COMMENT})*+([\[\]{{}}])', re.DOTALL)
_RESCANNED_CHARACTERS = 512  # The end of a longer container is remembered.
# YAML would take a mask for an alias. A mask over several lines covers their indentation too.
_MASK = re.compile(r"\*(?:\*+|(?!\w))")
_MASKED_INDENT = re.compile(r"^\*{2,}", re.MULTILINE)

_parsed: LruCache["Node"] = LruCache(limits.OUTLINE_YAML_BYTES)


@dataclass(eq=False)
class Node:
    """The location of a JSON or YAML value in the text. A YAML alias shares its target's node."""

    start: int
    end: int
    kind: str = ""  # "{", "[", "documents", or "" for a scalar.
    load: Callable[[], dict[str, "Node"]] = dict

    @cached_property
    def members(self) -> dict[str, "Node"]:
        """An object's members by key, or an array's items by index."""
        return self.load()

    def get(self, key: str) -> "Node | None":
        """Return a member, which may come from YAML's merge key."""
        queue, seen = [self], {self}
        for node in queue:
            if key in node.members:
                return node.members[key]
            if merged := node.members.get("<<"):
                sources = merged.members.values() if merged.kind == "[" else [merged]
                queue += [source for source in sources if source not in seen]
                seen.update(sources)
        return None

    def indent(self, text: str) -> str:
        """Return the indentation that aligns the value's first line with its later lines."""
        before = text[max(0, self.start - 2 * limits.NESTING) : self.start].rpartition("\n")[2]
        return "" if before.strip(" \t-") else before.replace("-", " ")


def unquoted(scalar: str) -> str:
    """Return a JSON or YAML scalar's text, with its quotes removed and its escapes decoded."""
    try:
        text: str = (
            json.loads(scalar) if "\\" in scalar and scalar[0] == '"' else scalar.strip("\"'")
        )
    except ValueError:
        return scalar[1:-1]
    return text.encode("utf-8", "replace").decode()


def parse_json(document: Document) -> Node:
    """Parse JSON, which may have comments, and return its root node. Members are parsed lazily."""
    text, ends, count = document.text, dict[int, int](), 0

    def end_of(start: int) -> int:
        opened, at = [start], start + 1
        while opened:
            if not (bracket := _BRACKET.match(text, at)):
                raise _invalid("JSON", document.line(opened[-1]), "what opens there never closes")
            at = bracket.end()
            if bracket[1] in "[{":
                opened.append(at - 1)
                _check_depth(len(opened))
            elif at - (first := opened.pop()) > _RESCANNED_CHARACTERS:
                ends[first] = at
                document.call.check()
        return at

    def members(at: int, closer: str) -> Iterator[tuple[str | None, Node]]:
        nonlocal count
        while found := (_MEMBER if closer == "}" else _ITEM).match(text, at):
            value, (start, at) = found["value"], found.span("value")
            if value == closer:
                return
            if value in ("", "]", "}") or (closer == "}" and not found["key"]):
                break
            check_count(count := count + 1)
            node = container(start, value) if value in "[{" else Node(start, at)
            yield unquoted(found["key"]) if closer == "}" else None, node
            at = node.end
        raise _invalid("JSON", document.line(at), "a key or a value is malformed")

    def container(start: int, kind: str) -> Node:
        def load() -> dict[str, Node]:
            found = enumerate(members(start + 1, "}" if kind == "{" else "]"))
            return {str(index) if key is None else key: node for index, (key, node) in found}

        return Node(start, ends.get(start) or end_of(start), kind, load)

    return _root([node for _, node in members(0, "")], text)


def parse_yaml(document: Document) -> Node:
    """Parse YAML and return its root node. Aliases are not expanded, which defuses alias bombs."""
    import yaml

    if root := _parsed.get(document.text):
        return root
    text = _MASKED_INDENT.sub(lambda mask: " " * len(mask[0]), document.text)
    text = _MASK.sub(lambda mask: "x" * len(mask[0]), text)
    anchors: dict[str, Node] = {}
    stack: list[tuple[yaml.CollectionStartEvent, list[Node]]] = []
    documents: list[Node] = []
    end = 0
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        for count, event in enumerate(events):
            check_count(count // 2)  # A member takes an event for its key and one for its value.
            document.call.check()
            assert event.start_mark and event.end_mark
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append((event, []))
                _check_depth(len(stack))
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                opening, items = stack.pop()
                assert opening.start_mark
                # A block's own end lies after the comments and the indentation that follow it.
                end = event.end_mark.index if opening.flow_style else end
                event, node = opening, Node(opening.start_mark.index, end, "[")
                if isinstance(opening, yaml.MappingStartEvent):
                    keys = (
                        unquoted(document.text[key.start : key.end][:1000]) for key in items[::2]
                    )
                    node.kind, node.members = "{", dict(zip(keys, items[1::2], strict=True))
                else:
                    node.members = {str(index): item for index, item in enumerate(items)}
            elif isinstance(event, yaml.NodeEvent):
                assert event.start_mark and event.end_mark
                node = Node(event.start_mark.index, end := event.end_mark.index)
            else:
                continue
            if isinstance(event, yaml.AliasEvent):
                node = anchors.get(event.anchor or "", node)
            elif event.anchor:
                anchors[event.anchor] = node
            (stack[-1][1] if stack else documents).append(node)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it has a control character"
        raise _invalid("YAML", mark and mark.line + 1, problem) from None
    _parsed.put(document.text, root := _root(documents, text), len(text) + limits.KIB)
    return root


def _root(documents: list[Node], text: str) -> Node:
    if len(documents) == 1:
        return documents[0]
    return Node(0, len(text), "documents", lambda: {str(n): one for n, one in enumerate(documents)})


def _check_depth(depth: int) -> None:
    if depth > limits.NESTING:
        raise Unreadable(
            f"it is nested over {limits.NESTING} deep. Search it, or read it by lines."
        )


def _invalid(syntax: str, line: int | None, problem: str) -> Unreadable:
    place = f" at line {line}" if line else ""
    return Unreadable(
        f"it is not valid {syntax}{place}: {humanize.one_line(problem)}. "
        "Search it, or read it by lines."
    )
