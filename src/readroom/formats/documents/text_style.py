"""Mark up formatting that changes meaning: a struck-out 30 beside 60 must not read as 3060."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

VERTICAL_ALIGNS = {"superscript": "^", "subscript": "_"}  # By the names that Office gives them.
_ORDINALS = ("st", "nd", "rd", "th")


class TextStyle(NamedTuple):
    struck: bool = False
    vertical_align: str = ""  # ^ for a superscript, _ for a subscript.


PLAIN = TextStyle()


def join_runs(runs: Iterable[tuple[str, TextStyle]]) -> str:
    """Join runs of styled text into one string, marking up neighbours of one style together."""
    groups = itertools.groupby((run for run in runs if run[0]), lambda run: run[1])
    return "".join(mark_up("".join(text for text, _ in group), style) for style, group in groups)


def vertical_align_of(height: str) -> str:
    """Return "^", "_" or "" for a baseline offset such as 30000, -25% or sub."""
    return "" if height.startswith("0") else "_" if height.startswith(("-", "sub")) else "^"


def grouped(text: str) -> str:
    return text if re.fullmatch(r"[-+\u2212]?\d+|\w", text) else f"({text})"


def mark_up(text: str, style: TextStyle) -> str:
    """Add ~~strikethrough~~, ^superscript or _subscript marks to text, as its style requires."""
    if style == PLAIN or not (core := text.strip()):
        return text
    marked = core
    if style.vertical_align and core not in _ORDINALS and any(map(str.isalnum, core)):
        marked = style.vertical_align + grouped(core)
    return text.replace(core, f"~~{marked}~~" if style.struck else marked, 1)
