"""A search gives lines, passages or both, according to how often its query occurs."""

import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from harness import make, run

from readroom.catalog.catalog import Catalog
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.source import Entry, MemoryBody, Source
from readroom.search import lines, ranked
from readroom.sources.folder.source import mount
from readroom.tools.search import search

AUTH = """# Authentication

Sign in first.

## Token lifetime

An access token expires after 15 minutes.
"""
PAGES = {"auth.md": AUTH, "food.md": "# Lunch\n\nThe canteen opens at noon.\n"}
PASSAGE = (
    "room://docs/auth.md:5-7 (Authentication > Token lifetime)\n"
    "An access token expires after 15 minutes.\n"
)
QUESTION = "When does my access token expire?"


def ask(folder, query, **arguments):
    return search(Catalog([mount(str(folder))]), Call(), query, **arguments)


def indexed(folder):
    assert run("index", folder).returncode == 0
    return folder


def test_a_question_gets_the_closest_passage_marked_as_not_exact(serve, docs):
    result = serve(make(docs, PAGES)).tool("search_resources", query=QUESTION)
    assert result.header.startswith('No exact match for "When does my access token expire"\n')
    assert result.content.startswith("Closest passages:\n" + PASSAGE)
    assert not result.more and "share few" not in result.header


def test_the_header_says_when_passages_are_weak_or_absent(docs):
    make(docs, PAGES)
    assert "share few" in ask(docs, "rotate kubernetes ingress certificate token").text
    nothing = ask(docs, "kubernetes ingress")
    assert nothing.header[0].endswith("no passage has its words") and not nothing.content


def test_a_few_hits_are_followed_by_other_passages(docs):
    make(docs, {"a.py": "order_id = 1\n", "b.js": "let orderId = 2\n", "c.md": "In order.\n"})
    assert ask(docs, "order_id").content == (
        "Lines:\nroom://docs/a.py:1: order_id = 1\n"
        "\nOther passages:\nroom://docs/b.js:1\nlet orderId = 2\n"
    )


def test_a_hit_on_a_heading_comes_with_the_text_below_it(docs):
    assert PASSAGE in ask(make(docs, PAGES), "token lifetime").content


def test_too_many_hits_give_counts_and_passages_and_more_walks_every_line(serve, docs):
    files = {f"{n}.md": f"The token of team {n} is blue.\n\n" * 100 * n for n in range(1, 5)}
    first, *rest = serve(make(docs, files), name="claude-code").pages(
        "search_resources", query="token"
    )
    assert first.header.startswith('1,000 matching lines for "token", too many to show\n')
    assert "most lines: room://docs/4.md (400), room://docs/3.md (300)" in first.header
    assert first.content.startswith("Best passages:\n")
    assert len(first.text) <= limits.FIRST_RESULT_CHARACTERS < len(rest[0].text)
    walked = re.findall(r"(?m)^room://docs/\d\.md:\d+:", "".join(page.content for page in rest))
    assert len(walked) == len(set(walked)) == 1000


@pytest.mark.parametrize(("name", "query"), [("a.log", "timeout"), ("a.md", "imeou")])
def test_too_many_hits_that_passages_cannot_show_come_as_lines(docs, name, query):
    result = ask(make(docs, {name: "a timeout\n" * 900}), query)
    assert re.match(r"first \d+ of 900 matching lines", result.header[0])
    assert result.content.startswith(f"Lines:\nroom://docs/{name}:1: a timeout\n")


@pytest.mark.parametrize("typed", ['"{}"', "'{}'", "`{}`", "「{}」", "{}?", ' "{}"? '])
def test_quotes_and_a_question_mark_do_not_hide_a_phrase(docs, typed):
    result = ask(make(docs, PAGES), typed.format("expires after"))
    assert result.header[0] == '1 matching line for "expires after"'


def test_quotes_that_are_in_the_text_narrow_a_common_word(docs):
    result = ask(make(docs, {"a.log": "valid\n" * 900, "b.json": '{"id": 1}\n'}), '"id"')
    assert result.content.startswith('Lines:\nroom://docs/b.json:1: {"id": 1}\n')
    assert "901 lines match without the quotes" in result.text


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "cp932"])
def test_context_is_what_grep_gives(docs, monkeypatch, codec):
    monkeypatch.setattr(lines, "CHUNK", 128)
    rng = random.Random(codec)
    for count in (1, 2, 5):
        rows = rng.choices(["a hit", "", "本日は晴天なり。明日は雨です。"], [1, 2, 6], k=60)
        make(docs, {"a": "\r\n".join([*rows, "end"]).encode(codec)})
        rows.append("end")
        hits = [at for at, row in enumerate(rows) if "hit" in row]
        near = [at for at in range(len(rows)) if any(abs(at - hit) <= count for hit in hits)]
        wanted = "Lines:\n"
        for at in near:
            mark = ":" if at in hits else "-"
            wanted += "--\n" * (at != near[0] and at - 1 not in near)
            wanted += f"room://docs/a{mark}{at + 1}{mark} {rows[at]}\n"
        assert ask(docs, "hit", regex=True, context=count).content == wanted


def test_context_is_masked_and_cut_to_fit(serve, docs):
    wide = ("w " * 500 + "\n") * 60
    client = serve(make(docs, {"a.ini": f"{wide}password = Xk29fj3LqPz8\nneedle\n{wide}"}))
    result = client.tool("search_resources", query="needle", context=50)
    assert "a.ini-61- password = ***" in result.content and "masked" in result.header
    assert len(result.text) <= limits.FIRST_RESULT_CHARACTERS
    assert client.tool("search_resources", query="needle", context=51).is_error


def test_the_index_shows_nothing_stale_hidden_or_secret(docs):
    files = {**PAGES, "old.md": "An access token will expire never.\n", "gone.md": AUTH + "Gone."}
    indexed(make(docs, files))
    (docs / "gone.md").unlink()
    changes = {"old.md": "Access tokens expire.\npassword = Xk29fj3LqPz8\n"}
    text = ask(make(docs, {**changes, ".gitignore": "auth.md\n"}), QUESTION).text
    assert "Access tokens expire.\npassword = ***" in text and "masked" in text
    assert not re.search("never|auth.md|gone.md|Xk29", text)


def test_a_filter_finds_pages_that_many_others_outrank(docs):
    files = {f"{n}.md": f"# Access token\n\nAccess tokens expire in {n}.\n" for n in range(300)}
    indexed(make(docs, {**files, "old/x.txt": "Some words, and then a token.\n"}))
    for filter in ("*.txt", "room://docs/old/", "room://DOCS/old/"):
        shown = re.findall(r"room://\S+", ask(docs, QUESTION, filter=filter).content)
        assert shown == ["room://docs/old/x.txt:1"]


def test_an_index_changes_no_hit_count_or_omission(docs, monkeypatch):
    files = {f"d{n % 5}/{n}.md": f"page {n} of the guide\n" for n in range(40)}
    files |= {"a.png": b"\x89PNG\r\n\x1a\n" + bytes(40), "b.bin": b"\0" * 9, "c.txt": b"caf\xe9\n"}
    with closing(sqlite3.connect(make(docs, files) / "app.db")) as database:
        database.executescript("CREATE TABLE shipments (guide)")
    make(indexed(docs), {"new.md": "page 7 of it"})

    def results():
        queries = ["page 7 of", "uide", "shipments", "d3/13", "no such words"]
        found = (ask(docs, q, filter=f).text for q in queries for f in ("", "*7.md", "!*.md"))
        return [re.sub(r" at \d{4}-\S+", "", text) for text in found]

    narrowed = results()
    monkeypatch.setattr(ranked, "_shortlists", lambda *_: {})
    assert narrowed == results()


def test_the_header_says_how_much_was_ranked(docs, cache, monkeypatch):
    monkeypatch.setenv("READROOM_CACHE_DIR", str(make(cache, {"file": ""}) / "file"))
    monkeypatch.setattr(limits, "UNINDEXED_FILES", 1)
    assert "\nranked 1 of 2 resources: " in ask(make(docs, PAGES), QUESTION).text


def test_an_identifier_in_a_large_folder_with_no_index_gets_only_its_lines(docs, monkeypatch):
    monkeypatch.setattr(ranked, "_MANY_FILES", 1)
    make(docs, {"a.py": "order_id = 1\n", "b.js": "let orderId = 2\n"})
    assert ask(docs, "order_id").content == "Lines:\nroom://docs/a.py:1: order_id = 1\n"
    assert "b.js" in ask(indexed(docs), "order_id").content


def test_mounts_and_schemas_rank_together(serve, docs, tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as database:
        database.executescript("CREATE TABLE access_tokens (expires_at)")
    client = serve(make(docs, PAGES), tmp_path / "app.db")
    content = client.tool("search_resources", query=QUESTION).content
    assert PASSAGE in content and "expires_at" in content


class Counted(Source):
    """Generates 60 resources, and records each time."""

    def __init__(self):
        self.opened = []

    def summary(self):
        return "notes"

    def match(self, uri):
        return None

    def entries(self, filter, after, call):
        uris = (f"note://{n:02}" for n in range(60))
        return (Entry.generated({"uri": uri, "name": uri}) for uri in uris if uri > after)

    def open(self, uri, call):
        self.opened.append(uri)
        return MemoryBody(AUTH if uri[-2:] in ("03", "55") else "Lunch is at noon.")


def test_each_resource_is_generated_once_and_later_ones_are_ranked_by_more():
    catalog = Catalog([source := Counted()])
    first = search(catalog, Call(), QUESTION)
    assert "note://03:" in first.content and "not finished" in first.text
    assert "note://55:" in search(catalog, Call(), **first.more.arguments).content
    assert len(source.opened) == len(set(source.opened)) == 60


def test_the_terminal_prints_the_same_passages(docs):
    make(docs, PAGES)
    assert run("search", "--ranked", QUESTION, docs).stdout == ask(docs, QUESTION).content
    best = json.loads(run("search", "--ranked", "--json", QUESTION, docs).stdout)[0]
    assert (best["uri"], best["line"], best["last_line"]) == ("room://docs/auth.md", 5, 7)
    assert run("search", "--context=1", "canteen", docs).stdout == (
        "room://docs/food.md-2- \nroom://docs/food.md:3: The canteen opens at noon.\n"
    )


def test_a_server_starts_without_importing_search():
    code = "import sys, readroom.tools.registry; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"readroom.tools.search" in loaded and b"readroom.search" not in loaded
