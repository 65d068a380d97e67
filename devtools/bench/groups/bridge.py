"""What a proxy adds to a server's own time, beside FastMCP's proxy and mcp-proxy."""

import contextlib
from functools import partial

from devtools.bench import programs
from devtools.bench.client import Client, HttpClient
from devtools.bench.groups.room import TEXT, declared
from devtools.bench.ports import free_port, listening
from devtools.bench.rows import Figures, Row, faster, medians, timed, under
from devtools.bench.work import Work

URI = "note://async/a"


def _bridge(work: Work, server: programs.Command) -> programs.Command:
    return [programs.readroom(work), "bridge", "--", *server]


def added_latency(work: Work) -> Figures:
    server, port = declared(work, "sdk"), free_port()
    fastmcp = [programs.python_with(work, "fastmcp"), programs.SERVERS / "fastmcp_proxy.py"]
    # mcp-proxy always changes the transport, so its figure is that of its HTTP side alone.
    mcp_proxy = [programs.python_with(work, "mcp-proxy"), "-m", "mcp_proxy", "--port", port, "--"]
    with contextlib.ExitStack() as stack:
        commands = (server, _bridge(work, server), [*fastmcp, *server])
        clients = [stack.enter_context(Client(command)) for command in commands]
        stack.enter_context(listening([*mcp_proxy, *server], port))
        clients.append(stack.enter_context(HttpClient(port)))
        trials = (timed(partial(client.read, URI), TEXT) for client in clients)
        direct, ours, *peers = medians(work.runs(300), *trials)
    best, name = min(zip(peers, ("FastMCP's proxy", "mcp-proxy"), strict=True))
    return Figures(ours - direct, best - direct, name)


def added_start(work: Work) -> Figures:
    def trial(command: programs.Command) -> float:
        with contextlib.ExitStack() as stack:
            return timed(lambda: stack.enter_context(Client(command)).read(URI), TEXT)()

    server = declared(work, "sdk")
    trials = partial(trial, server), partial(trial, _bridge(work, server))
    direct, ours = medians(work.runs(11), *trials)
    return Figures(ours - direct)


ROWS = [
    Row("bridge-latency", "Bridge: time added to a read", faster(5), added_latency),
    Row("bridge-start", "Bridge: time added to the start", under(200, "ms"), added_start),
]
