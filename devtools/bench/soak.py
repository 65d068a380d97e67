"""A paced, seeded, mixed load on `serve`, `bridge` and `serve --http`. Every reply is checked.

Fails if memory, descriptors, threads or processes grow from the second quarter to the last.
"""

import argparse
import contextlib
import gzip
import json
import os
import random
import secrets
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from devtools.bench.client import Client, HttpClient
from devtools.bench.ports import free_port, listening
from devtools.bench.rows import Failed

ROOT = "room://soak/"
NOTES, LOG_LINES = 600, 60_000
BUSY_SHARE = 0.25
SLACK = {"MB": 8, "descriptors": 8, "threads": 6, "processes": 1}


def note(number: int) -> str:
    return f"# Note {number}\n\nword{number:04}x 設計\n" + "filler text\n" * (number % 90)


def log_line(number: int) -> str:
    return f"12:00:00 INFO request {number} was served\n"


def expect(is_right: object, what: str) -> None:
    if not is_right:
        raise Failed(f"wrong answer: {what}")


class Load:
    """One client's actions on one server."""

    def __init__(self, client: Client, folder: Path, seed: int) -> None:
        self.client, self.folder, self.random = client, folder, random.Random(seed)
        self.done = self.notices = 0
        self._watched: tuple[str, float] | None = None
        self._own = f"own{seed}"
        self._weights: dict[Callable[[], None], int] = {
            self.read: 40,
            self.window: 15,
            self.page: 10,
            self.search: 5,
            self.list: 3,
            self.document: 3,
            self.missing: 3,
        }
        if not isinstance(client, HttpClient):  # It has no stream, and one request at a time.
            self._weights |= {self.watch: 8, self.cancel: 3}

    def step(self) -> None:
        self.random.choices(list(self._weights), list(self._weights.values()))[0]()
        self.done += 1

    def read(self) -> None:
        number = self.random.randrange(NOTES)
        expect(self.client.read(f"{ROOT}notes/{number}.md") == note(number), f"note {number}")

    def window(self) -> None:
        line = self.random.randrange(1, LOG_LINES)
        name = self.random.choice(["app.log", "old.log.gz"])
        text = self.client.read(f"{ROOT}{name}?line={line}&lines=1")
        expect(text == log_line(line), f"line {line} of {name}")

    def page(self) -> None:
        line = self.random.randrange(1, LOG_LINES // 2)
        arguments = {"uri": ROOT + "app.log", "line": line}
        for _ in range(2):
            header, _, content = self.client.call("read_resource", **arguments).partition("\n\n")
            expect(content.startswith(log_line(line)), f"the page at line {line}")
            line += content.count("\n")
            arguments = json.loads(header.partition("more: read_resource ")[2].split("\n")[0])

    def search(self) -> None:
        number = self.random.randrange(NOTES)
        found = self.client.call("search_resources", query=f"word{number:04}x", filter="*.md")
        expect(f"notes/{number}.md" in found, f"the search for note {number}")

    def list(self) -> None:
        expect(len(self.client.request("resources/list")["resources"]) > NOTES, "the list")

    def document(self) -> None:
        """A new one each time, so that it is really converted."""
        word, name = f"cell{self.random.getrandbits(64)}", self._own + ".ipynb"
        cell = {"cell_type": "markdown", "source": word, "metadata": {}}
        (self.folder / name).write_text(json.dumps({"nbformat": 4, "cells": [cell]}), "utf-8")
        expect(word in self.client.read(ROOT + name), "the notebook")

    def missing(self) -> None:
        try:
            self.client.read(f"{ROOT}notes/{self.random.getrandbits(64)}.md")
        except Failed as error:
            expect("not found" in str(error), str(error))
        else:
            expect(False, "a file that is not there")

    def watch(self) -> None:
        """Subscribes and writes. A later turn collects the notice."""
        if self._watched is None:
            name = f"{self._own}-{self.random.getrandbits(64)}.txt"
            (self.folder / name).write_text("before", "utf-8")
            self.client.request("resources/subscribe", uri=ROOT + name)
            (self.folder / name).write_text("afterwards", "utf-8")
            self._watched = name, time.monotonic()
            return
        name, since = self._watched
        if ROOT + name not in self.client.updated:
            expect(time.monotonic() - since < 30, f"no notice for {name}")
            return
        self.client.request("resources/unsubscribe", uri=ROOT + name)
        self.client.updated.clear()
        (self.folder / name).unlink()
        self._watched, self.notices = None, self.notices + 1

    def cancel(self) -> None:
        arguments = {"query": "nowhere to be found"}
        self.client.cancel(
            self.client.send("tools/call", name="search_resources", arguments=arguments)
        )
        self.client.request("ping")
        self.client.replies.clear()


def sample(pid: int) -> dict[str, float]:
    """Over the server and every process under it."""
    server, totals = psutil.Process(pid), dict.fromkeys(SLACK, 0.0)
    for process in [server, *server.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            totals["MB"] += process.memory_info().rss / 2**20
            totals["descriptors"] += process.num_handles() if os.name == "nt" else process.num_fds()
            totals["threads"] += process.num_threads()
            totals["processes"] += 1
    return totals


def fill(folder: Path) -> None:
    (folder / "notes").mkdir(parents=True)
    for number in range(NOTES):
        (folder / "notes" / f"{number}.md").write_bytes(note(number).encode())
    log = "".join(map(log_line, range(1, LOG_LINES + 1))).encode()
    (folder / "app.log").write_bytes(log)
    (folder / "old.log.gz").write_bytes(gzip.compress(log))


def report(name: str, load: Load, samples: list[dict[str, float]]) -> bool:
    print(f"{name}: {load.done:,} right actions, {load.notices} notices. Peak of each quarter:")
    is_flat, quarter = True, len(samples) // 4
    for figure, slack in SLACK.items():
        values = [one[figure] for one in samples]
        peaks = [max(values[at * quarter : (at + 1) * quarter]) for at in range(4)]
        grew = peaks[3] - peaks[1] > slack
        print(f"  {figure:12}", *(f"{peak:7.1f}" for peak in peaks), "GREW" if grew else "flat")
        is_flat &= not grew
    return is_flat


def soak(readroom: list[str], seconds: float, stack: contextlib.ExitStack) -> bool:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak")))
    folder, port, token = home / "soak", free_port(), secrets.token_urlsafe()
    fill(folder)
    os.environ.update(READROOM_CACHE_DIR=str(home / "cache"), READROOM_TOKEN=token)
    serve = [*readroom, "serve", folder]
    stdio = stack.enter_context(Client(serve, seconds + 60))
    bridge = stack.enter_context(Client([*readroom, "bridge", "--", *serve], seconds + 60))
    web = stack.enter_context(listening([*serve, "--http", port], port))
    pids = {"serve": stdio.pid, "bridge": bridge.pid, "serve --http": web.pid}
    clients = stdio, bridge, stack.enter_context(HttpClient(port, token))
    loads = {name: Load(clients[seed], folder, seed) for seed, name in enumerate(pids)}
    samples: dict[str, list[dict[str, float]]] = {name: [] for name in pids}
    began, count = time.monotonic(), 200
    while (taken := len(samples["serve"])) < count:
        started = time.monotonic()
        for load in loads.values():
            load.step()
        time.sleep(min((time.monotonic() - started) * (1 / BUSY_SHARE - 1), 1))
        if time.monotonic() - began > (taken + 1) * seconds / count:
            for name, pid in pids.items():
                samples[name].append(sample(pid))
    flat = [report(name, load, samples[name]) for name, load in loads.items()]
    return all(flat)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m devtools.bench.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--program", help="an installed readroom (default: this Python's)")
    options = parser.parse_args()
    readroom = [options.program] if options.program else [sys.executable, "-m", "readroom"]
    with contextlib.ExitStack() as stack:
        is_flat = soak(readroom, options.minutes * 60, stack)
    sys.exit(not is_flat)


if __name__ == "__main__":
    main()
