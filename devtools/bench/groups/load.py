"""What heavy work costs everything else. Each row gives the worst of the heavy jobs."""

import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from devtools.bench import answers, data, programs
from devtools.bench.client import Client
from devtools.bench.data import Folder
from devtools.bench.groups import listing, logs, search
from devtools.bench.rows import Figures, Row, Trial, expect, medians, timed, under
from devtools.bench.work import Work

type Job = Callable[[Client], Trial]

_PAUSE_SECONDS = 0.005


class Interrupter(Client):
    """Makes small reads for as long as any other request is unanswered."""

    def __init__(self, command: programs.Command, folder: Folder) -> None:
        super().__init__(command)
        self._uri, self._text = folder.uri(folder.sample), folder.text(folder.sample)
        self.waits: list[float] = []

    def request(self, method: str, **params: object) -> Any:
        number = self.send(method, **params)
        while method != "initialize" and number not in self.replies:
            time.sleep(_PAUSE_SECONDS)
            self.waits.append(timed(self.small_read, self._text)())
        return self.receive(number)

    def small_read(self) -> str:
        return self.receive(self.send("resources/read", uri=self._uri))["contents"][0]["text"]


def read_under_load(work: Work) -> Figures:
    tree = data.tree(work)

    def slowest(command: programs.Command, job: Job) -> float:
        with Interrupter(command, tree) as client:
            # A server's first read also loads code, and the start rows count that.
            expect(client.small_read(), tree.text(tree.sample))
            gc.disable()  # This client's own pauses, over 100,000 rows, are not the server's.
            try:
                job(client)()
            finally:
                gc.enable()
            return max(client.waits)

    return _worst(work, slowest, "ms")


def peak_memory(work: Work) -> Figures:
    def peak(command: programs.Command, job: Job) -> float:
        done = threading.Event()

        def watch() -> float:
            most = 0.0
            while not done.wait(_PAUSE_SECONDS):
                most = max(most, client.megabytes())
            return max(most, client.megabytes())

        with Client(command) as client, ThreadPoolExecutor(1) as pool:
            watched = pool.submit(watch)
            try:
                job(client)()
            finally:
                done.set()
            return watched.result()

    return _worst(work, peak, "MB")


def _worst(work: Work, observe: Callable[[programs.Command, Job], float], unit: str) -> Figures:
    tree, log = data.tree(work), data.log(work)
    command = programs.serve(work, tree.path, log.path)
    middle = log.lines(log.sample, logs.MIDDLE, 10)
    jobs: dict[str, tuple[Folder, Job]] = {
        "list-all": (tree, partial(_list_all, wanted=sorted(tree.names + log.names))),
        "find-name": (tree, partial(listing.name_trial, folder=tree)),
        "search-tree": (tree, partial(search.rare_trial, folder=tree)),
        "line-first": (log, partial(logs.line_trial, folder=log, line=logs.MIDDLE, wanted=middle)),
        "search-log": (log, partial(search.rare_trial, folder=log)),
    }
    figures = {}
    for name, (folder, job) in jobs.items():
        folder.warm()
        [figures[name]] = medians(work.runs(3), partial(observe, command, job), warm_up=False)
    note = ", ".join(f"`{name}` {figure:.0f}" for name, figure in figures.items())
    return Figures(max(figures.values()), unit=unit, note=note)


def _list_all(client: Client, wanted: list[str]) -> Trial:
    return timed(partial(answers.all_resources, client), wanted, answers.file_names)


ROWS = [
    Row("busy-read", "Slowest small read during heavy work", under(20, "ms"), read_under_load),
    Row("peak-memory", "Peak memory, sampled during heavy work", under(150, "MB"), peak_memory),
]
