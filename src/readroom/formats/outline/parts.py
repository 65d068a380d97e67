"""What all outlines share: a tree of named parts, finding one by name, and listing them."""

import difflib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from readroom.core import budget, humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import Argument, BadRequest, Unreadable
from readroom.formats.outline.markup import plain

_SUGGESTIONS, _SUGGESTION_POOL = 8, 3000
_STEP = 4096
_CHAIN = 4  # How far a chain of only children is followed, whatever the size of the listing.
_DEEPER = "Only the top {} shown. For deeper ones, ask for the outline of a section.\n"


class View(NamedTuple):
    """An outline or a section, ready to be shown."""

    content: str
    label: str = "outline"
    line: int = 0  # Where it starts in the text, or 0 if it is not a piece of the text.


class Document:
    """A text held in memory, which can give the line numbers and the size of any span."""

    def __init__(self, text: str, call: Call) -> None:
        self.text, self.call = text, call
        counts = (text.count("\n", at, at + _STEP) for at in range(0, len(text), _STEP))
        self._lines = list(itertools.accumulate(counts, initial=1))

    def line(self, offset: int) -> int:
        return self._lines[offset // _STEP] + self.text.count("\n", offset - offset % _STEP, offset)

    def extent(self, start: int, end: int) -> str:
        first, last = self.line(start), self.line(max(start, end - 1))
        size = humanize.size(len(self.text[start:end].encode()))
        return f"lines {first}-{last}, {size}" if last > first else f"line {first}, {size}"


@dataclass(eq=False)
class Part:
    """A named span of a document. Its aliases are other names that select it."""

    title: str
    start: int = 0
    end: int = 0
    aliases: Sequence[str] = ()
    parent: "Part | None" = None
    children: list["Part"] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.parent:
            self.parent.children.append(self)

    @property
    def path(self) -> list["Part"]:
        return [*self.parent.path, self] if self.parent else [self]

    @cached_property
    def keys(self) -> list[str]:
        """The part's title and aliases, normalised by `key` for comparison."""
        return [key(name) for name in (self.title, *self.aliases)]


def key(name: str) -> str:
    """Normalise a name so that case, width, spaces and code marks make no difference."""
    return "".join(uris.fold(name).replace("`", "").split()).removesuffix(".")


def size_of(text: str) -> int:
    """Return a text's length as MCP clients count it: JSON-escaped, in UTF-16 units."""
    return budget.measure(text).characters


def check_count(count: int) -> None:
    if count > limits.OUTLINE_PARTS:
        raise Unreadable(
            f"it has over {limits.OUTLINE_PARTS:,} headings or values, the limit for outlines and "
            "sections. Search it, or read it by lines."
        )


def find(parts: Sequence[Part], name: str) -> Part:
    """Return the only section that matches a name, or raise `BadRequest` with suggestions."""
    found = _matches(parts, name)
    if len(found) == 1:
        return found[0]
    if found:
        names = [_unique_name(parts, part) for part in found[:_SUGGESTIONS]]
        raise _refusal(name, f"fits {len(found):,} parts. Give one, such as:", names)
    last = re.split(r"\s>\s", name)[-1]
    choices = ((one, part) for part in parts for one in part.keys)
    raise unknown(name, [_unique_name(parts, part) for part in nearest(last, choices)])


def nearest[T](name: str, choices: Iterable[tuple[str, T]]) -> list[T]:
    """Suggest choices for an unknown name: word matches, similar names, or else the first few."""
    wanted, keyed = key(name)[:200], list(choices)
    words = set(map(key, name[:200].split()))
    holding = [pair for pair in keyed if all(word in pair[0] for word in words)]
    holding.sort(key=lambda pair: len(pair[0]))
    pool = [one for one, _ in keyed[:_SUGGESTION_POOL]]
    close = difflib.get_close_matches(wanted, set(pool), _SUGGESTIONS, 0.5)
    found = holding + [pair for one in close for pair in keyed if pair[0] == one]
    return list(dict.fromkeys(choice for _, choice in found or keyed))[:_SUGGESTIONS]


def unknown(name: str, names: Sequence[str]) -> BadRequest:
    return _refusal(name, "was not found. The outline lists them all. Nearest:", names)


def _refusal(name: str, problem: str, names: Sequence[str]) -> BadRequest:
    listed = "".join(f"\n  {humanize.one_line(one, 500)}" for one in names)
    return BadRequest(Argument("section"), f' "{humanize.one_line(name)}" {problem}{listed}')


def _matches(parts: Sequence[Part], name: str) -> list[Part]:
    """Return the sections that match a name: by exact title, else normalised name, else path."""
    if exact := [part for part in parts if part.title == name]:
        return exact
    if (nth := re.fullmatch(r"(.+) \[([1-9][0-9]{0,8})\]", name)) and (
        same := [part for part in parts if part.title == nth[1]]
    ):
        return same[int(nth[2]) - 1 : int(nth[2])]
    for wanted in key(name), key(plain(name.strip().lstrip("#"))):
        if wanted and (named := [part for part in parts if wanted in part.keys]):
            return [part for part in named if part.keys[0] == wanted] or named
    steps = re.split(r" > " if " > " in name else r"[>›/]", uris.fold(name))
    *above, last = map(key, steps)
    found = [part for part in parts if last and last in part.keys and _is_under(part, above)]
    return [part for part in found if len(part.path) == len(steps)] or found


def _is_under(part: Part, keys: Sequence[str]) -> bool:
    ancestors = iter(part.path[:-1])  # Each key must fit a later one than the key before it.
    return all(any(wanted in ancestor.keys for ancestor in ancestors) for wanted in keys)


def _unique_name(parts: Sequence[Part], part: Part) -> str:
    titles = [one.title for one in part.path]
    for count in range(1, len(titles) + 1):
        if _matches(parts, name := " > ".join(titles[-count:])) == [part]:
            return name
    same = [one for one in parts if one.title == part.title]
    return f"{part.title} [{same.index(part) + 1}]"


def listing[T](
    top: Sequence[T], children: Callable[[T], Sequence[T]], row: Callable[[T], str], used: int = 0
) -> str:
    """Format a tree as an indented list, as deep as fits, and at least to its first branching."""

    def rows(items: Sequence[T], levels: int, indent: str = "") -> Iterator[str]:
        for item in items:
            yield f"{indent}{row(item)}\n"
            if levels > 1:
                yield from rows(children(item), levels - 1, indent + "  ")

    def fits(levels: int) -> bool:
        sizes = itertools.accumulate(
            map(size_of, rows(top, levels)), initial=used + size_of(_DEEPER)
        )
        return all(size <= limits.OUTLINE_CHARACTERS for size in sizes)

    levels, lowest, has_branched = 1, top, len(top) > 1
    while any(map(children, lowest)):
        if (has_branched or levels > _CHAIN) and not fits(levels + 1):
            shown = "level is" if levels == 1 else f"{levels} levels are"
            return _DEEPER.format(shown) + "".join(rows(top, levels))
        levels, lowest = levels + 1, [child for item in lowest for child in children(item)]
        has_branched = has_branched or len(lowest) > 1
    return "".join(rows(top, levels))
