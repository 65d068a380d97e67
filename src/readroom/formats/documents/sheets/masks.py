"""A spreadsheet's format for a number that is not a date: its units, scale and leading zeros."""

import operator
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[(?P<test>[<>=]+)(?P<bound>-?\d+(?:\.\d+)?)\]'
    r"|\[[^\]]*\]|[_*].|(?P<digits>general|g/標準|e[+-]0+|[0#?.,/@])|(?P<plain>.)",
    re.IGNORECASE | re.DOTALL,
)
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')
_TESTS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}


def plain(number: float) -> str:
    return f"{number:.0f}" if 1e15 <= abs(number) < 1e21 else f"{number:.15g}"


def without_currency(text: str) -> str:
    return "".join(char for char in text if unicodedata.category(char) != "Sc")


class Mask(NamedTuple):
    """One section of a format."""

    before: str
    digits: str  # From the first placeholder to the last, with any text between them.
    after: str
    test: tuple[str, float] | None

    def show(self, number: float) -> str:
        if not self.digits:
            words = self.before.strip()
            return f"{words} ({plain(number)})" if any(map(str.isalnum, words)) else plain(number)
        mask = self.digits.rstrip(",")
        text = plain(number / 1000 ** min(len(self.digits) - len(mask), 5))
        places = mask.count("0")
        if text.isdigit() and places > 1 and re.fullmatch(r"[^.,/#?@{}Ee]+", mask):
            text = text.zfill(places)
            first = len(text) - places + 1
            text = mask.replace("0", "{}").format(text[:first], *text[first:])
        elif "e" not in text and (decimals := re.search(r"\.(0+)[#?]*$", mask)):
            whole, _, fraction = text.partition(".")
            text = f"{whole}.{fraction.ljust(len(decimals[1]), '0')}"
        return f"{self.before}{text}{self.after}".strip()


def formatter(code: str) -> Callable[[float], str]:
    masks: list[Mask] = []
    at = 0
    while at <= len(code) and len(masks) < 3 and (section := _SECTION.match(code, at)):
        masks.append(_mask(section[0]))
        at = section.end() + 1
    first = masks[0]
    if len(masks) == 1 and not (
        first.before or first.after or re.search("00|\\.0|,$", first.digits)
    ):
        return plain

    def show(number: float) -> str:
        if first.test:
            fits = (m for m in masks if not m.test or _TESTS[m.test[0]](number, m.test[1]))
            chosen = next(fits, None)
            return chosen.show(number) if chosen else plain(number)
        # The sections for zero and below mostly restyle the sign, so only words count there.
        others = masks[1 + (number == 0) :][:1] if number <= 0 else []
        return (others[0] if others and not others[0].digits else first).show(number)

    return show


def _mask(section: str) -> Mask:
    tokens = list(_TOKEN.finditer(section))
    texts = [t["quoted"] or t["escaped"] or t["digits"] or t["plain"] or "" for t in tokens]
    places = [at for at, token in enumerate(tokens) if token["digits"]] or [len(tokens)]
    first, last = places[0], places[-1] + 1
    test = next(((t["test"], float(t["bound"])) for t in tokens if t["test"] in _TESTS), None)
    before, after = (without_currency("".join(some)) for some in (texts[:first], texts[last:]))
    # Japanese Excel shows a backslash as the yen sign.
    return Mask(before.replace("\\", "").lstrip(), "".join(texts[first:last]), after.rstrip(), test)
