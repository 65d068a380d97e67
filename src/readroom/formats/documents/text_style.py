"""The formatting without which text means something else: a struck 30 beside 60 is not 3060."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

SHIFTS = {"superscript": "^", "subscript": "_"}  # By the names that Office gives them.
_ORDINALS = ("st", "nd", "rd", "th")


class Look(NamedTuple):
    struck: bool = False
    shift: str = ""  # ^ for a superscript, _ for a subscript.


PLAIN = Look()


def joined(runs: Iterable[tuple[str, Look]]) -> str:
    groups = itertools.groupby((run for run in runs if run[0]), lambda run: run[1])
    return "".join(marked("".join(text for text, _ in group), look) for look, group in groups)


def shift_by(height: str) -> str:
    """Of a height above the line, such as 30000, -25% or sub."""
    return "" if height.startswith("0") else "_" if height.startswith(("-", "sub")) else "^"


def grouped(text: str) -> str:
    return text if re.fullmatch(r"[-+\u2212]?\d+|\w", text) else f"({text})"


def marked(text: str, look: Look) -> str:
    if look == PLAIN or not (core := text.strip()):
        return text
    shown = core
    if look.shift and core not in _ORDINALS and any(map(str.isalnum, core)):
        shown = look.shift + grouped(core)
    return text.replace(core, f"~~{shown}~~" if look.struck else shown, 1)
