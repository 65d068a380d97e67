"""Building the search index, and asking it a question, beside ripgrep."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from devtools.bench import data, programs
from devtools.bench.client import Client
from devtools.bench.rows import Figures, Row, expect, medians, timed, under, within
from devtools.bench.work import Work, run

# No line holds it, so only ranking can lead to the rare word.
_QUESTION = f"What does {data.RARE} do with a {data.COMMON}?"


@contextlib.contextmanager
def _indexed(work: Work) -> Iterator[tuple[Path, float]]:
    """Index the tree in an empty cache. Yields that cache, and the seconds that it took."""
    folder, readroom = data.tree(work), programs.readroom(work)
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, READROOM_CACHE_DIR=cache),
    ):
        folder.warm()
        start = time.perf_counter()
        said = run(readroom, "index", folder.path)
        seconds = time.perf_counter() - start
        expect(f"{len(folder.names):,} files indexed" in said, True)
        yield Path(cache), seconds


def build(work: Work) -> Figures:
    with _indexed(work) as (cache, seconds):
        size = sum(path.stat().st_size for path in cache.rglob("*"))
    return Figures(seconds, unit="s", note=f"{size / 1e6:.0f} MB on disk")


def question(work: Work) -> Figures:
    folder = data.tree(work)
    names = {name for name, _ in folder.rare_lines}
    command = programs.ripgrep(work), "--no-config", "-l", "-i", "-F", data.RARE, "."
    theirs = timed(partial(run, *command, cwd=folder.path), len(names), lambda o: len(o.split()))
    with _indexed(work), Client(programs.serve(work, folder.path)) as client:
        ask = partial(client.call, "search_resources", query=_QUESTION)
        ours = timed(ask, True, lambda text: any(folder.uri(name) in text for name in names))
        return Figures(*medians(work.runs(9), ours, theirs), "`rg -l -i -F`, one word")


ROWS = [
    Row("index-build", "Index 100,000 files", under(60, "s"), build),
    Row("index-question", "A question on 100,000 indexed files", within(1), question),
]
