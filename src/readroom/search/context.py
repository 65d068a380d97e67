"""Collect the context lines around each search hit and merge overlaps, like `grep --context`."""

import functools
from collections.abc import Iterable, Iterator

from readroom.core.limits import KIB
from readroom.formats.text import Position, Text
from readroom.search import Hit
from readroom.search.folding import readable
from readroom.search.lines import Block

_REACH = 64 * KIB  # How far outside a block its first and last hits get their context from.
_LINE_CHARACTERS = 400


class Surroundings:
    """Provides context lines for the hits in one block of a text, reading them on first use."""

    def __init__(self, text: Text, block: Block) -> None:
        self._text, self._block = text, block

    def around(self, line: int, count: int) -> tuple[tuple[int, str], ...]:
        """Return the number and the text of up to `count` lines on each side of a line."""
        numbers = (at for at in range(line - count, line + count + 1) if at != line)
        return tuple((at, _shown(self._lines[at])) for at in numbers if at in self._lines)

    @functools.cached_property
    def _lines(self) -> dict[int, str]:
        text, start = self._text, self._block.start
        begin = max(text.start.offset, start.offset - _REACH)
        data = text.body.read(begin, start.offset - begin + self._block.length + _REACH)
        first = start.line - text.breaks(data[: start.offset - begin]).count(b"\n")
        content = text.decode(data, Position(begin, first))[0]
        lines = dict(enumerate(content.removesuffix(text.line_end).split(text.line_end), first))
        if begin + len(data) < text.body.size and not content.endswith(text.line_end):
            lines[max(lines)] += "…"
        if begin > text.start.offset:
            lines[first] = "…" + lines[first]
        return lines


def merged(hits: Iterable[Hit]) -> Iterator[Hit | None]:
    """Yield the hits and their context in order, each line once, with None at each gap."""
    last: Hit | None = None
    pending: list[Hit] = []  # The lines after the last hit, of which some may be hits themselves.
    for hit in hits:
        for line in pending:
            if line.uri != hit.uri or line.line < hit.line:
                yield line
                last = line
        rows = [Hit(hit.uri, hit.after, at, text, is_context=True) for at, text in hit.context]
        done = last.line if last and last.uri == hit.uri else 0
        before = [line for line in rows if done < line.line < hit.line]
        if last and last.line and (not done or [*before, hit][0].line > done + 1):
            yield None
        yield from [*before, hit]
        last = hit
        pending = [line for line in rows if line.line > hit.line]
    yield from pending


def _shown(line: str) -> str:
    start = line[: 4 * _LINE_CHARACTERS].removesuffix("\r")
    text = readable(start.encode()).decode(errors="ignore")
    is_cut = len(text) > _LINE_CHARACTERS or len(line) > 4 * _LINE_CHARACTERS
    return text[:_LINE_CHARACTERS] + "…" * is_cut
