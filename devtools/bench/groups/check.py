"""How long `readroom check` takes, on a small server and on a very large one."""

import contextlib
import json
from functools import partial
from pathlib import Path

from devtools.bench import data, programs
from devtools.bench.client import Client
from devtools.bench.rows import Figures, Row, Trial, medians, timed, under
from devtools.bench.work import Work, run

SMALL = 100


def _write_small(root: Path) -> None:
    for number in range(SMALL):
        (root / f"{number}.md").write_text(f"Line of note {number}.\n" * 200, "utf-8")


def _checking(work: Work, folder: Path, files: int) -> Trial:
    action = partial(run, programs.readroom(work), "check", "--json", folder)
    return timed(action, files + 1, lambda printed: json.loads(printed)["resources"])


def added_to_start(work: Work) -> Figures:
    folder = work.folder("data/check", str(SMALL), _write_small)

    def start() -> float:
        with contextlib.ExitStack() as stack:
            command = programs.serve(work, folder)
            return timed(lambda: stack.enter_context(Client(command)), True, bool)()

    own, whole = medians(work.runs(11), start, _checking(work, folder, SMALL))
    return Figures(whole - own)


def very_large(work: Work) -> Figures:
    tree = data.tree(work)
    folder, files = tree.path, len(tree.names)
    return Figures(*medians(work.runs(5), _checking(work, folder, files)))


ROWS = [
    Row(
        "check-100", "Check 100 resources: time beyond the start", under(1000, "ms"), added_to_start
    ),
    Row("check-tree", "Check 100,000 resources", under(10_000, "ms"), very_large),
]
