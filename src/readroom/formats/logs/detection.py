"""Detect a log's format, and parse its lines. The `sql` module does the same parsing in DuckDB.

An entry starts at a line that has a timestamp in the log's usual position. Times are naive
datetimes in the log's own time zone.
"""

import functools
import itertools
import operator
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

from readroom.core.limits import KIB, LOG_SCAN_BYTES
from readroom.core.lru import LruCache
from readroom.formats.logs import rules
from readroom.formats.logs.rules import Step, unnamed
from readroom.formats.text import CHUNK, Position, Text

ANY_YEAR = 2000  # Until a log is known to need one. A leap year, so that every day exists.
_EDGE = 100  # Lines at each end of a sample. Of those between, only some are tried.
_USUAL, _UNDECIDED, _TO_SECOND = 0.6, 1 << 30, rules.GROUPS[:9]
_COLOUR = re.compile(rules.COLOUR)


@functools.lru_cache(maxsize=512)
def compiled(regex: str) -> re.Pattern[str]:
    return re.compile(regex, re.ASCII)


def with_all_groups(regex: str) -> str:
    return regex + "".join(f"(?P<{name}>)" for name in rules.GROUPS if f"<{name}>" not in regex)


class Layout(NamedTuple):
    """The timestamp and level patterns for one line format. Most logs have only one layout."""

    name: str
    time: str  # A regex with every group in `rules.GROUPS`.
    level: str = ""  # A regex whose groups, joined, are a key of `rules.LEVELS`.
    message: tuple[Step, ...] = ()
    variables: tuple[Step, ...] = rules.VARIABLES


class LogFormat(NamedTuple):
    """A log's detected format. Methods take an entry's first line, without its line ending."""

    layouts: tuple[Layout, ...]
    zone: int  # Minutes east of UTC. A time in another zone is converted to this one.
    year: int  # For times that have none. Months after `month` are in the year before.
    month: int
    notes: tuple[str, ...] = ()  # What was assumed.

    def match(self, line: str) -> tuple[Layout, re.Match[str]] | None:
        """Return a line's layout and timestamp match, or None if the line starts no entry."""
        for layout in self.layouts:
            if found := compiled(layout.time).match(line):
                return layout, found
        return None

    def time(self, line: str) -> datetime | None:
        found = self.match(line)
        return found and self.time_of(found[1])

    def time_of(self, found: re.Match[str]) -> datetime | None:
        """Return the time that a layout's regex found, or None if there is no such date."""
        second, digits = self._second(found), (found["f"] or "").lstrip(".")
        return second and second + timedelta(0, 0, int(digits[:6].ljust(6, "0")))

    def _second(self, found: re.Match[str]) -> datetime | None:
        return _second(found.group(*_TO_SECOND), self.zone, self.year, self.month)

    def seconds(self, lines: Sequence[str]) -> list[datetime | None]:
        """Return each line's time in whole seconds, or None. Equal timestamps are parsed once."""
        if not (first := next(filter(None, map(self.match, lines)), None)):
            return [None] * len(lines)
        (cut, resume), end = first[1].span("f"), first[1].end()

        def read(line: str) -> tuple[datetime | None, bool]:
            if not (found := self.match(line)):
                return None, False
            return self._second(found[1]), (found[1].end("f"), found[1].end()) == (resume, end)

        # The key is the time without its fraction, and enough more to rule out a zone.
        parts = (slice(cut), slice(resume, end + 4)) if cut < resume else (slice(end + 4),)
        return _read_each(lines, list(map(operator.itemgetter(*parts), lines)), read)

    def levels(self, entries: Sequence[str], shapes: Sequence[str]) -> list[str | None]:
        """Return each entry's level. `shapes` are the same lines with every digit made 0."""

        def find(line: str) -> tuple[str | None, int]:
            """Return a line's log level, and the length of the prefix that determines it."""
            regex, plain = self._layout_of(line).level, without_colour(line)
            if not (found := compiled(regex).search(plain)):
                return None, _UNDECIDED
            word, end = "".join(found.groups("")), found.end() + len(line) - len(plain) + 1
            is_decided = found.re.groups == 1 and word.isalpha()
            return rules.LEVELS.get(word.upper()), end if is_decided else _UNDECIDED

        def read(line: str) -> tuple[str | None, bool]:
            level, end = find(line)
            return level, end <= width

        width = min(find(entries[0])[1] + 4, 200)
        return _read_each(entries, list(map(operator.itemgetter(slice(width)), shapes)), read)

    def pattern(self, line: str) -> str:
        layout, line = self._layout_of(line), without_colour(line)
        for regex, replacement in layout.message:
            line = compiled(regex).sub(replacement, line, 1)
        line = line[: rules.MESSAGE_CHARACTERS]
        for regex, replacement in layout.variables:
            line = compiled(regex).sub(replacement, line)
        return line.strip(" \r")

    def strays(self, lines: Iterable[str]) -> list[str]:
        """Return the first few lines that clearly start entries, but match none of the layouts."""
        for layout in self.layouts:
            lines = itertools.filterfalse(compiled(layout.time).match, lines)
        others = (line[:KIB] for line in lines if line[:1].strip())
        found = (line for line in others if compiled(rules.SURE_ENTRY).match(line))
        return list(itertools.islice(found, 10))

    def _layout_of(self, entry: str) -> Layout:
        found = self.layouts[1:] and self.match(entry)
        return found[0] if found else self.layouts[0]


_formats: LruCache[LogFormat] = LruCache(256)
_met: LruCache[list[str]] = LruCache(20_000)


def _read_each[T](
    lines: Sequence[str], keys: Sequence[object], read: Callable[[str], tuple[T, bool]]
) -> list[T]:
    """Apply `read` to each line, reusing one result for lines with equal keys where allowed.

    `read` returns a value, and whether the value is valid for every line with the same key.
    """
    examples = dict(zip(keys, lines, strict=True))
    if 2 * len(examples) > len(lines):
        return [read(line)[0] for line in lines]
    known = {key: read(line) for key, line in examples.items()}
    found = zip(lines, map(known.__getitem__, keys), strict=True)
    return [value if is_shared else read(line)[0] for line, (value, is_shared) in found]


def without_colour(line: str) -> str:
    return _COLOUR.sub("", line) if "\x1b" in line else line


@functools.lru_cache(maxsize=4096)
def _second(groups: tuple[str, ...], zone: int, year: int, last_month: int) -> datetime | None:
    y, mo, day, h, minute, half, offset, epoch, second = groups
    if epoch:
        return datetime(1970, 1, 1) + timedelta(minutes=zone, seconds=int(epoch))
    month = int(mo) if mo.isdigit() else rules.MONTHS.index(mo) // 3 + 1
    year = int(y) + 2000 * (len(y) == 2) if y else year - (month > last_month)
    hour = int(h) % 12 + 12 * (half in rules.AFTERNOON) if half else int(h)
    try:
        clock = datetime(year, month, int(day), hour, int(minute))
    except ValueError:
        return None
    shift = timedelta(0, int(second or 0) + (60 * (zone - _east(offset)) if offset else 0))
    # Some programs write the year 1 or 9999 for "no time".
    return clock + shift if 1900 <= year < 3000 else None


def _east(zone: str) -> int:
    if zone in rules.ZONES:
        return rules.ZONES[zone]
    return int(zone[0] + "1") * (int(zone[1:3]) * 60 + int(zone[3:].lstrip(":") or 0))


def _lines(text: Text, start: int, length: int) -> list[str]:
    """Return the whole lines in a part of a text."""
    start = max(start // 2 * 2, text.start.offset)
    lines = text.decode(text.body.read(start, length), Position(start, 0))[0].split(text.line_end)
    return lines[start > text.start.offset : -1 if start + length < text.body.size else None]


def sample(text: Text) -> list[str]:
    """Return whole lines from the start and the end of a text."""
    if (size := text.body.size) <= 64 * KIB:
        return _lines(text, 0, size)
    return _lines(text, 0, 32 * KIB) + _lines(text, size - 32 * KIB, 33 * KIB)


def format_of(text: Text, met: Sequence[str] = ()) -> LogFormat | None:
    """Return a text's log format, or None if the text is not a log.

    The first and last lines decide the format. Entries in other formats add layouts, and are looked
    for in all of a small text or in samples of a large one. `met` gives more such lines that the
    caller has found, which are remembered for later calls.
    """
    info, size, stored = text.body.info, text.body.size, Text(text.body.unmasked, text.call)
    identity = info.name, stored.body.read(0, KIB)  # It outlasts an append.
    strays = list(dict.fromkeys([*(_met.get(identity) or ()), *met]))
    key = info.version and (info.version, info.encoding, len(strays))
    if not met and (known := _formats.get(key)):
        return known
    _met.put(identity if met else None, strays.copy(), len(strays))
    if not (log := detect(ends := sample(stored), info.modified)):
        return None
    step, length = (CHUNK, CHUNK) if size <= LOG_SCAN_BYTES else (size // 32, 0)
    for at in range(0, size, step):
        text.call.check()
        strays += log.strays(_lines(stored, at, length + 4 * KIB))
    log = (strays and detect(ends, info.modified, strays)) or log
    _formats.put(key, log)
    return log


def detect(
    sample_lines: Iterable[str], modified: float | None, strays: Sequence[str] = ()
) -> LogFormat | None:
    """Return a log's format, given lines from its two ends, and any entries in other formats."""
    lines = [line[: 4 * KIB].rstrip("\r\n") for line in sample_lines if line[:1].strip()]
    lines[_EDGE:-_EDGE] = lines[_EDGE : -_EDGE : 1 + len(lines) // 50]
    # Windows has no local time before 1970 or after 3000.
    seconds = time.time() if modified is None else min(max(modified, 0), 1 << 34)
    written = datetime.fromtimestamp(seconds, UTC).astimezone()
    local = (written.utcoffset() or timedelta()) // timedelta(minutes=1)
    log = LogFormat((), local, ANY_YEAR, 12)
    log = log._replace(layouts=tuple(_layouts(lines, log, 1)))
    strays = [line.rstrip("\r") for line in strays if not log.match(line)]
    log = log._replace(layouts=(*log.layouts, *_layouts(strays, log, 0)))
    matches = map(log.match, reversed([*strays, *lines]))
    if not (found := [one[1] for one in matches if one and log.time_of(one[1])]):
        return None
    zone = next((_east(one["z"]) for one in found if one["z"]), None)
    log = log._replace(zone=local if zone is None else zone)
    name = timezone(timedelta(minutes=log.zone)).tzname(None)
    notes = [f"times are in {name}" + ", this machine's zone: the log names none" * (zone is None)]
    notes += [f"dates are read as {one.name}" for one in log.layouts if "/" in one.name]
    if undated := next((log.time_of(one) for one in found if not (one["y"] or one["e"])), None):
        last = log.time_of(found[0]) if found[0]["y"] or found[0]["e"] else None
        latest = (last or written) + timedelta(days=1)  # The writer may be in another zone.
        year = latest.year - ((undated.month, undated.day) > (latest.month, latest.day))
        horizon = (last or undated.replace(year=year, day=min(undated.day, 28))) + timedelta(10)
        log = log._replace(year=horizon.year, month=horizon.month)  # Order need not be strict.
        clue = "its last entry" if last else "when it was modified"
        notes.append(f"the log has times with no year: going by {clue}, it ends in {year}")
    return log._replace(notes=tuple(notes))


def _layouts(lines: list[str], log: LogFormat, strictness: int) -> Iterator[Layout]:
    """Yield each layout that matches enough of the lines that no earlier layout matched."""
    total, least = len(lines) * strictness, 1.0
    for before, share in (rules.AT_START, 0), (rules.AFTER_KEY, 0.05), (rules.AFTER_FIELDS, 0.4):
        for name, stamp in rules.TIMES.items():
            if len(lines) < (needed := max(least, share * total)):
                break
            regex = compiled(with_all_groups(f"^{before}{stamp}"))
            found = list(filter(None, map(regex.match, lines)))
            if sum(bool(log.time_of(one)) for one in found) >= max(needed, 0.95 * len(found)):
                entries = [without_colour(one.string) for one in found]
                yield _layout(name, regex.pattern, before, unnamed(stamp), entries)
                lines = [line for line in lines if not regex.match(line)]
                least = max(1 + strictness, total / 20)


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
