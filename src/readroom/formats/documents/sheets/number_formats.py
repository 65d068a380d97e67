"""Show a spreadsheet's number as its format means it.

Dates and times are ISO 8601. Digits are never rounded away or grouped, so a search finds them.
"""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

from readroom.formats.documents.sheets import masks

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
_ERAS = (
    (datetime(2019, 5, 1), "令和"),
    (datetime(1989, 1, 8), "平成"),
    (datetime(1926, 12, 25), "昭和"),
    (datetime(1912, 7, 30), "大正"),
    (datetime(1868, 1, 1), "明治"),
)
ERA_NAMES = tuple(name for _, name in _ERAS)


def percentage(number: float) -> str:
    return f"{number * 100:.13g}%"


def formatter(code: str, from_1904: bool) -> Formatter:
    bare = _LITERAL.sub("", code.lower()).partition(";")[0]
    if re.search(r"\[[hms]", bare):
        return _duration
    has_day = bool(re.search("[ydge]|aaa", bare) or ("m" in bare and not re.search("[hs]", bare)))
    if has_day or re.search("[hs]", bare):
        ticks = 1000 if "s.0" in bare else 1
        return lambda number: _moment(number, from_1904, has_day, "g" in bare, ticks)
    if "%" in bare:
        return percentage
    return masks.formatter(code)


def _duration(days: float) -> str:
    minutes, seconds = divmod(round(abs(days) * 86400), 60)
    return f"{'-' if days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _moment(days: float, from_1904: bool, has_day: bool, has_era: bool, ticks: int) -> str:
    """It is rounded to so many `ticks` a second."""
    if not 0 <= days < 2_950_000:
        return masks.plain(days)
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
