"""The formatting without which text means something else: a struck 30 beside 60 is not 3060."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

_ORDINALS = ("st", "nd", "rd", "th")


class Look(NamedTuple):
    struck: bool = False
    raised: bool = False


PLAIN = Look()


def joined(runs: Iterable[tuple[str, Look]]) -> str:
    groups = itertools.groupby((run for run in runs if run[0]), lambda run: run[1])
    return "".join(marked("".join(text for text, _ in group), look) for look, group in groups)


def marked(text: str, look: Look) -> str:
    if look == PLAIN or not (core := text.strip()):
        return text
    shown = core
    if look.raised and core not in _ORDINALS and any(map(str.isalnum, core)):
        shown = f"^{core}" if re.fullmatch(r"[-+\u2212]?\d+|\w", core) else f"^({core})"
    return text.replace(core, f"~~{shown}~~" if look.struck else shown, 1)
