"""The terminal commands, start included, beside the native tools that people use for the same."""

import os
from functools import partial

from devtools.bench import answers, data, programs
from devtools.bench.rows import Figures, Row, faster, medians, timed
from devtools.bench.work import Work, run


def list_files(work: Work) -> Figures:
    """The peer prints no sizes or types."""
    folder = data.tree(work)
    ours = partial(run, programs.readroom(work), "ls", folder.path)
    theirs = partial(run, programs.ripgrep(work), "--files", "--sort=path", cwd=folder.path)
    trials = (
        timed(ours, len(folder.names), lambda text: text.count(folder.uri() + "p")),
        timed(theirs, len(folder.names), lambda text: text.count("\n")),
    )
    folder.warm()
    return Figures(*medians(work.runs(5), *trials), "`rg --files --sort=path`")


def search_log(work: Work) -> Figures:
    folder = data.log(work)
    ours = partial(run, programs.readroom(work), "search", folder.rare, folder.path)
    rg = programs.ripgrep(work), "--no-config", "-n", "-i", "-F", folder.rare, "."
    trials = (
        timed(ours, folder.rare_lines, lambda text: answers.hits(text, folder.uri())),
        timed(
            partial(run, *rg, cwd=folder.path),
            folder.rare_lines,
            lambda text: answers.hits(text, "." + os.sep),
        ),
    )
    folder.warm()
    return Figures(*medians(work.runs(7), *trials), "`rg -n -i -F`")


def read_middle(work: Work) -> Figures:
    folder, line = data.log(work), 5_000_000
    wanted, window = folder.lines(folder.sample, line, 10), ("--line", line, "--lines", 10)
    ours = programs.readroom(work), "read", folder.uri(folder.sample), folder.path, *window
    theirs = programs.system("sed"), "-n", f"{line},{line + 9}p;{line + 9}q", folder.sample
    trials = (timed(partial(run, *command, cwd=folder.path), wanted) for command in (ours, theirs))
    folder.warm()
    return Figures(*medians(work.runs(7), *trials), "`sed -n`")


ROWS = [
    Row("cli-ls", "`ls` of 100,000 files", faster(2), list_files),
    Row("cli-search", "`search` for a rare word in 1 GB", faster(2), search_log),
    Row("cli-read", "`read` line 5,000,000 of 1 GB", faster(2), read_middle),
]
