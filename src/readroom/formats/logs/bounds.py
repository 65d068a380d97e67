"""Parse the `since` and `until` arguments as times in a log's time zone."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from readroom.core import humanize
from readroom.core.errors import Argument, BadRequest
from readroom.formats.logs import rules
from readroom.formats.logs.detection import ANY_YEAR, LogFormat, compiled, with_all_groups

_DAY, _TICK = timedelta(days=1), timedelta(microseconds=1)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DATE, _TIME_OF_DAY = "{} 00:00", "2000-01-02 {}"  # They make a whole time of a part of one.


class Bounds(NamedTuple):
    """The first and the last instant of a range. None leaves that end open."""

    since: datetime | None = None
    until: datetime | None = None

    def overlaps(self, first: datetime, last: datetime) -> bool:
        return (self.since or last) <= last and first <= (self.until or first)

    def __str__(self) -> str:
        since = f"{self.since:%F %T}" if self.since else "the start"
        return f"from {since} through " + (f"{self.until:%F %T}" if self.until else "the end")


def resolve(log: LogFormat, since: str, until: str, first: datetime, last: datetime) -> Bounds:
    """Return the time range for `since` and `until`, in a log that runs from `first` to `last`.

    `until` includes the whole day, minute or second that it names. A time without a date falls on
    the log's latest day that reaches that time, or else nearest to the other argument.
    """
    if log.year == ANY_YEAR:
        log = log._replace(year=last.year, month=last.month)
    start, _, start_is_clock = _parse(log, "since", since)
    end, length, end_is_clock = _parse(log, "until", until)

    def latest(clock: datetime, limit: datetime) -> datetime:
        moment = datetime.combine(limit.date(), clock.time())
        return moment - _DAY * (moment > limit and moment.date() > first.date())

    if start and start_is_clock:
        start = latest(start, end + length if end and not end_is_clock else last)
    if end and end_is_clock:
        end = datetime.combine(start.date(), end.time()) if start else latest(end, last)
        end += _DAY * bool(start and end + length < start)
    if start and end and end + length < start:
        raise BadRequest(Argument("since"), " is later than ", Argument("until"), ". Swap them.")
    return Bounds(start, end and end + length)


def _parse(log: LogFormat, name: str, given: str) -> tuple[datetime | None, timedelta, bool]:
    """Parse a time argument into its start, its duration, and whether it lacks a date."""
    if not (value := unicodedata.normalize("NFKC", given[:100]).strip()):
        return None, timedelta(), False
    if re.fullmatch(r"now|-(?:[0-9]{1,4}[smhdw]){1,4}|-[0-9]{1,6}[smh]", value):
        ago = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", value))
        now = datetime.now(UTC).replace(tzinfo=None)
        return now + timedelta(minutes=log.zone, seconds=-ago), timedelta(), False
    for kind in dict.fromkeys([log.layouts[0].name, *rules.TIMES]):
        for form in "{}", _DATE, _TIME_OF_DAY:
            found = compiled(with_all_groups(rules.TIMES[kind])).fullmatch(form.format(value))
            if found and (time := log.time_of(found)):
                digits = len((found["f"] or "").lstrip(".")[:6])
                seconds = 10**-digits if found["s"] or found["e"] else 60
                length = _DAY if form == _DATE else timedelta(seconds=seconds)
                return time, length - _TICK, form == _TIME_OF_DAY
    raise BadRequest(
        Argument(name),
        f' "{humanize.one_line(given, 60)}" is not a time. Give one like 2026-04-01 18:05, '
        "2026-04-01, 18:05 or -15m.",
    )
