"""`serve --http` beside FastMCP, on the same small reads. Only readroom checks a token."""

import asyncio
import functools
import os
import secrets
import statistics
from functools import partial

import psutil

from devtools.bench import crowd, data, programs
from devtools.bench.crowd import NEW, OLD, Caller, Outcome
from devtools.bench.ports import free_port, listening
from devtools.bench.rows import Failed, Figures, Row, faster, under, within
from devtools.bench.work import Work

CLIENTS = 200


@functools.cache
def _outcome(work: Work, server: str, era: str, clients: int) -> Outcome:
    folder, port, token = data.small(work), free_port(), secrets.token_urlsafe()
    if server == "readroom":
        command = [*programs.serve(work, folder.path), "--http", port]
    else:
        command = [*programs.fastmcp(work, folder.path), port]
    texts = {folder.uri(name): folder.text(name) for name in folder.names}
    seconds = 2 if clients == 1 else 10 if work.quick else 60
    with listening(command, port, env={**os.environ, "READROOM_TOKEN": token}) as running:
        memory = psutil.Process(running.pid).memory_info

        def read_for(seconds: int, clients: int) -> Outcome:
            callers = [Caller(port, era, token) for _ in range(clients)]
            outcome = asyncio.run(crowd.read_for(seconds, callers, texts, lambda: memory().rss))
            if outcome.errors:
                raise Failed(f"{server}: {len(outcome.errors)} errors, first {outcome.errors[0]}")
            return outcome

        read_for(1, 1)  # A server listens before it has loaded all its code.
        return read_for(seconds, clients)


def _both(work: Work, era: str, clients: int) -> list[Outcome]:
    return [_outcome(work, server, era, clients) for server in ("readroom", "FastMCP")]


def rate(work: Work, era: str) -> Figures:
    ours, theirs = _both(work, era, CLIENTS)
    note = (
        f"{ours.rate:,.0f} and {theirs.rate:,.0f} a second; {len(ours.waits):,} right replies in "
        f"{ours.seconds:.0f} s, no error, 99% within "
        f"{statistics.quantiles(ours.waits, n=100)[-1]:.0f} ms"
    )
    return Figures(1e6 / ours.rate, 1e6 / theirs.rate, "FastMCP", "ms", note)


def latency(work: Work, era: str) -> Figures:
    ours, theirs = (statistics.median(outcome.waits) for outcome in _both(work, era, 1))
    return Figures(ours, theirs, "FastMCP")


def growth(work: Work) -> Figures:
    """From the second quarter of the run, when every client is in, to the last."""
    spans = {}
    for era in (OLD, NEW):
        samples = [size / 2**20 for size in _outcome(work, "readroom", era, CLIENTS).samples]
        quarter = len(samples) // 4
        spans[era] = max(samples[quarter : 2 * quarter]), max(samples[-quarter:])
    note = ", ".join(f"{era} {early:.1f} to {late:.1f} MB" for era, (early, late) in spans.items())
    return Figures(max(late - early for early, late in spans.values()), unit="MB", note=note)


_CROWD = f"HTTP: 1,000 reads among {CLIENTS} clients"
ROWS = [
    Row("http-rate-old", f"{_CROWD}, {OLD}", faster(1.5), partial(rate, era=OLD)),
    Row("http-rate-new", f"{_CROWD}, {NEW}", faster(1.5), partial(rate, era=NEW)),
    Row("http-memory", "HTTP: memory growth under that load", under(5, "MB"), growth),
    Row("http-read-old", f"HTTP: one client's read, {OLD}", within(1), partial(latency, era=OLD)),
    Row("http-read-new", f"HTTP: one client's read, {NEW}", within(1), partial(latency, era=NEW)),
]
