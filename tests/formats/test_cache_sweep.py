"""Cached text goes when its file is gone, has changed or is hidden."""

import gzip
import os
import time

import pytest
from harness import PATIENCE, make, run

from readroom.core.files import settled_stamp
from readroom.formats.conversion import cache as disk


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def write(docs, name, text):
    make(docs, {name: gzip.compress(f"{text}\n".encode())})
    until(lambda: settled_stamp(os.stat(docs / name)))  # Until then, its text is not cached.


def texts(cache):
    found = []
    for path in cache.glob("derived/[!.]*"):
        try:
            found.append(path.read_text("utf-8", "replace").partition("\n")[0])
        except OSError:
            continue
    return sorted(found)


@pytest.fixture
def filled(docs, cache):
    for name in "ab":
        write(docs, f"{name}.gz", name)
    run("search", "a", docs)
    assert texts(cache) == ["a", "b"]


@pytest.mark.parametrize("change", [{"a.gz": "new"}, {".gitignore": "a.gz"}, {}])
def test_a_running_server_drops_text_that_it_no_longer_serves(serve, docs, cache, filled, change):
    client = serve(docs)
    client.read("room://docs/a.gz")
    make(docs, change) if change else (docs / "a.gz").unlink()
    until(lambda: client.resources() and texts(cache) == ["b"])


def test_a_server_drops_hidden_text_when_it_starts(serve, docs, cache, filled):
    serve(docs, "--exclude", "a.gz")
    until(lambda: texts(cache) == ["b"])


def test_later_sweeps_leave_what_only_another_server_reads(docs, cache, filled):
    disk.sweep(lambda _: True)
    assert texts(cache) == ["a", "b"]


def test_a_short_command_drops_the_old_version(docs, cache, filled):
    write(docs, "a.gz", "new")
    run("search", "a", docs)
    assert texts(cache) == ["b", "new"]
