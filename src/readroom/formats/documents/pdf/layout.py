"""Turn the printed lines of a page back into headings, paragraphs and rows.

A search works on lines, so a sentence that the page wrapped must become one line again.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from readroom.formats.documents.markdown import heading

GAP = "  "
"""Between the cells of a row. A bar would change the meaning of an aligned code listing."""

# Fonts share a glyph between a radical and its kanji, and PDF writers often name the radical.
_LOOK_ALIKES = {
    chr(code): unicodedata.normalize("NFKC", chr(code))
    for code in (*range(0x2F00, 0x2FD6), *range(0xFB00, 0xFB07), 0xA0)
}
_LOOK_ALIKES |= zip(
    "⺟⺠⻁⻄⻑⻘⻝⻣⻤⻨⻩⻫⻭⻯⻲⼾⿊", "母民虎西長青食骨鬼麦黄斉歯竜亀戸黒", strict=True
)
# PDFium puts the first two where it took out a hyphen at the end of a line.
_LOOK_ALIKES |= dict.fromkeys("\x02\ufffe\xad", "")
_LOOK_ALIKE = re.compile(f"[{''.join(_LOOK_ALIKES)}]")
_WIDE = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f"
_IS_WIDE = re.compile(f"[{_WIDE}]").match
_HAS_WIDE = re.compile(f"[{_WIDE}]").search
_ENDS_RECORD = re.compile(r"[\d.;{}\\]$").search
_LEADER = re.compile(r"\.(?: ?\.){5,}")
_BULLET = re.compile(r"^[•●○■□◆◦▪\uf0b7\uf0a7] *(?=\S)")
_STARTS_ITEM = re.compile(r"[•●○■□◆◦▪\uf0b7\uf0a7・※①-⑳]|[-*–] |\d+[.)] |[(（]\d+[)）]")
_NUMBERING = re.compile(r"^(chapter|appendix|第)? ?([\d.]+|[a-z][\d.]* )[ 章節]*")


class Line(NamedTuple):
    text: str
    left: float
    right: float
    first_y: float
    last_y: float
    size: float

    @property
    def ems(self) -> float:
        """Estimate the text's width in ems: a half per ASCII character, and one per kanji."""
        return (len(self.text.encode(errors="replace")) + len(self.text)) / 4

    @property
    def is_spread(self) -> bool:
        return self.right - self.left > self.ems * self.size * 1.3


def normalize(text: str) -> str:
    return _LEADER.sub("…", _LOOK_ALIKE.sub(lambda found: _LOOK_ALIKES[found[0]], text))


def title_key(text: str) -> str:
    """Normalise a heading, without numbering or spaces, so that it equals its bookmark."""
    return "".join(_NUMBERING.sub("", normalize(text).casefold()).split())


def heading_sizes(lines: list[Line]) -> dict[float, int]:
    """Return a heading level for each font size clearly larger than the body text's."""
    weights: Counter[float] = Counter()
    for line in lines:
        weights[line.size] += len(line.text)
    body = max(weights, key=weights.__getitem__, default=0)
    larger = sorted((size for size in weights if size > body * 1.15), reverse=True)
    return {size: min(level, 4) for level, size in enumerate(larger, 1)}


def blocks(lines: list[Line], titles: dict[str, int], sizes: dict[float, int]) -> Iterator[str]:
    block: list[str] = []
    titles = dict(titles)
    previous = None
    for line in _paragraphs(_rows(lines)):
        level = 0
        if len(line.text) < 120:
            key = title_key(line.text) if titles else ""
            is_numbered = bool(_NUMBERING.match(line.text.casefold()))
            if key in titles and (line.size in sizes or is_numbered or not sizes):
                level = titles.pop(key)
            elif line.size in sizes:
                level = sizes[line.size]
        if level or (previous and abs(previous.last_y - line.first_y) > 2 * line.size):
            yield "\n".join(block)
            block = []
        if level:
            yield heading(level, line.text.replace(GAP, " "))
        else:
            # A comment in a code listing is not a heading.
            text = f"\\{line.text}" if line.text.startswith("#") else line.text
            block.append(_BULLET.sub("- ", text))
        previous = line
    yield "\n".join(block)


def has_empty_cells(blocks: list[str]) -> bool:
    """Return whether a table row has fewer cells than the row of three or more above it."""
    counts = (line.strip().count(GAP) for block in blocks for line in block.split("\n"))
    return any(0 < below < above for above, below in itertools.pairwise(counts))


def _rows(lines: list[Line]) -> list[Line]:
    """Join the cells of a table row that PDFium split because some of them wrap."""
    rows: list[Line] = []
    for line in lines:
        if not line.text:
            continue
        rows.append(line)
        if len(rows) < 2:
            continue
        before = rows[-2]
        is_beside = line.left >= before.right - 1
        if is_beside and abs(line.first_y - before.last_y) < 0.7 * max(line.size, before.size):
            is_near = line.left - before.right < line.size / 4
            rows[-2:] = [_join_lines(before, line, "" if is_near else GAP)]
            continue
        if (
            line.left <= before.left
            or not -0.5 < (line.first_y - before.last_y) / (line.size or 1) < 5
        ):
            continue
        if is_beside:
            # The line is the top of a new cell, so the lines since that height are one row.
            start = len(rows) - 2
            while start > 0 and rows[start - 1].first_y <= line.first_y + line.size / 2:
                if rows[start - 1].first_y < rows[start].first_y:
                    break
                start -= 1
            row = rows[start]
            for rest in rows[start + 1 : -1]:
                row = _join_lines(row, rest, _separator(row.text, rest.text))
            rows[start:] = [_join_lines(row, line, GAP)]
    return _with_wrapped_cells(rows)


def _with_wrapped_cells(lines: list[Line]) -> list[Line]:
    """Join each table row to the earlier lines of its first cell, if that cell wraps."""
    rows: list[Line] = []
    for line in lines:
        if GAP in line.text and line.last_y - line.first_y > 0.4 * line.size:
            ceiling = 2 * line.last_y - line.first_y + line.size / 2
            while (
                rows
                and line.first_y < rows[-1].last_y < min(ceiling, line.first_y + 1.7 * line.size)
                and line.left - line.size < rows[-1].right < line.right
            ):
                above = rows.pop()
                line = _join_lines(above, line, _separator(above.text, line.text))
        rows.append(line)
    return rows


def _paragraphs(lines: list[Line]) -> Iterator[Line]:
    if not lines:
        return
    paragraph = lines[0]
    for index in range(1, len(lines)):
        line = lines[index]
        if _wraps(lines[index - 1], line, lines[max(index - 4, 0) : index + 3]):
            paragraph = _join_lines(paragraph, line, _separator(paragraph.text, line.text))
        else:
            yield paragraph
            paragraph = line
    yield paragraph


def _wraps(line: Line, following: Line, neighbours: list[Line]) -> bool:
    """Return whether `line` ended only because it reached the margin."""
    size, width = line.size, line.right - line.left
    if abs(following.size - size) > size * 0.12 or _STARTS_ITEM.match(following.text):
        return False
    if not 0.5 * size < line.last_y - following.first_y < 2.2 * size or "… " in line.text:
        return False
    if line.text.endswith("。"):
        return False
    if GAP in line.text and GAP not in following.text and following.left > line.left + width / 4:
        return True  # A table row goes on under its last cell.
    if line.ems < 14 or line.is_spread or _is_row(line) or _is_row(following):
        return False
    is_wide = _HAS_WIDE(line.text) or _IS_WIDE(following.text[0])
    if not is_wide and (line.text.count(" ") < 4 or _ENDS_RECORD(line.text)):
        return False
    margin = max(other.right for other in neighbours if other.left < line.right or other is line)
    word = 0 if _IS_WIDE(following.text[0]) else len(following.text.split(" ", 1)[0][:20])
    return margin - line.right < size * (1.6 + word / 2)


def _is_row(line: Line) -> bool:
    """Return whether a line has gaps between cells, ignoring the one after a list marker."""
    marker = _STARTS_ITEM.match(line.text)
    return GAP in line.text[marker.end() if marker else 0 :].lstrip()


def _separator(before: str, after: str) -> str:
    return "" if _IS_WIDE(before[-1]) or _IS_WIDE(after[0]) else " "


def _join_lines(first: Line, second: Line, between: str) -> Line:
    text = first.text + between + second.text
    return first._replace(text=text, right=second.right, last_y=second.last_y)
