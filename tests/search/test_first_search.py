"""A search answers from what it has, whatever the state of the index and its cache."""

import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Client, make, run

from readroom.catalog.catalog import Catalog
from readroom.core import limits
from readroom.core.call import Call
from readroom.search import index, ranked
from readroom.search.index import storage
from readroom.sources.folder.inventory import Walk
from readroom.sources.folder.source import mount
from readroom.tools.search import search

QUESTION = "when does the token expire"
PASSAGE = "room://docs/auth.md:1-3 (Tokens)\nA token expires after 15 minutes.\n"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


@pytest.fixture
def pages(docs):
    files = {f"{n}.md": f"marker{n}x\n" for n in range(limits.UNINDEXED_FILES + 50)}
    return make(docs, files | {"auth.md": "# Tokens\n\nA token expires after 15 minutes.\n"})


@pytest.fixture
def indexed(pages):
    assert run("index", pages).returncode == 0
    return pages


@pytest.fixture
def listed(monkeypatch):
    """An event that every inventory waits for."""
    event, current = threading.Event(), Walk.current
    monkeypatch.setattr(Walk, "current", lambda *given: event.wait(60) and current(*given))
    monkeypatch.setattr(limits, "FIRST_INVENTORY_SECONDS", 0.05)
    yield event
    event.set()


def ask(folder, query, **arguments):
    return search(Catalog([mount(str(folder))]), Call(), query, **arguments)


def test_a_slow_inventory_leaves_the_stored_index_to_answer_and_a_cursor(indexed, listed):
    make(indexed, {"new.md": QUESTION})
    first = ask(indexed, QUESTION)
    assert "still being listed" in first.text and PASSAGE in first.text
    rest = ask(indexed, QUESTION, cursor=first.more.arguments["cursor"])
    assert f"room://docs/new.md:1: {QUESTION}\n" in rest.text


def test_an_unchecked_index_shows_nothing_that_is_now_hidden(indexed, listed):
    make(indexed, {".gitignore": "auth.md"})
    text = ask(indexed, QUESTION).text
    assert "still being listed" in text and "auth.md" not in text and "no passage" not in text


def test_a_question_cuts_its_scan_short_while_much_is_unindexed(pages, monkeypatch):
    monkeypatch.setattr(ranked, "_MANY_FILES", 10)
    monkeypatch.setattr(limits, "COLD_SCAN_SECONDS", 0)
    result = ask(pages, QUESTION)
    assert "so far" in result.text and "not finished" in result.text and result.more
    assert ask(pages, "marker99x").text.startswith("1 matching line")


@pytest.mark.parametrize("is_indexed", [True, False])
def test_text_with_a_picture_name_is_searched_beside_an_index(indexed, is_indexed):
    make(indexed, {"notes.png": "a rare quokka\n", "real.png": PNG})
    assert not is_indexed or run("index", indexed).returncode == 0
    text = ask(indexed, "rare quokka").text
    assert "room://docs/notes.png:1: a rare quokka\n" in text
    assert "videos (1): room://docs/real.png\n" in text


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_an_index_in_a_read_only_cache_is_used(indexed, cache):
    wrapper = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
    if wrapper and not shutil.which("setpriv"):
        pytest.skip("needs file permissions to hold")
    for path in cache.rglob("*"):
        path.chmod(0o500)
    client = Client([*wrapper, sys.executable, "-m", "readroom", "serve", str(indexed)])
    client.handshake()
    result = client.tool("search_resources", query=QUESTION)
    client.close()
    assert PASSAGE in result.content and "ranked" not in result.header


def test_three_servers_at_once_share_one_index(serve, pages):
    def answer(client):
        results = (client.tool("search_resources", query=QUESTION) for _ in range(30))
        return next(result.content for result in results if "ranked" not in result.header)

    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(answer, [serve(pages) for _ in range(3)]))
    assert all(PASSAGE in one for one in answers)
    (store,) = storage.stores()
    assert sum(segment["max_doc"] for segment in store.segments()) <= len(os.listdir(pages))


def test_pictures_are_only_counted_above_good_passages(docs):
    make(docs, {"auth.md": "A token expires after 15 minutes.\n", "a.png": PNG})
    assert "videos (1)\n" in ask(docs, QUESTION).text
    assert "videos (1): room://docs/a.png\n" in ask(docs, "quokka").text


def test_restructured_text_in_a_txt_file_has_headings(serve, docs):
    text = "Auth\n====\n\n.. _life:\n\nLife\n~~~~\n\nA token expires\nsoon.\n\nEnd\n~~~\n\nBye.\n"
    client = serve(make(docs, {"auth.txt": text}))
    found = client.tool("search_resources", query=QUESTION).content
    assert "room://docs/auth.txt:6-10 (Auth > Life)\nA token expires\nsoon.\n" in found
    section = client.tool("read_resource", uri="room://docs/auth.txt", section="Life")
    assert section.content == "Life\n~~~~\n\nA token expires\nsoon.\n\n"


@pytest.mark.parametrize("written", ["ケーブル障害", "ｹｰﾌﾞﾙ障害", json.dumps("ケーブル障害")])
def test_a_japanese_query_opens_only_files_with_its_letters(pages, written):
    assert run("index", make(pages, {"a.md": written, "b.md": "ケーブル"})).returncode == 0
    assert index.current(mount(str(pages)), Call(), 0).may_hold("ブル障") == {"a.md"}
    assert ask(pages, "ブル障").text.startswith("1 matching line")
