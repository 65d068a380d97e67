"""Converting documents beside markitdown, and what the cache saves."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from devtools.bench import answers, icdar, programs
from devtools.bench.client import Client
from devtools.bench.question_sets import SOURCES
from devtools.bench.rows import Figures, Row, Target, expect, faster, medians, timed
from devtools.bench.work import Work, run
from devtools.toolchain import Unavailable

LAST = "zqlast7731"
# Timed inside the process, after its imports, which favours the peer.
_MARKITDOWN = """
import sys, time
from markitdown import MarkItDown
converter, began = MarkItDown(), time.perf_counter()
found = sys.argv[2] in converter.convert(sys.argv[1]).text_content
print(found, (time.perf_counter() - began) * 1000)
"""


def _samples(work: Work) -> Path:
    script = programs.SERVERS.parent / "write_documents.py"
    python = programs.python_with(work, "markitdown[pdf,xlsx]")
    return work.folder("data/documents", "1", lambda home: run(python, script, home, LAST))


@contextlib.contextmanager
def _with_empty_cache(work: Work, folder: Path) -> Iterator[Client]:
    command = programs.serve(work, folder)
    cache = os.environ["READROOM_CACHE_DIR"] = tempfile.mkdtemp()
    try:
        with Client(command) as client:
            yield client
    finally:
        del os.environ["READROOM_CACHE_DIR"]
        shutil.rmtree(cache)


def convert(work: Work, name: str) -> Figures:
    folder = _samples(work) / "large"

    def ours() -> float:
        """Includes the start of the converter's process."""
        with _with_empty_cache(work, folder) as client:
            return timed(lambda: LAST in client.read(f"room://large/{name}"), True)()

    def theirs() -> float:
        python = programs.python_with(work, "markitdown[pdf,xlsx]")
        found, milliseconds = run(python, "-c", _MARKITDOWN, folder / name, LAST).split()
        expect(found, "True")
        return float(milliseconds)

    return Figures(*medians(work.runs(3), ours, theirs, warm_up=False), "markitdown")


def search_again(work: Work) -> Figures:
    folder = _samples(work) / "many"
    time.sleep(0.1)  # A file that was only just written is not cached.
    with _with_empty_cache(work, folder) as client:
        search = partial(answers.whole, client, "search_resources", query=LAST)
        trial = timed(search, 5, lambda text: text.partition("passages:\n")[0].count(LAST))
        first = trial()
        return Figures(*medians(work.runs(5), trial), first, "the first search")


def table_rows(work: Work) -> Figures:
    if not (folder := work.given.get("icdar")) or not any(folder.glob("*-str.xml")):
        raise Unavailable(f"give --icdar, the path of {SOURCES['icdar']}")
    total = wrong = 0
    with _with_empty_cache(work, folder) as client:
        for pdf in sorted(folder.glob("*.pdf")):
            rows = list(icdar.true_rows(pdf))
            total += len(rows)
            wrong += len(icdar.wrong_rows(rows, client.read(f"room://{folder.name}/{pdf.name}")))
    return Figures(100 - 100 * wrong / total, unit="%", note=f"{total:,} rows")


ROWS = [
    Row(
        "pdf-tables",
        "ICDAR 2013 table rows with every cell right",
        Target("88% or more", lambda got: got.ours >= 88),
        table_rows,
    ),
    Row("pdf", "Convert a 100-page PDF", faster(10), partial(convert, name="spec.pdf")),
    Row("workbook", "Convert 20,000 rows of xlsx", faster(10), partial(convert, name="book.xlsx")),
    Row("documents-again", "Search 500 documents again", faster(10), search_again),
]
