"""Format spreadsheet numbers by their format codes, keeping units, currency, scale and zeros.

Dates and times are ISO 8601. Digits are never rounded away or grouped, so a search finds them.
"""

import functools
import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

type Formatter = Callable[[float], str]

# The formats that files name by number alone. 27 to 36 and 50 to 58 are East Asian.
BUILT_IN = {
    **dict.fromkeys((*range(14, 18), 22, *range(27, 37), *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), 32, 33, 45), "h:mm"),
    **dict.fromkeys((2, 4, 39, 40), "0.00"),
    9: "0%",
    10: "0.00%",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|g/標準|e[+-]|am/pm')
CURRENCY_SIGNS = "$£¥￥֏؋৳฿៛" + "".join(map(chr, range(0x20A0, 0x20C2)))
CURRENCY = (  # A regular expression. It leaves out names that also start codes, such as R and RM.
    rf"[A-Z]{{0,3}}[{CURRENCY_SIGNS}]|(?:千|万|百万|億)?[円元]|원"
    r"|(?:kr|Fr|Rs|Rp|руб|р|грн|лв)\.?|zł|Kč|Ft|lei|TL|USD|EUR|JPY|GBP|CHF|CNY|RMB|KRW|INR"
    r"|AUD|CAD|NZD|HKD|SGD|TWD|THB|VND|IDR|MYR|SEK|NOK|DKK|PLN|CZK|HUF|RUB|BRL|MXN|ZAR|AED"
)
_ERAS = (
    (datetime(2019, 5, 1), "令和"),
    (datetime(1989, 1, 8), "平成"),
    (datetime(1926, 12, 25), "昭和"),
    (datetime(1912, 7, 30), "大正"),
    (datetime(1868, 1, 1), "明治"),
)
ERA_NAMES = tuple(name for _, name in _ERAS)
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[(?P<test>[<>=]+)(?P<bound>-?\d+(?:\.\d+)?)\]'
    r"|\[\$(?P<currency>[^]-]*)[^]]*\]|\[[^\]]*\]|[_*]."
    r"|(?P<digits>general|g/標準|e[+-]0+|[0#?.,/@])|(?P<plain>.)",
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


def percentage(number: float) -> str:
    return f"{number * 100:.13g}%"


def formatter(code: str, from_1904: bool) -> Formatter:
    """Return a function that formats numbers by a spreadsheet format code, such as 0.00%."""
    bare = _LITERAL.sub("", code.lower()).partition(";")[0]
    if re.search(r"\[[hms]", bare):
        return _duration
    has_day = bool(re.search("[ydge]|aaa", bare) or ("m" in bare and not re.search("[hs]", bare)))
    if has_day or re.search("[hs]", bare):
        ticks = 1000 if "s.0" in bare else 1
        # A column of dates repeats them often, and they are slow to format.
        return functools.lru_cache(1024)(
            lambda number: _date_time(number, from_1904, has_day, "g" in bare, ticks)
        )
    if "%" in bare:
        return percentage
    return _mask_formatter(code)


def _duration(days: float) -> str:
    minutes, seconds = divmod(round(abs(days) * 86400), 60)
    return f"{'-' if days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _date_time(days: float, from_1904: bool, has_day: bool, has_era: bool, ticks: int) -> str:
    """Format a serial date as ISO 8601, rounded to 1/`ticks` of a second."""
    if not 0 <= days < 2_950_000:
        return plain(days)
    # Excel counts a 29 February 1900 that never was.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    moment = epoch + timedelta(seconds=round(days * 86400 * ticks) / ticks)
    precision = "seconds" if ticks == 1 else "milliseconds"
    if not has_day:
        return moment.time().isoformat(precision)
    text = moment.isoformat(" ", precision).removesuffix(" 00:00:00")
    if has_era:
        start, era = next(era for era in _ERAS if moment >= era[0])
        year = moment.year - start.year + 1
        text += f" ({era}{year}年{moment.month}月{moment.day}日)"
    return text


def plain(number: float) -> str:
    return f"{number:.0f}" if 1e15 <= abs(number) < 1e21 else f"{number:.15g}"


class Mask(NamedTuple):
    """One section of a number format code: digit placeholders and the text around them."""

    before: str
    digits: str  # From the first placeholder to the last, with any text between them.
    after: str
    test: tuple[str, float] | None

    def apply(self, number: float) -> str:
        if not self.digits:
            words = self.before.strip()
            return f"{words} ({plain(number)})" if any(map(str.isalnum, words)) else plain(number)
        mask = self.digits.rstrip(",")
        text = plain(number / 1000 ** min(len(self.digits) - len(mask), 5))
        placeholders = mask.count("0")
        if text.isdigit() and placeholders > 1 and re.fullmatch(r"[^.,/#?@{}Ee]+", mask):
            text = text.zfill(placeholders)
            first = len(text) - placeholders + 1
            text = mask.replace("0", "{}").format(text[:first], *text[first:])
        elif "e" not in text and (decimals := re.search(r"\.(0+)[#?]*$", mask)):
            whole, _, fraction = text.partition(".")
            text = f"{whole}.{fraction.ljust(len(decimals[1]), '0')}"
        if number < 0 and self.before.rstrip().endswith(tuple(CURRENCY_SIGNS)):
            return f"-{self.before}{text[1:]}{self.after}".strip()
        return f"{self.before}{text}{self.after}".strip()


def _mask_formatter(code: str) -> Formatter:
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

    def apply(number: float) -> str:
        if first.test:
            fits = (m for m in masks if not m.test or _TESTS[m.test[0]](number, m.test[1]))
            chosen = next(fits, None)
            return chosen.apply(number) if chosen else plain(number)
        # The sections for zero and below mostly restyle the sign, so only words count there.
        others = masks[1 + (number == 0) :][:1] if number <= 0 else []
        return (others[0] if others and not others[0].digits else first).apply(number)

    return apply


def _mask(section: str) -> Mask:
    tokens = list(_TOKEN.finditer(section))
    texts = [
        "".join(filter(None, t.group("quoted", "escaped", "currency", "digits", "plain")))
        for t in tokens
    ]
    placeholders = [at for at, token in enumerate(tokens) if token["digits"]] or [len(tokens)]
    first, last = placeholders[0], placeholders[-1] + 1
    test = next(((t["test"], float(t["bound"])) for t in tokens if t["test"] in _TESTS), None)
    before, after = "".join(texts[:first]), "".join(texts[last:])
    # Japanese Excel shows a backslash as the yen sign.
    return Mask(
        before.replace("\\", "¥").lstrip(), "".join(texts[first:last]), after.rstrip(), test
    )
