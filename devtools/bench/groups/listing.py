"""Listing a large tree, and finding a name in it."""

import contextlib
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.data import Folder, Input
from devtools.bench.rows import Figures, Row, Trial, faster, medians, timed
from devtools.bench.work import Work


def first_page(work: Work, source: Input = data.tree) -> Figures:
    folder = source(work)
    served = set(folder.names)

    def is_full(page: Any) -> bool:
        names = set(answers.file_names(page["resources"]))
        # readroom's index takes one of the 1,000 places.
        return len(names) in (999, 1000) and names <= served and "nextCursor" in page

    with (
        Client(programs.serve(work, folder.path)) as ours,
        Client(programs.fastmcp(work, folder.path)) as theirs,
    ):
        trials = [
            timed(partial(c.request, "resources/list"), True, is_full) for c in (ours, theirs)
        ]
        folder.warm()
        return Figures(*medians(work.runs(5), *trials), "FastMCP")


def list_all(work: Work, source: Input = data.tree) -> Figures:
    folder = source(work)

    def trial(command: programs.Command) -> float:
        with contextlib.ExitStack() as stack:
            return timed(
                lambda: answers.all_resources(stack.enter_context(Client(command))),
                sorted(folder.names),
                answers.file_names,
            )()

    ours = partial(trial, programs.serve(work, folder.path))
    theirs = partial(trial, programs.sdk(work, folder.path))
    folder.warm()
    return Figures(*medians(work.runs(5), ours, theirs, warm_up=False), "official SDK")


def find_name(work: Work, source: Input = data.tree) -> Figures:
    folder = source(work)
    word, wanted = _sought(folder)

    def relative(text: str) -> list[str]:
        start = len(str(folder.path)) + 1
        return sorted(line[start:].replace("\\", "/") for line in text.splitlines())

    with (
        Client(programs.serve(work, folder.path)) as ours,
        Client(programs.server_filesystem(work, folder.path)) as theirs,
    ):
        find = partial(theirs.call, "search_files", path=str(folder.path), pattern=f"**/*{word}*")
        trials = name_trial(ours, folder), timed(find, wanted, relative)
        folder.warm()
        return Figures(*medians(work.runs(5), *trials, warm_up=False), "server-filesystem")


def name_trial(client: Client, folder: Folder) -> Trial:
    word, wanted = _sought(folder)
    find = partial(answers.whole, client, "list_resources", filter=word)
    return timed(find, wanted, lambda text: answers.listed(text, folder))


def _sought(folder: Folder) -> tuple[str, list[str]]:
    word = PurePosixPath(folder.sample).name
    return word, sorted(name for name in folder.names if word in name)


ROWS = [
    Row("first-page", "First page of 100,000 files", faster(50), first_page),
    Row("list-all", "Spawn, then list all 100,000", faster(3), list_all),
    Row("find-name", "Find a name among 100,000", faster(10), find_name),
]
