"""A search says how much it found, how much it searched, and what it left out."""

import gzip
import json
import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from documents import scanned_pdf, zipped
from harness import READROOM, make

from readroom.catalog.catalog import Catalog
from readroom.core import limits, profiles
from readroom.core.call import Call
from readroom.core.files import settled_stamp
from readroom.sources.folder.directory import Directory
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.source import mount
from readroom.tools.search import search

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


def header(folder, query, policy=None, **arguments):
    """Return a search's header, without the time."""
    result = search(Catalog([mount(str(folder), policy=policy)]), Call(), query, **arguments)
    return [re.sub(r" at \d{4}-\S+$", "", line) for line in result.header]


def test_every_page_gives_its_share_of_the_total(serve, docs):
    files = {f"{n}.log": "a hit and a hit\nnone\n" * 119 for n in range(5)}
    pages = serve(make(docs, files)).pages("search_resources", query="hit")
    before = 0
    for page in pages:
        through = before + page.content.count("://")
        share = f"{before + 1} to {through}" if before else f"first {through}"
        assert page.header.startswith(f'{share} of 595 matching lines for "hit"\n')
        before = through
    assert (before, len(pages) > 2) == (595, True)
    assert "searched 5 resources at " in pages[0].header


@pytest.mark.parametrize("gaps", [3, 700])
def test_a_line_counts_once_however_many_excerpts_it_has(serve, docs, gaps):
    line = ("hit" + "x" * 500) * gaps + "\n"
    files = {"a.txt": "hit\n" * 400 + line, "b.txt": line * 2 + "hit", "hit.txt": ""}
    client = serve(make(docs, files))
    pages = client.pages("search_resources", query="hit")
    assert all("404 matching lines" in page.header for page in pages)
    assert " and 1 matching name for" in pages[0].header


def test_a_count_that_is_cut_short_says_at_least(docs, monkeypatch):
    monkeypatch.setattr(limits, "COUNT_SECONDS", -1)
    make(docs, {f"{n:03}.log": "hit\n" * 10 for n in range(200)})
    assert re.match(r"first \d+ of 2,000 matching lines", header(docs, "hit")[0])
    make(docs, {f"{n}.log": "hit\n" * 10 for n in range(200, 400)})
    counts, coverage, most = header(docs, "hit")
    assert most.startswith("most lines so far: room://docs/000.log (10), ")
    assert re.match(r"first \d+ of at least 2,\d\d0 matching lines", counts)
    assert coverage.endswith("so far")


def test_nothing_is_converted_only_to_be_counted(serve, docs):
    files = {"a.log": "hit\n" * 1000, "b.log.gz": gzip.compress(b"hit\n" * 5)}
    client = serve(make(docs, files))
    while not settled_stamp(os.stat(docs / "b.log.gz")):  # Until then, its text is not cached.
        time.sleep(0.05)
    assert "of at least 1,000 matching" in client.tool("search_resources", query="hit").header
    client.tool("read_resource", uri="room://docs/b.log.gz")
    assert "of 1,005 matching" in client.tool("search_resources", query="hit").header


def test_what_was_not_searched_is_named_by_kind(serve, docs):
    files = {f"{n}.png": PNG for n in range(30)}
    files |= {"a.txt": "text", "b.jar": zipped({"a": "x"}), "scan.pdf": scanned_pdf()}
    with closing(sqlite3.connect(make(docs, files) / "app.db")) as database:
        database.executescript("CREATE TABLE t (a); INSERT INTO t VALUES ('needle')")
    text = serve(docs).tool("search_resources", query="needle").header
    assert "videos (30): room://docs/0.png, room://docs/1.png and 28 more\n" in text
    assert "unread formats (1): room://docs/b.jar" in text
    assert re.search(r"not searched: .*scan.* \(1\): room://docs/scan.pdf", text)
    assert re.search(r"not searched: .*withheld.*: room://docs/app.db/t", text)


def test_a_miss_carries_the_notes_on_what_was_read(docs):
    make(docs, {"a.txt": b"caf\xe9\n", "b.gz": gzip.compress(b"one\n" * 999)[:-4]})
    _, _, guessed, cut = header(docs, "needle")
    assert guessed.startswith("note on room://docs/a.txt: ") and "--encoding" in guessed
    assert cut.startswith("note on room://docs/b.gz: ")


@pytest.fixture
def locked(monkeypatch):
    """Refuses to open any folder named `locked`, as permissions would for anyone but root."""
    enter = Directory.enter

    def refuse(self, name):
        if name.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return enter(self, name)

    monkeypatch.setattr(Directory, "enter", refuse)


def test_folders_that_cannot_be_listed_are_named(docs, locked, monkeypatch):
    monkeypatch.setattr(limits, "FOLDER_DEPTH", 2)
    make(docs, {"a/b/c/d.txt": "needle", "locked/in/e.txt": "needle", "f.txt": ""})
    _, coverage, deep, closed = header(docs, "needle")
    assert coverage == "searched 1 resource"
    assert deep.endswith("deep (1): room://docs/a/b/c/")
    assert closed == "not searched: folders that cannot be opened (1): room://docs/locked/"
    assert header(docs, "needle", filter="room://docs/locked/in/")[2:] == [closed]


@pytest.mark.parametrize("include", [[], ["*.md"]])
@pytest.mark.parametrize("filter", ["", "room://docs/out/", "room://docs/out/locked/", "*.pem"])
def test_what_is_hidden_leaves_no_trace(docs, locked, monkeypatch, include, filter):
    monkeypatch.setattr(limits, "FOLDER_DEPTH", 2)
    make(docs, {".gitignore": "out/\n", "a.txt": ""})
    before = header(docs, "needle", Policy(include), filter=filter)
    hidden = ["out/a.png", "out/locked/b", "out/x/y/z/c", ".locked/d", "e.pem", ".f.png"]
    make(docs, dict.fromkeys(hidden, PNG))
    assert header(docs, "needle", Policy(include), filter=filter) == before


def test_only_what_the_filter_admits_counts_as_searched(docs):
    make(docs, {"a.md": "", "b.md": "needle", "a.md.txt": "", "c.png": PNG})
    assert header(docs, "needle", filter="*.md")[1:] == ["searched 2 resources"]
    for nothing in ("nosuchdir", "room://docs/none/", "*.rs"):
        assert header(docs, "needle", filter=nothing)[2].startswith("the filter selects nothing")


def test_a_pattern_given_as_a_literal_gets_a_hint(docs):
    make(docs, {"a.log": "FATAL\n"})
    assert "`regex`" in header(docs, "FATAL|ERROR")[2]
    assert len(header(docs, "FATAL|ERROR", regex=True)) == len(header(docs, "a.b (c)")) == 2


def test_a_long_header_still_fits_the_smallest_budget(docs):
    folder = "/".join(['"' * 80 if os.name != "nt" else "資料"] * 4)
    files = {f"{folder}/{n}.{end}": b"%PDF-" + bytes(n) for n in range(3) for end in ("pdf", "bin")}
    catalog = Catalog([mount(str(make(docs, {**files, "z.txt": ('"' * 200 + "\n") * 99})))])
    result = search(catalog, Call(), '"' * 200)
    assert "not searched" in result.text and result.content
    assert profiles.identify("").budget.load(result.text) <= 1


def test_the_terminal_gives_the_summary_on_stderr(docs):
    make(docs, {"a.txt": "hit\n" * 5, "b.png": PNG})
    command = [*READROOM, "search", "hit", docs, "--limit=2", "--json"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert len(json.loads(done.stdout)) == 2
    assert done.stderr.splitlines() == [
        'readroom: first 2 of 5 matching lines for "hit"; searched 1 resource',
        "readroom: not searched: pictures, sounds and videos (1): room://docs/b.png",
    ]
