"""Put Markdown together. Text is escaped no more than a table needs, so a search finds it."""

import re
from collections.abc import Iterable, Sequence

from readroom.core import limits
from readroom.formats.documents import errors

LONGEST_LABEL = 40
MERGED_LEFT = "←"  # In a cell that the one on its left covers.
_ITEM = re.compile(r" *(-|\d+\.) ")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x85\u2028\u2029\ud800-\udfff]")


class Writer:
    """Blocks with a blank line between them, and the line on which each section starts."""

    def __init__(self) -> None:
        self.sections: list[tuple[int, str]] = []
        self._parts: list[str] = []
        self._lines = 0
        self._characters = 0
        self._in_list = False

    def section(self, label: str, note: str = "") -> None:
        label = flat(label)
        self.add(f"<!-- {label}{f' ({note})' if note else ''} -->")
        self.sections.append((self._lines, label))

    def add(self, block: str) -> None:
        if not block.strip():
            return
        self._characters += len(block)
        check_length(self._characters)
        block = _CONTROLS.sub(" ", block.replace("\r\n", "\n")).strip("\n").rstrip()
        is_item = bool(_ITEM.match(block))
        gap = "\n" if self._parts and not (is_item and self._in_list) else ""
        self._in_list = is_item
        self._parts.append(f"{gap}{block}\n")
        self._lines += self._parts[-1].count("\n")

    def extend(self, blocks: Iterable[str]) -> None:
        for block in blocks:
            self.add(block)

    def text(self) -> str:
        return "".join(self._parts)


def check_length(characters: int) -> None:
    if characters > limits.OUTPUT_CHARACTERS:
        raise errors.over(f"{limits.OUTPUT_CHARACTERS:,} characters of text")


def flat(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def heading(level: int, text: str) -> str:
    return f"{'#' * min(level, 6)} {flat(text)}" if text.strip() else ""


def item(depth: int, marker: str, text: str) -> str:
    indent = "    " * min(depth, 8)
    return f"{indent}{marker} " + text.strip().replace("\n", f"\n{indent}  ")


def table(rows: Iterable[Sequence[str]]) -> str:
    """The first row is the header. A row with no text is left out."""
    filled = [cells for cells in rows if any(cells)]
    if not filled:
        return ""
    width = max(map(len, filled))
    lines = [row(cells, width) for cells in filled]
    lines.insert(1, "|" + " --- |" * width)
    return "\n".join(lines)


def row(cells: Sequence[str], width: int) -> str:
    line = "\0".join(cells) + "\0" * (width - len(cells))
    line = line.replace("|", "\\|").replace("\r", "").replace("\n", "<br>").replace("\0", " | ")
    return f"| {line} |"


def repeated(merged: str) -> str:
    """What a cell merged downwards shows in its later rows: a label, so each row stands alone."""
    return merged if len(merged) <= LONGEST_LABEL else "↑"
