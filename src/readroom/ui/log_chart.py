"""What the page charts of a log: entries over time, patterns, and a span's first lines."""

import itertools
from collections.abc import Iterator
from datetime import timedelta

from readroom.catalog import streaming
from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.json import Json
from readroom.formats import logs, masking
from readroom.formats.logs import detection, selection
from readroom.formats.logs.summary import PROBLEMS, Summary
from readroom.formats.text import Text
from readroom.ui.targets import BrowseTarget

_BARS, _PATTERNS, _LINES, _CHARACTERS = 64, 50, 200, 1000
_SECOND = timedelta(seconds=1)


def chart(target: BrowseTarget, call: Call, uri: str, since: str, until: str) -> Iterator[Json]:
    with streaming.open_or_list(target.catalog, uri, call) as body:
        if not (log := logs.format_of(text := Text(body, call))):
            raise BadRequest("This text no longer has lines with a date and time. See Text.")
        log, spans, bounds, notes = selection.select(text, log, since, until)
        summary = Summary(text, log, spans, bounds)
        blocks = (block for span in spans for block in selection.blocks(text, span))
        lines = (
            (block.line and block.line + at, detection.without_colour(line)[:_CHARACTERS])
            for block, some in blocks
            for at, line in enumerate(some)
        )
        first_lines = list(itertools.islice(lines, _LINES + 1 if since else 0))
        step, periods = summary.periods(_BARS, _SECOND)
        patterns = sorted(summary.patterns(), key=lambda one: one[0] not in PROBLEMS[:2])
        yield {
            "bars": [
                {"since": f"{at:%F %T}", "until": f"{at + step - _SECOND:%F %T}", "counts": counts}
                for at, counts in periods.items()
            ],
            "share": summary.share,
            "patterns": [
                (level, humanize.one_line(pattern, 300), count, f"{time:%F %T}", line)
                for level, pattern, count, (time, line, _) in patterns[:_PATTERNS]
            ],
            "patternCount": len(patterns),
            "isEstimated": any(count.startswith("~") for _, _, count, _ in patterns),
            "lines": first_lines[:_LINES],
            "hasMoreLines": len(first_lines) > _LINES,
            "notes": [*log.notes, *notes, *masking.notes(body)],
        }
