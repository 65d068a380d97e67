"""The end and the middle of a large log."""

import itertools
from functools import partial

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.data import Folder, Input
from devtools.bench.rows import Figures, Row, Trial, faster, medians, timed, within
from devtools.bench.work import Work, run

MIDDLE = 5_000_000


def tail(work: Work) -> Figures:
    folder = data.log(work)
    name = folder.sample
    wanted = folder.tail(name, 100)
    with (
        Client(programs.serve(work, folder.path)) as ours,
        Client(programs.server_filesystem(work, folder.path)) as theirs,
    ):
        our_tail = partial(ours.call, "read_resource", uri=folder.uri(name), line=-100)
        their_tail = partial(theirs.call, "read_text_file", path=str(folder.path / name))
        # The peer may count the nothing after the last line break as a line.
        count = 100 if their_tail(tail=100).splitlines() == wanted else 101
        trials = (
            timed(our_tail, wanted, lambda result: answers.content(result).splitlines()),
            timed(partial(their_tail, tail=count), wanted, str.splitlines),
        )
        medians(100, *trials)  # Node compiles hot code as it goes.
        return Figures(*medians(work.runs(500), *trials), "server-filesystem")


def line_first(work: Work, source: Input = data.log, line: int = MIDDLE) -> Figures:
    folder = source(work)
    command, wanted = programs.serve(work, folder.path), folder.lines(folder.sample, line, 10)

    def ours() -> float:
        with Client(command) as client:
            return line_trial(client, folder, line, wanted)()

    theirs = _count_lines(work, folder)
    folder.warm()
    return Figures(*medians(work.runs(11), ours, theirs), "`wc -l`")


def line_again(work: Work) -> Figures:
    folder = data.log(work)
    with Client(programs.serve(work, folder.path)) as client:
        ours = line_trial(client, folder, MIDDLE, folder.lines(folder.sample, MIDDLE, 10))
        theirs = _count_lines(work, folder)
        folder.warm()
        return Figures(*medians(work.runs(11), ours, theirs), "`wc -l`")


def time_range(work: Work, **given: int) -> Figures:
    """Each run asks for another minute, so that none is answered from a cache."""
    folder, minutes = data.log(work), itertools.count(10)
    path, uri = folder.path / folder.sample, folder.uri(folder.sample)
    awk = partial(run, programs.system("awk"), '$1 == "2026-03-01T04:10:00Z"', path)
    count = len(awk().splitlines())

    def ours() -> float:
        minute = f"04:{next(minutes)}"
        read = partial(client.call, "read_resource", uri=uri, since=minute, until=minute, **given)
        start = f"2026-03-01T{minute}" if given else f"{count:,} entries"
        return timed(read, start, lambda result: answers.content(result)[: len(start)])()

    with Client(programs.serve(work, folder.path)) as client:
        theirs = timed(awk, count, lambda text: len(text.splitlines()))
        return Figures(*medians(work.runs(5), ours, theirs), "`awk`")


def line_trial(client: Client, folder: Folder, line: int, wanted: str) -> Trial:
    read = partial(client.call, "read_resource", uri=folder.uri(folder.sample), line=line, lines=10)
    return timed(read, wanted, answers.content)


def _count_lines(work: Work, folder: Folder) -> Trial:
    path = folder.path / folder.sample
    with open(path, "rb") as file:
        total = sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 1 << 20), b""))
    count = partial(run, programs.system("wc"), "-l", path)
    return timed(count, total, lambda text: int(text.split()[0]))


ROWS = [
    Row("tail", "Last 100 lines of 1 GB", faster(2), tail),
    Row("line-first", "Line 5,000,000 of 1 GB, the first time", within(2), line_first),
    Row("line-again", "Line 5,000,000 of 1 GB, again", faster(20), line_again),
    Row(
        "time-range",
        "A minute of 1 GB, first 100 lines",
        faster(100),
        partial(time_range, lines=100),
    ),
    Row("time-summary", "A minute of 1 GB, its 20,000 entries summarised", faster(100), time_range),
]
