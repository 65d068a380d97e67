"""Starting, small reads and idle memory, beside server-filesystem."""

import contextlib
import time
from collections.abc import Callable
from functools import partial

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.data import Folder, Input
from devtools.bench.rows import Figures, Row, Trial, expect, faster, medians, smaller, timed
from devtools.bench.work import Work

PEER = "server-filesystem"

type Route = Callable[[Client, Folder], str]


def by_resource(client: Client, folder: Folder) -> str:
    return client.read(folder.uri(folder.sample))


def by_tool(client: Client, folder: Folder) -> str:
    return answers.content(client.call("read_resource", uri=folder.uri(folder.sample)))


def _by_peer(client: Client, folder: Folder) -> str:
    return client.call("read_text_file", path=f"{folder.path}/{folder.sample}")


def start(work: Work, source: Input = data.tree, route: Route = by_resource) -> Figures:
    folder = source(work)

    def trial(command: programs.Command, read: Route) -> float:
        with contextlib.ExitStack() as stack:
            return timed(
                lambda: read(stack.enter_context(Client(command)), folder),
                folder.text(folder.sample),
            )()

    ours = partial(trial, programs.serve(work, folder.path), route)
    theirs = partial(trial, programs.server_filesystem(work, folder.path), _by_peer)
    folder.warm()
    return Figures(*medians(work.runs(21), ours, theirs), PEER)


def small_read(work: Work, source: Input = data.tree, route: Route = by_resource) -> Figures:
    folder = source(work)
    text = folder.text(folder.sample)
    with (
        Client(programs.serve(work, folder.path)) as ours,
        Client(programs.server_filesystem(work, folder.path)) as theirs,
    ):
        trials = (
            timed(partial(route, ours, folder), text),
            timed(partial(_by_peer, theirs, folder), text),
        )
        medians(300, *trials)  # Node compiles hot code as it goes.
        return Figures(*medians(work.runs(2000), *trials), PEER)


def idle_memory(work: Work) -> Figures:
    folder = data.tree(work)
    text = folder.text(folder.sample)

    def after_reads(command: programs.Command, *routes: Route) -> Trial:
        def trial() -> float:
            with Client(command) as client:
                client.request("tools/list")
                for read in routes * 50:
                    expect(read(client, folder), text)
                time.sleep(1)  # Whatever a server starts in the background counts too.
                return client.megabytes()

        return trial

    ours = after_reads(programs.serve(work, folder.path), by_resource, by_tool)
    theirs = after_reads(programs.server_filesystem(work, folder.path), _by_peer, _by_peer)
    return Figures(*medians(work.runs(3), ours, theirs, warm_up=False), PEER, "MB")


ROWS = [
    Row("start-resource", "Spawn to first resource read, 100,000 files", faster(2), start),
    Row(
        "start-tool",
        "Spawn to first tool read, 100,000 files",
        faster(2),
        partial(start, route=by_tool),
    ),
    Row("read-resource", "Small resource read", faster(2), small_read),
    Row("read-tool", "Small tool read", faster(2), partial(small_read, route=by_tool)),
    Row("idle-memory", "Idle memory after 100 reads", smaller(2), idle_memory),
]
