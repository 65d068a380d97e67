"""The page of `readroom ui`, through its API. Each trial has a process that was just started."""

import contextlib
import http.client
import json
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlsplit

from devtools.bench import data, programs
from devtools.bench.data import Folder
from devtools.bench.groups.logs import MIDDLE
from devtools.bench.rows import Figures, Row, medians, timed, under
from devtools.bench.work import Work


@contextlib.contextmanager
def _page(work: Work, folder: Folder) -> Iterator[Callable[..., dict]]:
    """Gives a function from a request to the first message of its answer."""
    command = [programs.readroom(work), "ui", "--no-open", folder.path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process:
        url = urlsplit(process.stdout.readline().strip())
        headers = {"authorization": f"Bearer {url.fragment.removeprefix('token=')}"}

        def ask(name: str, **given: object) -> dict:
            with contextlib.closing(http.client.HTTPConnection(url.netloc)) as web:
                web.request("POST", f"/api/{name}", json.dumps(given), headers)
                return json.loads(web.getresponse().readline())

        try:
            ask("start")
            yield partial(ask, server="readroom")
        finally:
            process.terminate()


def first_rows(work: Work) -> Figures:
    folder = data.flat(work)
    wanted = sorted(path.name for path in folder.path.glob("[!.]*"))[:200]

    def ours() -> float:
        with _page(work, folder) as ask:
            rows = partial(ask, "rows", folder=folder.uri(""))
            return timed(rows, wanted, lambda got: [row["name"] for row in got["rows"]])()

    return Figures(*medians(work.runs(5), ours))


def jump(work: Work) -> Figures:
    folder = data.log(work)
    uri, wanted = folder.uri(folder.sample), folder.lines(folder.sample, MIDDLE, 200).splitlines()

    def ours() -> float:
        with _page(work, folder) as ask:

            def open_and_jump() -> list[str]:
                ask("preview", uri=uri)
                return ask("lines", uri=uri, line=MIDDLE, count=200)["lines"]

            return timed(open_and_jump, wanted)()

    folder.warm()
    return Figures(*medians(work.runs(5), ours))


ROWS = [
    Row("page-rows", "First rows of a folder of 100,000 files", under(300, "ms"), first_rows),
    Row("page-jump", "Open 1 GB and jump to line 5,000,000", under(1000, "ms"), jump),
]
