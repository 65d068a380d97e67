"""Count a log's entries by level, time and pattern, and write the counts as an outline."""

import itertools
import operator
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from readroom.core import budget, humanize, limits
from readroom.formats.logs import detection, rules
from readroom.formats.logs.bounds import Bounds
from readroom.formats.logs.detection import LogFormat
from readroom.formats.logs.selection import BLOCK, Span, blocks
from readroom.formats.text import CHUNK, Text

_RANKS = [*dict.fromkeys(rules.LEVELS.values()), None]
_ERRORS, PROBLEMS = _RANKS[:2], _RANKS[:3]
_MINUTES = 1, 5, 15, 60, 180, 360, 1440, 10_080, 43_200, 525_600, 52_560_000
_STEPS = [timedelta(seconds=count) for count in (1, 5, 15, *(60 * one for one in _MINUTES))]
_PERIODS, _SAMPLES = 12, 128
_NO_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)

type _Level = str | None
type _Entry = tuple[datetime, int, str]  # Its line's number is 0 if that was not counted.


class Summary:
    """Counts of the log entries in some spans of a text. Very large spans are only sampled."""

    def __init__(self, text: Text, log: LogFormat, spans: Sequence[Span], bounds: Bounds) -> None:
        self._log, self._call, self._bounds = log, text.call, bounds
        self._seconds: Counter[tuple[datetime, _Level]] = Counter()
        # Lines of one shape differ only in their digits, so one of them gives their pattern.
        self._shapes: dict[_Level, dict[str, list[_Entry]]] = defaultdict(lambda: defaultdict(list))
        self._errors: list[_Entry] = []
        self.share = 1.0  # Of the text that is counted.
        if (size := sum(end - start for start, end, _ in spans)) > limits.LOG_COUNT_BYTES:
            pieces = [(span, at) for span in spans for at in range(span.start, span.end, BLOCK)]
            spans = [
                Span(at, min(at + BLOCK, end), line * (at == start))
                for (start, end, line), at in pieces[: -2 : len(pieces) // _SAMPLES] + pieces[-2:]
            ]
            self.share = sum(end - start for start, end, _ in spans) / size
        for block, lines in (block for span in spans for block in blocks(text, span, CHUNK)):
            text.call.progress("Counting entries")
            self._add(lines, block.line, text.line_end)

    def _add(self, lines: list[str], first: int, line_end: str) -> None:
        times = self._log.seconds(lines)
        if not (heads := list(itertools.compress(lines, times))):
            return
        numbers = itertools.compress(itertools.count(first, bool(first)), times)
        seconds = list(filter(None, times))
        data = line_end.join(heads).encode(errors="replace").translate(_NO_DIGITS)
        shapes = data.decode().split(line_end)
        levels = self._log.levels(heads, shapes)
        if any(layout.variables != rules.VARIABLES for layout in self._log.layouts):
            shapes = [self._log.pattern(line) for line in heads]  # These keep some digits.
        self._seconds.update(zip(seconds, levels, strict=True))
        entries = list(zip(seconds, numbers, heads, strict=True))
        for level, shape, entry in zip(levels, shapes, entries, strict=True):
            self._shapes[level][shape].append(entry)
        self._errors += itertools.compress(entries, map(_ERRORS.__contains__, levels))

    def patterns(self) -> list[tuple[_Level, str, str, _Entry]]:
        """Return each pattern's level, text, count and first entry, commonest first."""
        counts: dict[tuple[_Level, str], float] = defaultdict(int)
        firsts: dict[tuple[_Level, str], _Entry] = {}
        for level, shapes in self._shapes.items():
            self._call.check()
            weighted: list[tuple[float, list[_Entry]]] = [(1, one) for one in shapes.values()]
            if is_sampled := len(weighted) > limits.LOG_PATTERN_LINES:
                # The commonest are counted, and a sample stands for the rest.
                top = limits.LOG_PATTERN_LINES // (5 if level in _ERRORS else 40)
                weighted.sort(key=lambda one: -len(one[1]))
                some = random.Random(0).sample(rest := weighted[top:], 4 * top)
                weighted[top:] = [(len(rest) / len(some), one) for _, one in some]
            for weight, entries in weighted:
                key = level, self._log.pattern(entries[0][2])
                counts[key] += len(entries) * (float(weight) if is_sampled else 1)
                firsts[key] = min(firsts.get(key, entries[0]), entries[0])
        return [
            (*key, f"{'~' * isinstance(count, float)}{count:,.0f}", firsts[key])
            for key, count in sorted(counts.items(), key=lambda one: -one[1])
        ]

    def periods(
        self, most: int, shortest: timedelta
    ) -> tuple[timedelta, dict[datetime, Counter[_Level]]]:
        """Return the length of at most `most` equal periods, and their counts by their starts."""
        if not (seconds := [second for second, _ in self._seconds]):
            return shortest, {}
        first, last = min(seconds), max(seconds)
        step = next(one for one in _STEPS if one >= shortest and last - first < one * (most - 1))
        start = first - (first - datetime.min) % step
        periods = {start + step * n: Counter[_Level]() for n in range((last - start) // step + 1)}
        for (second, level), count in self._seconds.items():
            periods[second - (second - start) % step][level] += count
        return step, periods

    def render(self) -> str:
        """Return the outline. Its lists of patterns are as long as `LOG_SUMMARY_BYTES` allows."""
        if not self._seconds:
            return "No entries.\n"
        patterns = self.patterns()
        head = [*self._counts(), f"\n{humanize.counted(len(patterns), 'pattern')}, each with its "]
        head[-1] += "count and first entry."
        problems = [one for one in patterns if one[0] in PROBLEMS]
        problems.sort(key=lambda one: one[0] not in _ERRORS)
        others = [one for one in patterns if one[0] not in PROBLEMS]
        is_sampled = any(one[2][0] == "~" for one in patterns)
        head += ["Those marked ~ are estimated from a sample, which misses rare ones."] * is_sampled
        for most in range(48, -1, -1):
            rows, few = list(head), min(12, (most + 3) // 5)
            rows += _listed(f"Errors and warnings ({len(problems):,})", problems[:most])
            rows += _listed("Commonest of the rest", others[:few])
            rows += _listed("Rarest", others[few:][: -few - 1 : -1])
            if is_sampled or self.share < 1 or len(problems) > most:
                rows.append(f"For all patterns, exactly, use SQL: {self._sql('level, pattern')}")
            text = "".join(f"{row}\n" for row in rows)
            if budget.measure(text).bytes <= limits.LOG_SUMMARY_BYTES:
                break
        return text

    def _sql(self, columns: str) -> str:
        signs = zip((">=", "<="), self._bounds, strict=True)
        where = " AND ".join(f"time {sign} '{time}'" for sign, time in signs if time)
        rows = f"data WHERE {where}" if where else "data"
        return f"SELECT {columns}, count(*) n FROM {rows} GROUP BY ALL ORDER BY n DESC"

    def _counts(self) -> Iterator[str]:
        """Yield summary lines: totals, the first and last error, and a histogram over time."""
        if self.share < 1:
            yield (
                f"PARTIAL: all that follows is from even samples, {self.share:.1%} of the text. "
                f"For exact totals, use SQL: {self._sql('level')}"
            )
        first, last = (end(second for second, _ in self._seconds) for end in (min, max))
        _, periods = self.periods(_PERIODS, timedelta(minutes=1))
        levels = sum(periods.values(), Counter())
        total = humanize.counted(levels.total(), "entry", "entries")
        yield f"{total}, {first:%F %T} to {last:%F %T}"
        yield f"Levels: {_by_level(levels, _RANKS)}"
        errors = sorted(self._errors, key=operator.itemgetter(0))
        for name, error in zip(("First", "Last"), errors[:1] + errors[-1:], strict=False):
            shown = humanize.one_line(detection.without_colour(error[2]))
            yield f"{name} error ({_place(error)}): {shown}"
        yield "\nEntries over time:"
        for start, counts in periods.items():
            problems = _by_level(counts, PROBLEMS)
            row = f"  {start:%F %R}  {counts.total():,}"
            yield row + f" ({problems})" * bool(problems)


def _listed(title: str, patterns: Sequence[tuple[_Level, str, str, _Entry]]) -> Iterator[str]:
    yield from [f"{title}:"] * bool(patterns)
    for level, pattern, count, first in patterns:
        label = humanize.one_line(f"{level or ''} {pattern}".strip(), 160)
        yield f"  {count}  {label}  ({_place(first)})"


def _by_level(counts: Counter[_Level], levels: Sequence[_Level]) -> str:
    return ", ".join(f"{level or 'none'} {counts[level]:,}" for level in levels if counts[level])


def _place(entry: _Entry) -> str:
    return f"line {entry[1]}" if entry[1] else f"{entry[0]:%F %T}"
