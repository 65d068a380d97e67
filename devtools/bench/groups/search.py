"""Searching contents, beside ripgrep."""

import os
from functools import partial

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.data import Folder, Input
from devtools.bench.rows import Figures, Row, Trial, medians, timed, under, within
from devtools.bench.work import Work, run


def rare_word(work: Work, source: Input = data.tree, regex: bool = False) -> Figures:
    folder = source(work)
    options = ["-n", "-i", *["-F"] * (not regex), *["-E", "sjis"] * (folder.encoding == "cp932")]
    command = programs.ripgrep(work), "--no-config", *options, _query(folder, regex), "."
    theirs = timed(
        partial(run, *command, cwd=folder.path),
        folder.rare_lines,
        lambda text: answers.hits(text, "." + os.sep),
    )
    with Client(programs.serve(work, folder.path)) as client:
        ours = rare_trial(client, folder, regex)
        folder.warm()
        return Figures(*medians(work.runs(9), ours, theirs), f"`rg {' '.join(options)}`")


def _query(folder: Folder, regex: bool) -> str:
    return f"{folder.rare}|absent[0-9]+" if regex else folder.rare


def rare_trial(client: Client, folder: Folder, regex: bool = False) -> Trial:
    arguments = {"query": _query(folder, regex), "regex": regex, "filter": folder.uri()}
    search = partial(answers.whole, client, "search_resources", **arguments)
    return timed(search, folder.rare_lines, lambda text: answers.hits(text, folder.uri()))


def common_word(work: Work) -> Figures:
    """The peer has no pages, so its first page is every match."""
    folder = data.tree(work)

    def are_true(prefix: str, text: str) -> bool:
        found = answers.hits(text, prefix)
        checked = found[:: max(1, len(found) // 500)]
        return len(found) >= 50 and all(data.COMMON in folder.lines(*hit, 1) for hit in checked)

    def is_first_result(text: str) -> bool:
        """Return whether it leads on to every line, and shows lines or passages with the word."""
        shown = answers.passages(text, folder.uri())
        hold_word = [data.COMMON in folder.lines(*passage) for passage in shown]
        return "\nmore: " in text and (all(hold_word) if shown else are_true(folder.uri(), text))

    with (
        Client(programs.serve(work, folder.path)) as ours,
        Client(programs.mcp_ripgrep(work)) as theirs,
    ):
        our_search = partial(ours.call, "search_resources", query=data.COMMON)
        their_search = partial(
            theirs.call, "search", pattern=data.COMMON, path=str(folder.path), caseSensitive=False
        )
        trials = (
            timed(our_search, True, is_first_result),
            timed(their_search, True, partial(are_true, f"{folder.path}{os.sep}")),
        )
        folder.warm()
        return Figures(*medians(work.runs(7), *trials), "mcp-ripgrep")


ROWS = [
    Row("search-log", "Rare word in 1 GB", within(1), partial(rare_word, source=data.log)),
    Row("search-tree", "Rare word in 100,000 files", within(2), rare_word),
    Row("search-common", "Common word in 100,000 files, first page", under(500, "ms"), common_word),
]
