"""Counting in a large log with SQL, beside awk."""

import contextlib
import os
import tempfile
from functools import partial
from unittest import mock

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.rows import Figures, Row, Trial, faster, medians, timed, within
from devtools.bench.work import Work, run

SQL = "SELECT level, count(*) FROM data GROUP BY 1"
AWK = "{ n[$3]++ } END { for (level in n) print level, n[level] }"


def count_levels(work: Work, is_first: bool) -> Figures:
    folder = data.log(work)
    awk = partial(run, "awk", AWK, folder.path / folder.sample)
    wanted = _counts(awk())
    with contextlib.ExitStack() as stack:

        def new_server() -> Trial:
            """Return the query as a trial, on a server that has an empty cache."""
            stack.close()
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            stack.enter_context(mock.patch.dict(os.environ, READROOM_CACHE_DIR=cache))
            client = stack.enter_context(Client(programs.serve(work, folder.path)))
            query = partial(client.call, "query_resources", uri=folder.uri(folder.sample), sql=SQL)
            return timed(query, wanted, lambda got: _counts(answers.content(got), skipped=1))

        ours = (lambda: new_server()()) if is_first else new_server()
        trials = ours, timed(awk, wanted, _counts)
        return Figures(*medians(work.runs(3 if is_first else 9), *trials), "awk")


def _counts(text: str, skipped: int = 0) -> dict[str, str]:
    return dict(map(str.split, text.splitlines()[skipped:]))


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
