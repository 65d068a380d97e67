"""Counting in a large log with SQL, beside awk."""

import os
import shutil
import tempfile
from functools import partial
from unittest import mock

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.rows import Figures, Row, faster, medians, timed, within
from devtools.bench.work import Work, run

SQL = "SELECT level, count(*) FROM data GROUP BY 1"
AWK = "{ n[$3]++ } END { for (level in n) print level, n[level] }"


def count_levels(work: Work, is_first: bool) -> Figures:
    folder = data.log(work)
    awk = partial(run, "awk", AWK, folder.path / folder.sample)
    wanted = _counts(awk())
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, READROOM_CACHE_DIR=cache),
        Client(programs.serve(work, folder.path)) as client,
    ):
        query = partial(client.call, "query_resources", uri=folder.uri(folder.sample), sql=SQL)
        again = timed(query, wanted, lambda text: _counts(answers.content(text).partition("\n")[2]))

        def first() -> float:
            shutil.rmtree(os.path.join(cache, "tables"), ignore_errors=True)
            return again()

        trials = first if is_first else again, timed(awk, wanted, _counts)
        return Figures(*medians(work.runs(3 if is_first else 9), *trials), "awk")


def _counts(text: str) -> dict[str, str]:
    return dict(map(str.split, text.splitlines()))


ROWS = [
    Row(
        "sql-first",
        "Count by level in 1 GB, first time",
        within(5),
        partial(count_levels, is_first=True),
    ),
    Row(
        "sql-again",
        "Count by level in 1 GB, again",
        faster(10),
        partial(count_levels, is_first=False),
    ),
]
