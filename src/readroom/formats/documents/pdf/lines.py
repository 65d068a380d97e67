"""Group a PDF page's text runs into printed lines, and join their text."""

import bisect
import re
from collections.abc import Iterable

from readroom.formats.documents.pdf import characters
from readroom.formats.documents.pdf.model import Rule, Run

type Line = list[Run]  # From left to right.

BREAK = "\ufffe"  # Stands for a hyphen at the end of a line, until `hyphens` has judged it.
TABLE = "\x00"  # The text of a run that holds a ruled table's place in the reading order.
SPACE = 0.36  # In ems: the widest space of a proportional font.
BULLETS = "•●○■□◆◦▪\uf0b7\uf0a7"

_LEADER = re.compile(r"\.(?: ?\.){5,}|…(?: ?[.…]){2,}")
_MARKER = re.compile(rf"[{BULLETS}・※*–\-\u2190-\u27bf\ue000-\uf8ff\ufffd]").fullmatch
_NUMBERING = re.compile(
    r"\d+(\.\d+)+\.?|[(（]?(\d{1,3}|[a-zA-Z]|[ivx]+)[.)）]|\[\d+]|[①-⑳]"
).fullmatch
is_wide = re.compile("[\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\ufe10-\ufe4f\uff01-\uff9f]").search


def normalize(text: str) -> str:
    # Only a soft hyphen that is printed is in the file.
    return _LEADER.sub("…", characters.mend(text)).replace("\xad", "-")


def ems(text: str) -> float:
    """Estimate a text's width in ems: a half per ASCII character, and one per kanji."""
    return (len(text.encode(errors="replace")) + len(text)) / 4


def is_gap(before: str, gap: float, after: str) -> bool:
    """Return whether `gap` ems between two texts may divide cells, and are not just a space."""
    if gap > 0.65:  # A fixed-width space is 0.6.
        return True
    is_between_numbers = gap > 0.42 and before[-1] in "0123456789%-–"
    return after[0].isdigit() and (is_between_numbers or before.endswith(("...", "…", ". .")))


def group(runs: Iterable[Run], tolerance: float = 0.45) -> list[Line]:
    """Group text runs into lines, top first, allowing `tolerance` ems of vertical offset."""
    found: list[Line] = []
    y = size = 0.0
    for run in sorted(runs, key=lambda run: -run.y):
        if not found or y - run.y > tolerance * max(min(size, 1.5 * run.size), run.size):
            found.append([])
            size = 0
        if run.size > size:
            y, size = run.y, run.size
        found[-1].append(run)
    return [sorted(line, key=lambda run: run.left) for line in found]


def phrases(line: Line) -> Line:
    """Merge a line's text runs across narrow gaps, and attach bullets and numbers to their text."""
    joined = line[:1]
    for run in line[1:]:
        last = joined[-1]
        gap = (run.left - last.right) / max(run.size, last.size)
        is_marker = (_MARKER(last.text) and gap < 2.5) or (len(line) == 2 and _NUMBERING(last.text))
        if TABLE not in (last.text, run.text) and (
            (gap > -0.8 and not is_gap(last.text, gap, run.text))
            or (is_marker and len(run.text) > 3 and any(map(str.isalpha, run.text)))
            or (last.text in "$€£¥" and run.text.lstrip("(-")[:1].isdigit())
        ):
            is_spaced = gap > 0.12 and (is_marker or not is_wide(last.text[-1] + run.text[0]))
            stops = last.tab_stops + (run.left,) * (gap > SPACE and not is_marker) + run.tab_stops
            text = last.text + " " * bool(is_spaced) + run.text
            joined[-1] = merge([last, run], text)._replace(tab_stops=stops)
        else:
            joined.append(run)
    return [r._replace(text=normalize(r.text)) for r in joined] if len(joined) < len(line) else line


def merge(runs: list[Run], text: str) -> Run:
    """Return one text run that spans `runs`, with the font and y position of the longest."""
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    return max(runs, key=lambda run: len(run.text))._replace(text=text, left=left, right=right)


def join(line: Line) -> str:
    """Return a line's text with a space for each gap, except in a spaced-out Japanese word."""
    is_spaced_out = all(len(run.text) == 1 and is_wide(run.text) for run in line)
    return ("" if is_spaced_out else " ").join(run.text for run in line)


def unwrap(texts: Iterable[str]) -> str:
    """Join the lines of a paragraph or cell."""
    parts: list[str] = []
    for text in filter(None, texts):
        if parts and parts[-1][-1] in "-\u2010" and parts[-1][-2:-1].isalnum():
            parts[-1] = parts[-1][:-1] + BREAK
        elif parts and not is_wide(parts[-1][-1] + text[0]):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def stack(runs: list[Run]) -> list[Run]:
    """Join lone characters that were drawn one below another into runs of vertical text."""
    stacks: list[list[Run]] = []
    for run in runs:
        above = stacks[-1][-1] if stacks else run
        is_below = 0.3 < (above.y - run.y) / above.size < 1.15 and abs(above.x - run.x) < run.size
        if is_below and _is_lone(run) and _is_lone(above):
            stacks[-1].append(run)
        else:
            stacks.append([run])
    joined = []
    for one in stacks:
        text = "".join(run.text for run in one)
        if len(one) > 2 and is_wide(text):
            joined.append(one[0]._replace(text=text, bottom=one[-1].bottom, is_vertical=True))
        else:
            joined += one
    if 2 * sum(len(run.text) for run in joined if run.is_vertical) < sum(map(_is_lone, runs)):
        return joined
    # Where most lone characters are in stacks, the rest are short or spaced-out vertical lines.
    is_vertical = sum(run.is_vertical for run in joined) > len(joined) / 4
    return [r._replace(is_vertical=True) if is_vertical and _is_lone(r) else r for r in joined]


def is_ruled(rules: list[Rule], low: float, high: float, across: float) -> bool:
    """Return whether a ruling line lies between `low` and `high`, and extends past `across`.

    `rules` must be sorted. `across` is a coordinate along the direction of the lines.
    """
    between = rules[bisect.bisect(rules, (low,)) : bisect.bisect(rules, (high,))]
    return any(rule.low - 1 < across < rule.high + 1 for rule in between)


def _is_lone(run: Run) -> bool:
    return len(run.text) == 1 or (len(run.text) < 4 and run.right - run.left < 1.2 * run.size)
