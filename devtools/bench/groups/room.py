"""`Room` beside the SDK's bare `MCPServer`, with the same resources in the same environment."""

import contextlib
from functools import partial

from devtools.bench import programs
from devtools.bench.client import Client
from devtools.bench.rows import Figures, Row, medians, timed, within
from devtools.bench.work import Work

PEER = "MCPServer"
TEXT = "A small note about the warehouse.\n" * 30


def declared(work: Work, base: str) -> programs.Command:
    return [programs.readroom(work).with_name("python"), programs.SERVERS / "declared.py", base]


def start(work: Work) -> Figures:
    def trial(base: str) -> float:
        with contextlib.ExitStack() as stack:
            command = declared(work, base)
            return timed(lambda: stack.enter_context(Client(command)).read("note://sync"), TEXT)()

    return Figures(*medians(work.runs(11), partial(trial, "room"), partial(trial, "sdk")), PEER)


def read(work: Work, uri: str) -> Figures:
    with Client(declared(work, "room")) as ours, Client(declared(work, "sdk")) as theirs:
        trials = (timed(partial(client.read, uri), TEXT) for client in (ours, theirs))
        return Figures(*medians(work.runs(1000), *trials), PEER)


ROWS = [
    Row("room-start", "Room: spawn to first read", within(1.15), start),
    Row(
        "room-read", "Room: small read, sync function", within(1), partial(read, uri="note://sync")
    ),
    Row(
        "room-read-async",
        "Room: small read, async template",
        within(1),
        partial(read, uri="note://async/a"),
    ),
]
