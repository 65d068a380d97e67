"""Times and patterns in loghub's 2,000-line samples, beside drain3 with its default settings."""

import csv
import json
import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path

from devtools.bench import programs
from devtools.bench.question_sets import SOURCES
from devtools.bench.rows import Figures, Row, Target
from devtools.bench.work import Work, run
from devtools.toolchain import Unavailable

# Each prints a label for every line, or for every message as loghub has cut it out.
_DRAIN = """
import csv, json, sys
from drain3.drain import Drain
drain, file = Drain(), open(sys.argv[1], encoding="utf-8")
lines = [row["Content"] for row in csv.DictReader(file)] if ".csv" in sys.argv[1] else file
print(json.dumps([drain.add_log_message(line)[0].cluster_id for line in lines]))
"""


def _samples(work: Work) -> list[Path]:
    if not (folder := work.given.get("loghub")) or not (found := sorted(folder.glob("*/*_2k.log"))):
        raise Unavailable(f"give --loghub, the path of {SOURCES['loghub']}")
    return found


def _column(work: Work, log: Path, name: str) -> list[str]:
    sql = f"SELECT {name} AS value FROM data ORDER BY line"
    uri = f"room://{log.parent.name}/{log.name}"
    text = run(programs.readroom(work), "query", "--json", uri, sql, log.parent)
    return [row["value"] for row in json.loads(text)]


def _accuracy(log: Path, labels: list) -> float:
    """The percentage of lines whose group has exactly the lines of one true template."""

    def groups(values) -> set[tuple[int, ...]]:
        lines = defaultdict(list)
        for number, value in enumerate(values):
            lines[value].append(number)
        return set(map(tuple, lines.values()))

    with open(f"{log}_structured.csv", encoding="utf-8") as file:
        truth = [row["EventId"] for row in csv.DictReader(file)]
    return 100 * sum(map(len, groups(truth) & groups(labels))) / len(truth)


def grouping(suffix: str, work: Work) -> Figures:
    logs, python = _samples(work), programs.python_with(work, "drain3")
    ours = (_accuracy(log, _column(work, log, "pattern")) for log in logs)
    theirs = (
        _accuracy(log, json.loads(run(python, "-c", _DRAIN, f"{log}{suffix}"))) for log in logs
    )
    return Figures(statistics.mean(ours), statistics.mean(theirs), "drain3", "%")


def times(work: Work) -> Figures:
    dated = (sum(map(bool, _column(work, log, "time"))) for log in _samples(work))
    return Figures(sum(count == 2000 for count in dated), unit="formats")


_NO_WORSE = Target("no worse", lambda got: got.ours >= got.theirs)
ROWS = [
    Row(
        "log-times",
        "loghub: every line dated",
        Target("14 of 16", lambda got: got.ours >= 14),
        times,
    ),
    Row("log-patterns", "loghub: lines grouped rightly", _NO_WORSE, partial(grouping, "")),
    Row(
        "log-messages",
        "The same, if drain3 is given only the messages",
        _NO_WORSE,
        partial(grouping, "_structured.csv"),
    ),
]
