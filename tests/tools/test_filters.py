"""A filter means what a person would mean, a list gives its total, and a path can be read."""

import random
import re
import sqlite3
from contextlib import closing
from urllib.parse import unquote

import pytest
from harness import make, run

from readroom.catalog import counting
from readroom.catalog.catalog import Catalog
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.sources.folder.source import mount

FILES = [
    *("!todo.txt", "Smith, John.txt", "John.txt", "[draft] plan.txt", "a/x.json", "api-v2/b.txt"),
    *("api/a.txt", "app.log", "app.log.1", "drafts/d.md", "guide/in/g.md", "my notes/n.md"),
    *("report1.csv", "report3.csv", "top.md", "{x,y}.ini", "ＡＰＩｶﾞｲﾄﾞ.rst"),
]
MARKDOWN = {"drafts/d.md", "guide/in/g.md", "my notes/n.md", "top.md"}


def paths(text):
    return {unquote(path) for path in re.findall(r"^room://docs/([^{\s]\S*?)(?::? |$)", text, re.M)}


def database(path, *tables):
    with closing(sqlite3.connect(path)) as connection:
        for table in tables:
            connection.execute(f"create table {table} (id)")


def test_a_filter_selects_what_a_person_would_mean(serve, docs):
    client = serve(make(docs, dict.fromkeys(FILES, "")))
    guide = ["guide/**/*.md", "docs/guide/**/*.md", "room://docs/guide/**/*.md", "./guide"]
    guide += [r"guide\in\*.md", r".\guide\in", r"room://docs/guide\in", "*/*/*.md"]
    both = ["*.{md,json}", "*.{md,{json,yml}}", "*.md,*.json", "*.md, *.json", "*.md *.json"]
    both += ["*.md;*.json", "*.md or *.json", "room://docs/**/*.{md,json}", "*.{md,x},*.json"]
    expected = {
        **{text: {"guide/in/g.md"} for text in guide},
        **{text: MARKDOWN | {"a/x.json"} for text in both},
        **{text: {"[draft] plan.txt"} for text in ("[draft]", "*[draft]*", r"*\[draft\]*")},
        **{text: {FILES[-1]} for text in ("apiガイド", "apiガ*.rst")},
        "!*.json": set(FILES) - {"a/x.json"},
        "!*.txt !*.md": {f for f in FILES if not f.endswith((".txt", ".md"))},
        "*.md !drafts/**": MARKDOWN - {"drafts/d.md"},
        "*.md !my notes/": MARKDOWN - {"my notes/n.md"},
        "*.md !room://docs/drafts": MARKDOWN - {"drafts/d.md"},
        "my notes/*.md *.json": {"my notes/n.md", "a/x.json"},
        "./*.md": {"top.md"},
        "d*": {"drafts/d.md"},
        "report[12].csv": {"report1.csv"},
        "room://docs/report[12].csv": {"report1.csv"},
        "Smith, John.txt": {"Smith, John.txt"},
        "!todo": {"!todo.txt"},
        "{x,y}.ini": {"{x,y}.ini"},
        "room://docs/api": {"api/a.txt"},
        "room://docs/app.log": {"app.log"},
        "room://docs/app.l": {"app.log", "app.log.1"},
        "room://docs/app.log*": {"app.log", "app.log.1"},
        "room://docs/api room://docs/app.log": {"api/a.txt", "app.log"},
    }
    assert {f: paths(client.joined("list_resources", filter=f)) for f in expected} == expected


def test_a_filter_that_selects_nothing_says_so(serve, docs):
    client = serve(make(docs, dict.fromkeys(FILES, "")))
    for text in ("nosuchdir", "no such dir", "[dart]", "room://docs/nosuch/", "*.md !*.md"):
        assert "The filter selects nothing" in client.tool("list_resources", filter=text).header


def test_too_many_patterns_are_refused(serve, docs):
    client = serve(docs)
    for text in ("{a,b}" * 40, "{1..99999999999}", ",".join(map(str, range(300)))):
        assert "256 patterns" in client.tool("list_resources", filter=text).text
    assert "256 patterns" in run("ls", docs, "--exclude", "{a,b}" * 40).stderr


def test_the_uri_of_a_table_selects_that_table_alone(serve, docs):
    database(docs / "a.db", "Invoice", "InvoiceLine")
    listed = serve(docs).joined("list_resources", filter="room://docs/a.db/Invoice")
    assert paths(listed) == {"a.db/Invoice"}


def test_skipping_by_word_never_changes_what_a_filter_selects(docs):
    catalog, rng = Catalog([mount(str(make(docs, dict.fromkeys(FILES, ""))))]), random.Random(4)
    pieces = [*"*?/\\[]{},! .a", "**/", "./", "md", "api", "docs", "[draft]", "%20", "room://docs/"]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 5)))
        parsed = catalog.parse_filter(text, Call())
        unhinted = parsed._replace(word="")
        assert counting.count(catalog, parsed, Call(), set()) == counting.count(
            catalog, unhinted, Call(), set()
        )


def test_braces_in_exclude_and_include_expand_and_still_match_themselves(serve, docs):
    files = dict.fromkeys(["a.md", "b.json", "{x,y}.ini", "x.ini", "k.log", "k.tmp", "k.o"], "")
    make(docs, files | {".gitignore": "k.*\n*.{md,c}\n"})
    options = ["--exclude", "*.{json,yml}", "--exclude", "{x,y}.ini", "--include", "*.{log,tmp}"]
    assert paths(serve(docs, *options).joined("list_resources")) == {"a.md", "k.log", "k.tmp"}


@pytest.mark.parametrize("filter", ["", "*", "room://docs"])
def test_every_page_of_a_list_gives_the_total(serve, docs, filter):
    client = serve(make(docs, {f"{n:03}.txt": "" for n in range(600)}))
    shown = 0
    for page in client.pages("list_resources", filter=filter):
        before, shown = shown, shown + len(paths(page.content))
        extent = f"entries {before + 1}-{shown}" if before else f"first {shown}"
        assert page.header.startswith(f"{extent} of 600")
    assert shown == 600


def test_a_list_of_folders_counts_their_files_and_tables(serve, docs):
    make(docs, {f"{n % 3}/{n}.txt": "" for n in range(600)})
    database(docs / "0" / "a.db", "one", "two")
    header = serve(docs).tool("list_resources").header
    assert header.startswith("3 entries")
    assert "603 resources in all" in header


def test_a_count_that_is_cut_short_is_a_lower_bound(docs, monkeypatch):
    monkeypatch.setattr(counting, "_SECONDS", -1)
    monkeypatch.setattr(counting, "_ENTRIES", 1)
    catalog = Catalog([mount(str(make(docs, dict.fromkeys(["a/1.md", "a/2.md", "b/3.md"], ""))))])
    assert str(counting.count(catalog, Filter(), Call(), set())) == "at least 2"


def test_a_path_is_read_when_one_mount_has_it(serve, docs, tmp_path):
    make(docs, {"notes/a.md": "one\ntwo\nthree\n", "both.md": ""})
    other = make(tmp_path / "other", {"notes/a.md": "hidden", "both.md": ""})
    client = serve(docs, make(other, {".gitignore": "notes/", ".env": "hidden"}))
    for path in ("notes/a.md", "./notes/a.md", "docs/notes/a.md", r"notes\a.md", r".\notes\a.md"):
        assert client.tool("read_resource", uri=path).content == "one\ntwo\nthree\n"
        assert client.request("resources/read", uri=path)["contents"][0]["text"].startswith("one")
    several = client.tool("read_resource", uri="both.md")
    assert several.is_error
    assert "room://docs/both.md, room://other/both.md" in several.text
    for path in (".env", ".env:1", "other/notes/a.md", "../other/notes/a.md", "/notes/a.md", ""):
        assert client.tool("read_resource", uri=path).is_error


def test_a_copied_hit_reads_from_its_line(serve, docs):
    client = serve(make(docs, {"a.md": "one\ntwo\nthree\nfour\n"}))
    assert client.tool("read_resource", uri="room://docs/a.md:3").content == "three\nfour\n"
    assert client.tool("read_resource", uri="room://docs/a.md:2-3").content == "two\nthree\n"
    assert run("read", "a.md:2-3", docs).stdout == "two\nthree\n"


def test_reading_by_path_never_overwrites_the_file_itself(docs):
    make(docs, {"a.md": "one\ntwo\n"})
    assert "being read" in run("read", "a.md:2", docs, "-o", docs / "a.md").stderr
