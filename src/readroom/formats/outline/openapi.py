"""Outline an OpenAPI or Swagger spec, and show an operation with the definitions it refers to."""

import bisect
import dataclasses
import heapq
import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Iterator

from readroom.core import humanize, limits
from readroom.formats.outline import nodes, parts
from readroom.formats.outline.nodes import Node
from readroom.formats.outline.parts import Document, Part, View
from readroom.formats.outline.pointers import Value

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_UNGROUPED = 40  # More operations than this are grouped by tag, or else by path.
_RESOURCE = re.compile(r"(?:/(?:api|v?\d[^/]*))*/?[^/]*")
_JSON_SPACE = re.compile(rf"({nodes.STRING})|{nodes.COMMENT}|\s+", re.DOTALL)
_NEVER_CUT = 80  # The length of a value that is too short to be worth a call of its own.
_MOST_OPENED = 500  # More values than a result can show.
_NOT_REQUEST = re.compile(r"(?<!/properties)/(?:responses|callbacks|examples?|x-[^/]*)\Z")
_NOTE_CHARACTERS = 1000
_CUT = "… stands for a value left out. To read one, extend the pointer above it."


class _Queue:
    """A priority queue that yields each node once, lowest rank first, and can grow while read."""

    def __init__(self, values: list[Value]) -> None:
        self._heap = [(0, order, value) for order, value in enumerate(values)]
        self._order = itertools.count(len(values))

    def add(self, rank: int, value: Value) -> None:
        heapq.heappush(self._heap, (rank, next(self._order), value))

    def __iter__(self) -> Iterator[tuple[int, Value]]:
        seen = set()
        while self._heap:
            rank, _, value = heapq.heappop(self._heap)
            if value.node not in seen:
                seen.add(value.node)
                yield rank, value


@dataclasses.dataclass
class Api:
    document: Document
    root: Value
    paths: Value
    is_json: bool

    @classmethod
    def of(cls, document: Document, root: Value, is_json: bool) -> "Api | None":
        paths = (root.get("openapi") or root.get("swagger")) and root.get("paths")
        return cls(document, root, paths, is_json) if paths and paths.node.members else None

    def view(self, section: str | None, is_outline: bool) -> View:
        """Return the outline, a group's operations, or one operation."""
        groups: dict[str, Part] = {}
        values: dict[Part, tuple[Value, Value]] = {}
        for title, item, value in self._operations():
            tags, path = value.get("tags"), title.partition(" ")[2]
            tag = (tags and self._scalar(tags, "0")) or _RESOURCE.findall(path)[0]
            group = groups.setdefault(tag, Part(tag))
            aliases = [self._scalar(value, "operationId")]
            values[Part(title, aliases=aliases, parent=group)] = item, value

        def row(part: Part) -> str:
            if part not in values:
                return f"{part.title} ({humanize.counted(len(part.children), 'operation')})"
            value = values[part][1]
            about = self._scalar(value, "summary") or part.aliases[0]
            extent = self.document.extent(value.node.start, value.node.end)
            return f"{part.title} ({extent}) {humanize.one_line(about, 80)}".rstrip()

        if not section:
            top = list(groups.values() if len(values) > _UNGROUPED else values)
            keys = "".join(f"{one.row(self.document)}\n" for one in self.root.members())
            rows = parts.listing(top, lambda part: part.children, row, parts.size_of(keys))
            return View(
                f"{rows}\n{keys}", f"outline of {humanize.counted(len(values), 'operation')}"
            )
        found = parts.find([*values, *groups.values()], section)
        label = f'section "{humanize.one_line(found.title)}"'
        if found in values and not is_outline:
            return View(self._operation(*values[found]), label)
        if found in values:
            rows = values[found][1].outline(self.document)
        else:
            rows = parts.listing([found], lambda part: part.children, row)
        return View(rows, f"outline of {label}")

    def _operations(self) -> Iterator[tuple[str, Value, Value]]:
        """Yield (title, path item, operation) for each operation, with a title like "GET /pets"."""
        for path, item in zip(self.paths.node.members, self.paths.members(), strict=True):
            item = self._target(self._scalar(item, "$ref")) or item
            for method in _METHODS if path.startswith("/") else ():
                if value := item.get(method):
                    yield humanize.one_line(f"{method.upper()} {path}", 500), item, value

    def _scalar(self, value: Value, key: str) -> str:
        node = value.node.get(key)
        written = self.document.text[node.start : node.end][:1000] if node and not node.kind else ""
        return " ".join(nodes.unquoted(re.sub(r"^[>|].*", "", written)).split())

    def _target(self, reference: str) -> Value | None:
        value, missing = self.root.follow(reference)
        return value if reference.startswith("#/") and missing is None else None

    def _operation(self, item: Value, operation: Value) -> str:
        """Return an operation's text and as many referenced definitions as fit, nearest first."""
        security = None if operation.get("security") else self.root.get("security")
        own = [operation, *filter(None, [item.get("parameters"), security])]
        queue = _Queue(own)
        pieces, left_out, elsewhere = list[str](), list[str](), dict[str, None]()
        space = limits.OUTLINE_CHARACTERS - _NOTE_CHARACTERS
        for distance, value in queue:
            # A piece leaves space for the next ones, and is not worth showing in very little.
            share = space * 3 // 4 if space > _NOTE_CHARACTERS else math.inf
            piece = f"{humanize.one_line(value.pointer, 500)}\n{self._abridged(value, share)}\n"
            if parts.size_of(piece) > space and pieces:
                left_out.append(value.pointer)
                continue
            pieces.append(piece)
            space -= parts.size_of(piece) + 2
            for delay, target in self._references(value):
                if isinstance(target, str):
                    elsewhere[target] = None
                else:
                    queue.add(distance + 1 + delay, target)
        notes = [_CUT] if any("…" in piece for piece in pieces) else []
        notes += _named("Left out for space. Give one as the section", left_out)
        notes += _named("Not in this file", list(elsewhere))
        return "\n".join(pieces + [f"{note}\n" for note in notes])

    def _references(self, start: Value) -> Iterator[tuple[int, Value | str]]:
        """Yield (rank penalty, target) per `$ref` or YAML alias. Unresolved targets are strings."""
        queue = _Queue([start])
        for delay, value in queue:
            self.document.call.check()
            if not _holds(start.node, value.node):
                yield delay, value
                continue
            if reference := self._scalar(value, "$ref"):
                yield delay, self._target(reference) or reference
            for member in value.members():
                queue.add(delay + _delay(member), member)

    def _abridged(self, start: Value, space: float) -> str:
        """Return a value's compact text, eliding its least important members to fit in `space`."""
        whole = self._compact(start.node, [])
        if parts.size_of(whole) <= space:
            return whole
        queue, opened = _Queue([start]), list[tuple[Node, list[Node]]]()
        for rank, value in itertools.islice(queue, _MOST_OPENED):
            inner = [one for one in value.members() if _holds(value.node, one.node)]
            inner = [one for one in inner if one.node.end - one.node.start > _NEVER_CUT]
            opened.append((value.node, [one.node for one in inner]))
            for one in inner:
                length = 0 if one.node.kind else one.node.end - one.node.start
                queue.add(rank + 1 + _delay(one) + length // _NEVER_CUT, one)

        def text(count: int) -> str:
            cuts = {node for _, inner in opened[:count] for node in inner}
            return self._compact(start.node, cuts - {node for node, _ in opened[:count]})

        counts = range(1, len(opened) + 1)
        return text(bisect.bisect(counts, space, key=lambda n: parts.size_of(text(n))) or 1)

    def _compact(self, node: Node, cuts: Iterable[Node]) -> str:
        """Return a value's text with less white space, and "…" in place of each node in `cuts`."""
        text, kept, done = self.document.text, [], node.start
        for cut in sorted(cuts, key=lambda one: one.start):
            if cut.start >= done:  # An alias can lead into a value that is already cut.
                kept.append(text[done : cut.start])
                done = cut.start + len(text[cut.start : cut.end].rstrip())
        joined = "…".join([*kept, text[done : node.end]])
        if self.is_json:
            return _JSON_SPACE.sub(r"\1", joined)
        return textwrap.dedent(node.indent(text) + joined.replace("\r\n", "\n")).rstrip()


def _delay(value: Value) -> int:
    """Return a rank penalty for responses, examples and extensions, so requests come first."""
    return 6 if _NOT_REQUEST.search(value.pointer[-100:]) else 0


def _holds(outer: Node, inner: Node) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _named(remark: str, names: list[str]) -> list[str]:
    """Return a one-line list of `remark` and as many names as fit, or [] if there are no names."""
    sizes = itertools.accumulate(len(name) + 2 for name in names)
    count = max(1, sum(size < _NOTE_CHARACTERS // 2 for size in sizes))
    rest = f" and {len(names) - count:,} more" if len(names) > count else ""
    return [f"{remark}: {humanize.one_line(', '.join(names[:count]), 500)}{rest}"] if names else []
