"""Count a log's entries by level, time and pattern, and write the counts as an outline."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from readroom.core import budget, humanize, limits
from readroom.formats.logs import detection, rules
from readroom.formats.logs.detection import LogFormat
from readroom.formats.logs.selection import BLOCK, Span, blocks
from readroom.formats.text import Text

_RANKS = [*dict.fromkeys(rules.LEVELS.values()), None]
_ERRORS, _PROBLEMS = _RANKS[:2], _RANKS[:3]
_STEPS = 1, 5, 15, 60, 180, 360, 1440, 10_080, 43_200, 525_600, 52_560_000  # In minutes.
_PERIODS, _SAMPLES = 12, 128


class Example(NamedTuple):
    time: datetime
    line: int  # 0 if it was not counted.
    text: str


@dataclass
class Summary:
    """The counts of some of a log's entries."""

    share: float = 1  # Of the bytes that were to be counted. Below 1, they were sampled.
    levels: Counter[str | None] = field(default_factory=Counter)
    minutes: Counter[tuple[datetime, str | None]] = field(default_factory=Counter)
    patterns: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    examples: dict[tuple[str | None, str], tuple[datetime, int]] = field(default_factory=dict)
    span: tuple[datetime, ...] = ()  # The earliest time and the latest.
    errors: tuple[Example, ...] = ()  # Likewise.

    def periods(self, most: int = _PERIODS) -> dict[datetime, Counter[str | None]]:
        """Return the counts by level in equal periods, empty ones too, by their starts."""
        first, last = self.span
        steps = (timedelta(minutes=minutes) for minutes in _STEPS)
        step = next(step for step in steps if last - first < step * (most - 1))
        first -= (first - datetime.min) % step
        counts = {
            first + step * n: Counter[str | None]() for n in range((last - first) // step + 1)
        }
        for (minute, level), count in self.minutes.items():
            counts[minute - (minute - first) % step][level] += count
        return counts


def count(text: Text, log: LogFormat, spans: Sequence[Span]) -> Summary:
    """Count the entries in these spans, or in even samples of them if they are too large."""
    summary, size = Summary(), sum(end - start for start, end, _ in spans)
    if size > limits.LOG_COUNT_BYTES:
        pieces = [
            Span(at, min(at + BLOCK, end), line * (at == start))
            for start, end, line in spans
            for at in range(start, end, BLOCK)
        ]
        spans = [*pieces[: -2 : len(pieces) // _SAMPLES], *pieces[-2:]]
        summary.share = sum(end - start for start, end, _ in spans) / size
    for block, lines in (block for span in spans for block in blocks(text, span)):
        text.call.progress("Counting entries")
        for number, line in enumerate(lines, block.line):
            if (found := log.match(line)) and (time := log.time_of(found[1])):
                level, number = detection.level(found[0], line), block.line and number
                key = level, detection.pattern(found[0], line)
                summary.levels[level] += 1
                summary.minutes[time.replace(second=0, microsecond=0), level] += 1
                summary.patterns[key] += 1
                summary.examples.setdefault(key, (time, number))
                summary.span = _ends(summary.span, time)
                if level in _ERRORS:
                    summary.errors = _ends(summary.errors, Example(time, number, line))
    return summary


def _ends[T: (datetime, Example)](ends: tuple[T, ...], new: T) -> tuple[T, T]:
    return (min(ends[0], new), max(ends[1], new)) if ends else (new, new)


def render(summary: Summary) -> str:
    """Return the outline. Its lists of patterns are as long as `LOG_SUMMARY_BYTES` allows."""
    if not summary.span:
        return "No entries.\n"
    texts = ("".join(f"{row}\n" for row in _rows(summary, most)) for most in (12, 8, 6, 4, 3, 2, 1))
    fitting = (text for text in texts if budget.measure(text).bytes <= limits.LOG_SUMMARY_BYTES)
    return next(fitting, None) or "\n".join(_rows(summary, 0))


def _rows(summary: Summary, most: int) -> Iterator[str]:
    if summary.share < 1:
        yield (
            f"PARTIAL: all that follows is from even samples, {summary.share:.1%} of the text. For "
            f"exact counts, use SQL or a range of under {humanize.size(limits.LOG_COUNT_BYTES)}."
        )
    total = humanize.counted(summary.levels.total(), "entry", "entries")
    yield f"{total}, {summary.span[0]:%F %T} to {summary.span[1]:%F %T}"
    yield f"Levels: {_by_level(summary.levels, _RANKS)}"
    for name, error in zip(("First", "Last"), summary.errors, strict=False):
        shown = humanize.one_line(detection.without_colour(error.text))
        yield f"{name} error ({_place(error.time, error.line)}): {shown}"
    yield "\nEntries over time:"
    for start, counts in summary.periods().items():
        problems = _by_level(counts, _PROBLEMS)
        yield f"  {start:%F %R}  {counts.total():,}" + f" ({problems})" * bool(problems)
    ranked = [key for key, _ in summary.patterns.most_common()]
    problems_first = sorted((key for key in ranked if key[0] in _PROBLEMS), key=_is_warning)
    shown_keys: set[tuple[str | None, str]] = set()
    yield f"\n{humanize.counted(len(ranked), 'pattern')}, each with its count and first entry."
    for title, keys in (
        (f"Errors and warnings ({len(problems_first):,})", problems_first),
        ("Commonest of the rest", ranked),
        (
            "Rarest",
            sorted(ranked, key=lambda key: (summary.patterns[key], _RANKS.index(key[0]))),
        ),
    ):
        chosen = list(itertools.islice((key for key in keys if key not in shown_keys), most))
        shown_keys.update(chosen)
        yield from [f"{title}:"] * bool(chosen)
        for key in chosen:
            label = humanize.one_line(f"{key[0] or ''} {key[1]}".strip(), 160)
            yield f"  {summary.patterns[key]:,}  {label}  ({_place(*summary.examples[key])})"


def _is_warning(key: tuple[str | None, str]) -> bool:
    return key[0] not in _ERRORS


def _by_level(counts: Counter[str | None], levels: Sequence[str | None]) -> str:
    return ", ".join(f"{level or 'none'} {counts[level]:,}" for level in levels if counts[level])


def _place(time: datetime, line: int) -> str:
    return f"line {line}" if line else f"{time:%F %T}"
