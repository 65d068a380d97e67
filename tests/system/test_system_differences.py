"""Promises that rest on calls which behave differently on Windows."""

import contextlib
import operator
import os
import stat
import subprocess
import sys
import threading
import time

import psutil
import pytest
from harness import PATIENCE, make

from readroom.core import atomic, humanize
from readroom.core.call import Call
from readroom.formats.logs import detection
from readroom.search import parallel
from readroom.search.index import builder, storage
from readroom.sources.folder import inventory
from readroom.sources.folder.source import mount

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="is about Windows alone")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def served(source):
    return list(source.inventory(Call()).stamps)


def test_a_file_is_replaced_although_a_reader_has_it_open_for_a_moment(tmp_path):
    path = make(tmp_path, {"manifest": "old"}) / "manifest"
    with path.open("rb") as reader:
        with atomic.atomic_write(path) as file:
            file.write(b"new")
            (closer := threading.Timer(0.1, reader.close)).start()
        closer.join()
    assert path.read_bytes() == b"new"


def test_an_index_is_built_although_a_search_reads_it_during_a_commit(docs):
    recipe = mount(str(make(docs, {"a.md": "alpha"}))).recipe()
    store, readers = storage.Store.of(recipe), []
    with contextlib.ExitStack() as closing:

        def report(done, total):
            closing.close()
            if not readers:
                readers.append(closing.enter_context((store.path / "terms/meta.json").open("rb")))

        assert builder.build(store, recipe, report)
    manifest, searcher = store.read()
    assert readers and manifest.stamps["a.md"] and searcher.num_docs == 1


@pytest.mark.parametrize("modified", [0, -100_000, 1 << 40])
def test_a_log_with_any_modification_time_is_read(modified):
    assert detection.detect(["2026-04-01 18:05:00 INFO started\n"] * 3, modified)


def test_the_time_that_reproducible_archives_carry_is_shown():
    assert humanize.iso_time(0).startswith(("1970-01-01T", "1969-12-31T"))


@on_windows
def test_a_folder_that_is_marked_hidden_leaves_the_inventory(docs, monkeypatch):
    import ctypes

    # Otherwise every folder would be read again each time.
    monkeypatch.setattr(inventory, "path_stamp", lambda path: "settled")
    monkeypatch.setattr(inventory, "_updates_folder_times", lambda device: True)
    source = mount(str(make(docs, {"a/b/c.md": "", "a/d.md": ""})))
    assert served(source) == ["a/b/c.md", "a/d.md"]
    for mark, wanted in [
        (stat.FILE_ATTRIBUTE_HIDDEN, ["a/d.md"]),
        (stat.FILE_ATTRIBUTE_NORMAL, ["a/b/c.md", "a/d.md"]),
    ]:
        assert ctypes.windll.kernel32.SetFileAttributesW(str(docs / "a/b"), mark)
        assert served(source) == wanted


@pytest.mark.parametrize(
    "config", [pytest.param("Git/etc/gitconfig", marks=on_windows), ".gitconfig"]
)
def test_gits_ignore_files_are_found_without_git(docs, tmp_path, monkeypatch, config):
    for name in "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM":
        monkeypatch.delenv(name, raising=False)
    for name in "HOME", "PROGRAMFILES":
        monkeypatch.setenv(name, str(tmp_path))
    path = str(tmp_path / "除外").replace("\\", "\\\\")
    make(tmp_path, {config: f"[core]\r\nexcludesfile = {path}\r\n", "除外": "a.md\r\n"})
    make(docs, {".git/info/exclude": "b.md\r\n", "a.md": "", "b.md": "", "c.md": ""})
    assert served(mount(str(docs))) == ["c.md"]


def test_a_second_process_takes_and_returns_more_than_a_pipe_holds():
    worker, task, results = parallel.Worker(operator.itemgetter(0)), [b"\r\n\x1a" * 30_000], []

    def is_done():
        worker.offer(0, task)
        results.extend(worker.collect())
        return results

    try:
        until(is_done)
    finally:
        worker.close()
    assert results[0] == (0, task[0])


HANG = """
import threading
import hanging
from readroom.core import worker
from readroom.core.call import Call

call = Call()
call.on_progress = lambda _, message: print(message, flush=True)
worker._start_timer = lambda *_: threading.Timer(0, int)  # Leaves only the alarm.
worker.Pool("it", "", 1, 1 << 30).run(1, hanging.hang, call)
"""
HANGING = """
import os, time

def hang(call):
    call.on_progress(0, str(os.getpid()))
    time.sleep(120)
"""


def test_a_hung_worker_ends_although_its_server_was_killed(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(make(tmp_path, {"hanging.py": HANGING}))}
    command = [sys.executable, "-c", HANG]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        worker = psutil.Process(int(server.stdout.readline()))
        server.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
