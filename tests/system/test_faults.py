"""A failing system costs the requests that it touches, and never a secret, a hang or a leak."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys

import psutil
import pytest
from harness import READROOM, Refused, make

from readroom.catalog.catalog import Catalog
from readroom.sources.folder.source import mount

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's own system calls")

# Exchanges two names in one step, again and again, until its parent has gone.
SWAPPER = """
import ctypes, os, sys
swap, parent = ctypes.CDLL(None).renameat2, os.getppid()
names = list(map(os.fsencode, sys.argv[1:]))
while os.getppid() == parent:
    assert swap(-100, names[0], -100, names[1], 2) == 0
"""
ROUNDS = int(os.environ.get("READROOM_RACE_ROUNDS", "100"))


def notebook(word):
    cell = {"cell_type": "markdown", "source": word, "metadata": {}}
    return json.dumps({"nbformat": 4, "cells": [cell]})


def database(path, word):
    with contextlib.closing(sqlite3.connect(path)) as made:
        made.executescript(f"CREATE TABLE t({word}); INSERT INTO t VALUES ('{word}')")
    return path.read_bytes()


def answer(client, method, /, **params):
    """The whole reply as text, whether it is a result or an error."""
    return json.dumps(client.reply(client.send(method, **params)))


def by_every_route(client, uri):
    search = {"name": "search_resources", "arguments": {"query": "word"}}
    return [
        answer(client, "resources/read", uri=uri),
        answer(client, "tools/call", name="read_resource", arguments={"uri": uri}),
        answer(client, "tools/call", **search),
        answer(client, "resources/list"),
    ]


def slips_in_a_race(client, uri, *paths):
    replies = []
    with subprocess.Popen([sys.executable, "-c", SWAPPER, *paths]) as swapper:
        try:
            while len(replies) < 4 * ROUNDS or not any("not found" in one for one in replies):
                assert swapper.poll() is None
                replies += by_every_route(client, uri)
        finally:
            swapper.kill()
    return [one for one in replies if "secretword" in one or "Internal error" in one]


@linux
@pytest.mark.parametrize("name", ["a.txt", "a.ipynb", "a.db"])
@pytest.mark.parametrize("swapped", ["file", "folder"])
def test_a_racing_link_never_shows_what_is_outside(serve, docs, tmp_path, name, swapped):
    for folder, word in ((docs / "in", "openword"), (tmp_path / "out", "secretword")):
        if name == "a.db":
            database(make(folder, {}) / name, word)
        else:
            make(folder, {name: notebook(word) if name == "a.ipynb" else word})
    below = name if swapped == "file" else ""
    (tmp_path / "link").symlink_to(tmp_path / "out" / below)
    client, uri = serve(docs, "--rows", "*"), f"room://docs/in/{name}"
    assert "openword" in client.read(uri)["text"]
    assert not slips_in_a_race(client, uri, docs / "in" / below, tmp_path / "link")


@linux
def test_a_folder_that_is_swapped_keeps_its_own_ignore_file(serve, docs):
    make(docs, {"in/.gitignore": "a.txt", "in/a.txt": "secretword", "other/b.txt": "b"})
    assert not slips_in_a_race(serve(docs), "room://docs/in/a.txt", docs / "in", docs / "other")


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_database_in_a_folder_gives_no_rows(serve, docs, tmp_path, ending, module):
    packed = module.compress(database(tmp_path / "app.db", "secretword"))
    client = serve(make(docs, {f"app.db.{ending}": packed, "a.tgz": packed}))
    for name in (f"app.db.{ending}", f"app.db.{ending}?raw=1", "a.tgz"):
        with pytest.raises(Refused, match="compressed SQLite"):
            client.read(f"room://docs/{name}")
        assert "compressed SQLite" in client.tool("read_resource", uri=f"room://docs/{name}").text
    assert client.tool("search_resources", query="secretword").text.startswith("No match")
    named = serve(f"a={docs / f'app.db.{ending}'}")
    assert "blob" in named.read(f"room://a/app.db.{ending}")


def test_a_mount_that_vanishes_is_served_again_when_it_returns(serve, docs, era):
    client, uri = serve(make(docs, {"a.txt": "word"}), version=era), "room://docs/a.txt"
    client.subscribe(uri)
    shutil.rmtree(docs)
    assert client.notice("notifications/resources/updated")["uri"] == uri
    replies = by_every_route(client, uri)
    assert "not found" in replies[0] and not any("Internal error" in one for one in replies)
    make(docs, {"a.txt": "back"})
    assert client.notice("notifications/resources/updated")["uri"] == uri
    assert client.read(uri)["text"] == "back"


@linux
@pytest.mark.parametrize("spare", [0, 1, 2, 4])
def test_too_few_descriptors_hide_no_less_and_leave_no_trace(serve, docs, spare):
    files = {"in/.gitignore": "hid.txt", "in/hid.txt": "secretword", "in/a.ipynb": notebook("open")}
    client = serve(make(docs, {**files, "in/a.log.gz": gzip.compress(b"open")}))
    server = psutil.Process(client.process.pid)
    usual = server.rlimit(psutil.RLIMIT_NOFILE)
    server.rlimit(psutil.RLIMIT_NOFILE, (server.num_fds() + spare, usual[1]))
    for name in ("hid.txt", "a.ipynb", "a.log.gz"):
        for reply in by_every_route(client, f"room://docs/in/{name}"):
            assert "secretword" not in reply and "Internal error" not in reply, client.stderr
    server.rlimit(psutil.RLIMIT_NOFILE, usual)
    for name in ("a.ipynb", "a.log.gz"):
        assert "open" in client.read(f"room://docs/in/{name}")["text"]


@linux
def test_subscriptions_use_no_file_watch(serve, docs):
    client = serve(make(docs, {"a.txt": "a"}))
    client.subscribe("room://docs/a.txt")
    make(docs, {"a.txt": "longer"})
    client.notice("notifications/resources/updated")
    held = subprocess.run(["ls", "-l", f"/proc/{client.process.pid}/fd"], capture_output=True)
    assert b"pipe:" in held.stdout and b"notify" not in held.stdout


def test_an_upstream_that_is_killed_again_and_again_leaks_nothing(connect, docs):
    eager = "import runpy, readroom.client.client as c; c._LONGEST_BACKOFF = 0; "
    bridge = [sys.executable, "-c", eager + "runpy.run_module('readroom', run_name='__main__')"]
    client = connect(*bridge, "bridge", "--", *READROOM, "serve", make(docs, {"a.txt": "open"}))
    client.subscribe("room://docs/a.txt")
    server, held = psutil.Process(client.process.pid), []
    for _ in range(ROUNDS // 6):
        while "open" not in answer(client, "resources/read", uri="room://docs/a.txt"):
            pass
        assert len(server.children()) <= 2  # The upstream and its guard.
        (upstream,) = (child for child in server.children() if "serve" in child.cmdline())
        descriptors = server.num_handles() if os.name == "nt" else server.num_fds()
        held.append((descriptors, server.num_threads()))
        in_flight = client.send("resources/list")
        upstream.kill()
        client.reply(in_flight)
        while upstream in server.children():
            answer(client, "resources/read", uri="room://docs/a.txt")
    for counts in zip(*held, strict=True):
        assert min(counts[-3:]) <= max(counts[:3]) + 4
    assert "Traceback" not in client.stderr


def test_every_source_with_a_warning_is_named(docs, monkeypatch):
    sources = [mount(str(docs), name) for name in "abcdef"]
    monkeypatch.setattr(type(sources[0]), "warning", property(lambda one: f"{one.name} is down"))
    assert Catalog(sources[:2]).warnings() == ["a is down", "b is down"]
    assert Catalog(sources).warnings()[2:] == ["c is down", "3 more warnings: see readroom://index"]
