"""Infer a column's type from a sample, and normalise its values so that SQL can cast them."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from readroom.formats.documents.sheets.number_formats import CURRENCY

MISSING = re.compile(
    r"(?i)[-‐–—―ー－?.*↑]+|#.+[!?]|#?n/?a|n\.a\.|nan|null|none|tbd|\\N|なし|不明|未定"
)
_UNIT = rf"{CURRENCY}|[\\%個件人名本台枚点回]|k?[gm]|pcs"
_NUMBERS = {
    point: re.compile(
        rf"([-+▲△(]?) ?({_UNIT})? ?([-(]?)"
        rf"([1-9]\d{{0,2}}(?:(?:{groups}\d\d)*{groups}\d{{3}})+|[1-9]\d*|0|(?=[.]\d))"
        rf"(?:[{point}](\d+|-))?([eE](?(5)[-+]?|[-+])\d\d?\d?)?"  # 12E3 may be a code.
        rf" ?(\)?) ?({_UNIT})?([-)]?)",
        re.ASCII,
    )
    for point, groups in ((".", "[, ']"), (",", "[. ']"))
}
_CODE = re.compile(r"0\d+|\d{16,}|\+\d{10,}")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "r": 2018, "h": 1988, "s": 1925}
_DATE = re.compile(
    rf"(?!\d\d?\.\d\.\d\d?$|\d\.\d\d?\.\d\d?$)(?:[a-z]+day, )?({'|'.join(_ERAS)})? ?"
    rf"(\d{{1,4}}|元|{_MONTH})(?:[-/. ]|[年.] ?)(\d\d?|{_MONTH})(?:[-/. ]|[月,.] ?)(\d{{1,4}})日?"
    r"(?:,?[ t]?(?:\(.\) ?)?(\d\d?)[:時](\d\d?)分?(?::?(\d\d?)秒?([.,]\d+)?)? ?([ap]m)?"
    r" ?(z|utc|[-+]\d\d(?::?\d\d)?)?)?(?: ?\([^()]*\))?"
)
_ORDERS = {"mdy": "month/day/year", "dmy": "day/month/year", "ymd": "year/month/day"}
_BOOLEANS = {"true": "true", "false": "false", "yes": "true", "no": "false"}


class Type(NamedTuple):
    """A column's type and parser. `parse` returns None for a value that is not of the type."""

    name: str  # "number", "date", or an SQL type.
    parse: Callable[[str], str | None] = str
    note: str = ""


def kind(cell: str) -> str:
    """Classify a single cell as "number", "date" or "word", or return "" for an empty cell."""
    if not cell or cell == "←" or MISSING.fullmatch(cell):
        return ""
    if _CODE.fullmatch(cell) or _number(".", cell) or _number(",", cell):
        return "number"
    return "date" if any(_date(order, cell) for order in _ORDERS) else "word"


def comma_evidence(cells: Sequence[str]) -> int:
    """Return how many more cells are numbers with a decimal comma than with a decimal point."""
    marked = (cell for cell in cells if "," in cell or "." in cell)
    return sum(bool(_number(",", cell)) - bool(_number(".", cell)) for cell in marked)


def choose(name: str, sample: Sequence[str], has_decimal_comma: bool, is_japanese: bool) -> Type:
    """Return the type that at least half of a sample fits. The flags resolve ambiguous formats."""
    cells = [unstruck(cell) for cell in sample if cell and not MISSING.fullmatch(cell)]
    if not cells:
        return Type("VARCHAR")
    is_long = len(cells) > 2 and len(set(map(len, cells))) == 1 and len(cells[0]) > 11
    if any(_CODE.fullmatch(_plain(cell)) for cell in cells) or (
        is_long and "".join(cells).isdigit()
    ):
        return Type("VARCHAR", lambda cell: _plain(cell) if cell.isdigit() else cell)
    if all(cell.lower() in _BOOLEANS for cell in cells):
        return Type("BOOLEAN", lambda cell: _BOOLEANS.get(cell.lower()))
    if all(map(_time, cells)):
        return Type("TIME", _time)
    if re.search(r"(?i)(\b|_)date$|datum$|日付$|..日$", name) and all(map(_date_number, cells)):
        return Type("date", _date_number, f"{cells[0]} is read as {_date_number(cells[0])}")
    evidence = comma_evidence(cells)
    point = "," if evidence > 0 or (has_decimal_comma and not evidence) else "."
    numbers = [(cell, *found) for cell in cells if (found := _number(point, cell))]
    if 2 * len(numbers) >= len(cells):
        units = Counter(unit for _, _, unit in numbers if unit)
        unit = max(units, key=units.__getitem__, default="")
        notes = ["12% is 0.12" if unit == "%" else f"in {unit}"] if unit else []
        doubt = "[.,]" if has_decimal_comma else ","
        if not (evidence or is_japanese):
            notes += [f"{a} is read as {b}" for a, b, _ in numbers if re.search(doubt, a)][:1]
        return Type("number", functools.partial(_amount, point, unit), ", ".join(notes))
    first = "dmy" if has_decimal_comma or "." in cells[0][:3] else "ymd" if is_japanese else "mdy"
    dates = {order: [_date(order, cell) for cell in cells] for order in (first, *_ORDERS)}
    order = min(dates, key=lambda one: dates[one].count(None))
    if 2 * (misfits := dates[order].count(None)) > len(cells):
        return Type("VARCHAR")
    is_open = any(one != dates[order] and one.count(None) == misfits for one in dates.values())
    notes = [f"taken as {_ORDERS[order]}, which no value settles"] * is_open
    notes += ["in UTC"] * any(re.search(r":\d\d[.\d]* ?[-+]\d\d", cell) for cell in cells)
    return Type(
        "date", functools.lru_cache(4096)(functools.partial(_date, order)), ", ".join(notes)
    )


def unstruck(cell: str) -> str:
    """Return a cell's text without its struck-out parts, unless the whole cell is struck out."""
    return (re.sub("~~.*?~~", "", cell).strip() or cell.strip("~")) if "~~" in cell else cell


def _plain(cell: str) -> str:
    if cell.isascii():
        return cell
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")


def _number(point: str, cell: str) -> tuple[str, str] | None:
    """Return a number in plain digits, and its unit."""
    if not (found := _NUMBERS[point].fullmatch(_plain(cell))):
        return None
    sign, before, inner, whole, fraction, power, close, after, last = found.groups("")
    if (signs := sign + inner + close + last) not in ("", "+", "-", "▲", "△", "()"):
        return None
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole) or "0"
    digits = "-" * (signs not in "+") + digits + f".{fraction}" * fraction.isdigit()
    unit = (
        "円" if (before or after) in ("¥", "\\") and not after.endswith("円") else after or before
    )
    if power or unit == "%":
        digits = f"{Decimal(digits + power).scaleb(-2 * (unit == '%')):f}"
    return digits, unit


def _amount(point: str, unit: str, cell: str) -> str | None:
    if cell.isdigit() and cell.isascii() and cell[0] != "0":
        return cell
    found = _number(point, cell)
    return found[0] if found and found[1] in ("", unit) else None


def _time(cell: str) -> str | None:
    found = re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?", _plain(cell), re.ASCII)
    return found[0] if found else None


def _date_number(cell: str) -> str | None:
    """Return the date that 20260401 or a spreadsheet's serial number stands for."""
    if re.fullmatch(r"[3-5][0-9]{4}", cell):
        return str(date(1899, 12, 30) + timedelta(int(cell)))
    return _date("ymd", f"{cell[:4]}-{cell[4:6]}-{cell[6:]}") if len(cell) == 8 else None


def _date(order: str, cell: str) -> str | None:
    """Return a date or timestamp in ISO form. `order` resolves an ambiguous day and month."""
    if not (found := _DATE.fullmatch(_plain(cell).lower())):
        return None
    era, *parts, hour, minute, second, fraction, half, zone = found.groups("")
    if era or (len(parts[0]) == 4 and parts[0].isdigit()) or "年" in cell[:5]:
        order = "ymd"
    elif parts[0].isalpha() or parts[1].isalpha():
        order = "mdy" if parts[0].isalpha() else "dmy"
    year, month, day = (parts[order.index(letter)].replace("元", "1") for letter in "ymd")
    try:
        if not era and len(year) not in (2, 4):
            return None
        start = _ERAS[era] if era else 0 if year[2:] else 1900 if int(year) > 68 else 2000
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        text = f"{start + int(year):04}-{number:02}-{int(day):02}"
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        clock = f"{hours:02}:{minute:0>2}:{second:0>2}{fraction}{zone.strip('zutc')}"
        moment = datetime.fromisoformat(f"{text} {clock}")
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    return str(moment) if hour else text
