"""Turn good text and good JSON into nearly good ones."""

from collections.abc import Sequence
from random import Random
from typing import Any

ODD_TEXT = (
    *"\0\n\r\t \"'\\/%.:?#&=*[]{}<>,-+_0aZ語ßİ²٣\u0301\u2028\ufeff\x85\udc80\ud800😀",
    *("\r\n", "..", "%00", "%2F", "%ff", "%E8%AA", "-1", "9" * 30, "9" * 5000),
)
NUMBERS = (0, 1, 2, 3, 7, 255, 4096, 2**31, 2**32, 2**63 - 1, 2**63, 2**64, 10**30, 10**400)
_ODD_VALUES = (None, True, False, -1, 1.5, 1e308, "", [], {}, [[]], [None], [{}], {"": {}})


def text(chance: Random, words: Sequence[str] = (), most: int = 6) -> str:
    pools = (chance.choice([words or ODD_TEXT, ODD_TEXT]) for _ in range(chance.randint(0, most)))
    return "".join(map(chance.choice, pools))


def mutated(chance: Random, good: str, words: Sequence[str] = ()) -> str:
    for _ in range(chance.choice([0, 1, 1, 1, 2, 4])):
        start, other = chance.randint(0, len(good)), chance.randint(0, len(good))
        piece = chance.choice(["", good[other : other + 20], *[text(chance, words, 2)] * 3])
        good = good[:start] + piece + good[start + chance.choice([0, 0, 1, 5]) :]
    return good


def retyped(chance: Random, good: Any) -> Any:
    """A copy in which one part is missing, altered or of another type."""
    if good and isinstance(good, dict | list) and chance.random() < 0.88:
        copy = good.copy()
        key = chance.choice(list(good) if isinstance(good, dict) else range(len(good)))
        if chance.random() < 0.1:
            del copy[key]
        else:
            copy[key] = retyped(chance, good[key])
        return copy
    if isinstance(good, str) and chance.random() < 0.4:
        return mutated(chance, good)
    return chance.choice([*_ODD_VALUES, chance.choice(NUMBERS), text(chance), [good], {"a": good}])
