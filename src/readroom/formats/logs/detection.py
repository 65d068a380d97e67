"""Choose the rules that fit a log, and apply them to a line. `sql` applies them in DuckDB.

An entry starts at a line that has a time in the log's usual place. Times have no zone: they are
the clock time in the log's own zone.
"""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from readroom.core.limits import KIB
from readroom.formats.logs import rules
from readroom.formats.logs.rules import Step
from readroom.formats.text import Position, Text

ANY_YEAR = 2000  # Until a log is known to need one. A leap year, so that every day exists.
_SAMPLE_LINES = 100  # From each end.
_USUAL = 0.6
_COLOUR = re.compile(rules.COLOUR)


@functools.lru_cache(maxsize=512)
def compiled(regex: str) -> re.Pattern[str]:
    return re.compile(regex, re.ASCII)


def unnamed(regex: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", regex)


def with_all_groups(regex: str) -> str:
    return regex + "".join(f"(?P<{name}>)" for name in rules.GROUPS if f"<{name}>" not in regex)


class Layout(NamedTuple):
    """The rules for one kind of line. A log seldom has more than one."""

    name: str
    time: str  # A regex with every group in `rules.GROUPS`.
    level: str = ""  # A regex whose groups, joined, are a key of `rules.LEVELS`.
    message: tuple[Step, ...] = ()
    variables: tuple[Step, ...] = rules.VARIABLES


class LogFormat(NamedTuple):
    """How to read a log. Methods take an entry's first line, without its line end."""

    layouts: tuple[Layout, ...]
    zone: int  # Minutes east of UTC. A time in another zone is converted to this one.
    year: int  # For times that have none. Months after `month` are in the year before.
    month: int
    notes: tuple[str, ...] = ()  # What was assumed.

    def match(self, line: str) -> tuple[Layout, re.Match[str]] | None:
        """Return the line's layout and its time's groups, or None if it starts no entry."""
        for layout in self.layouts:
            if found := compiled(layout.time).match(line):
                return layout, found
        return None

    def time(self, line: str) -> datetime | None:
        found = self.match(line)
        return found and self.time_of(found[1])

    def time_of(self, found: re.Match[str]) -> datetime | None:
        """Return the time that a layout's regex found, or None if there is no such date."""
        minute = _minute(found.group(*rules.GROUPS[:8]), self.zone, self.year, self.month)
        second, fraction = found.group("s", "f")
        micro = int(fraction.lstrip(".")[:6].ljust(6, "0")) if fraction else 0
        return minute and minute + timedelta(0, int(second or 0), micro)

    def seconds(self, lines: Sequence[str]) -> Iterator[datetime]:
        """Yield the whole seconds in which these lines were written, quicker than `time` would."""
        names = rules.GROUPS[:9]
        for layout in self.layouts:
            matches = filter(None, map(compiled(layout.time).match, lines))
            for groups in {found.group(*names) for found in matches}:
                if minute := _minute(groups[:8], self.zone, self.year, self.month):
                    yield minute + timedelta(0, int(groups[8] or 0))


def level(layout: Layout, line: str) -> str | None:
    found = compiled(layout.level).search(without_colour(line))
    return found and rules.LEVELS.get("".join(found.groups("")).upper())


def pattern(layout: Layout, line: str) -> str:
    line = without_colour(line)
    for regex, replacement in layout.message:
        line = compiled(regex).sub(replacement, line, 1)
    line = line[: rules.MESSAGE_CHARACTERS]
    for regex, replacement in layout.variables:
        line = compiled(regex).sub(replacement, line)
    return line.strip(" \r")


def without_colour(line: str) -> str:
    return _COLOUR.sub("", line) if "\x1b" in line else line


@functools.lru_cache(maxsize=4096)
def _minute(groups: tuple[str, ...], zone: int, year: int, last_month: int) -> datetime | None:
    y, mo, day, h, minute, half, offset, epoch = groups
    if epoch:
        return datetime(1970, 1, 1) + timedelta(minutes=zone, seconds=int(epoch))
    month = int(mo) if mo.isdigit() else rules.MONTHS.index(mo) // 3 + 1
    year = int(y) + 2000 * (len(y) == 2) if y else year - (month > last_month)
    hour = int(h) % 12 + 12 * (half in rules.AFTERNOON) if half else int(h)
    try:
        clock = datetime(year, month, int(day), hour, int(minute))
    except ValueError:
        return None
    # Some programs write the year 1 or 9999 for "no time".
    is_real = 1900 <= year < 3000
    return clock + timedelta(minutes=(offset and zone - _east(offset)) or 0) if is_real else None


def _east(zone: str) -> int:
    if zone in rules.ZONES:
        return rules.ZONES[zone]
    return int(zone[0] + "1") * (int(zone[1:3]) * 60 + int(zone[3:].lstrip(":") or 0))


def sample(text: Text) -> list[str]:
    """Return whole lines from the start and the end of a text."""
    first, size = text.start.offset, text.body.size

    def lines(start: int, length: int) -> list[str]:
        return text.decode(text.body.read(start, length), Position(start, 0))[0].split(
            text.line_end
        )

    if size <= 64 * KIB:
        return lines(first, size)
    return lines(first, 32 * KIB)[:-1] + lines(size - size % 2 - 32 * KIB, 33 * KIB)[1:]


def format_of(text: Text) -> LogFormat | None:
    """Return the format of a text, or None if it is not a log."""
    return detect(sample(text), text.body.info.modified)


def detect(sample_lines: Iterable[str], modified: float | None) -> LogFormat | None:
    """Return the format of a log, given lines from its start and then from its end."""
    lines = [line[: 4 * KIB].rstrip("\r\n") for line in sample_lines if line[:1].strip()]
    del lines[_SAMPLE_LINES:-_SAMPLE_LINES]
    written = datetime.fromtimestamp(time.time() if modified is None else modified).astimezone()
    local = (written.utcoffset() or timedelta()) // timedelta(minutes=1)
    log = LogFormat((), local, ANY_YEAR, 12)
    log = log._replace(layouts=tuple(_layouts(lines, log.time_of)))
    found = [one[1] for one in map(log.match, reversed(lines)) if one and log.time_of(one[1])]
    if not found:
        return None
    zone = next((_east(one["z"]) for one in found if one["z"]), None)
    log = log._replace(zone=local if zone is None else zone)
    name = timezone(timedelta(minutes=log.zone)).tzname(None)
    notes = [f"times are in {name}" + ", this machine's zone: the log names none" * (zone is None)]
    notes += [f"dates are read as {one.name}" for one in log.layouts if "/" in one.name]
    if undated := next((log.time_of(one) for one in found if not (one["y"] or one["e"])), None):
        latest = written + timedelta(days=1)  # The writer may be in another zone.
        year = latest.year - ((undated.month, undated.day) > (latest.month, latest.day))
        horizon = undated + timedelta(days=7)  # The last line need not be the latest.
        log = log._replace(year=year + horizon.year - undated.year, month=horizon.month)
        notes.append(f"the log has no years: going by when it was modified, it ends in {year}")
    return log._replace(notes=tuple(notes))


def _layouts(lines: list[str], parse: Callable[[re.Match[str]], object]) -> Iterator[Layout]:
    """Yield each layout that fits enough of the lines that the ones before it left."""
    total, least = len(lines), 1.0
    for before, share in (rules.AT_START, 0), (rules.AFTER_KEY, 0.05), (rules.AFTER_FIELDS, 0.4):
        for name, stamp in rules.TIMES.items():
            if len(lines) < (needed := max(least, share * total)):
                break
            regex = compiled(with_all_groups(f"^{before}{stamp}"))
            found = list(filter(None, map(regex.match, lines)))
            if sum(bool(parse(one)) for one in found) >= max(needed, 0.95 * len(found)):
                entries = [without_colour(one.string) for one in found]
                yield _layout(name, regex.pattern, before, unnamed(stamp), entries)
                lines, least = [line for line in lines if not regex.match(line)], max(2, total / 20)


def _layout(name: str, regex: str, before: str, stamp: str, entries: list[str]) -> Layout:
    def share(wanted: str) -> float:
        return sum(map(bool, map(compiled(wanted).search, entries))) / len(entries)

    place = max((one.replace("TIME", before + stamp) for one in rules.LEVEL_PLACES), key=share)
    if share(place) < _USUAL:
        rare = rules.RARE_LEVEL.replace("TIME", before + stamp)
        place = rules.KEYED_LEVEL if before == rules.AFTER_KEY else rare
    if place == rules.STATUS:
        return Layout(name, regex, place, (rules.REQUEST,), rules.PATH_VARIABLES)
    if share(rules.MESSAGE_KEY) >= _USUAL and place == rules.KEYED_LEVEL:
        return Layout(name, regex, place, (rules.KEYED_MESSAGE,))
    # Fields before the level, such as a thread's name, are not part of the message.
    header = place if place == rules.KEYED_LEVEL or place[0] == "^" else f"^.{{0,160}}?{place}"
    no_time = (
        (f"^{before}{stamp}", "") if before == rules.AT_START else (f"^({before}){stamp}", r"\1")
    )
    return Layout(name, regex, place, ((header, ""), rules.TRIM, no_time, rules.TRIM, rules.SOURCE))
