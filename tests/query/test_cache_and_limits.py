"""Copies leave the cache with their files, and a query that is stopped does no harm."""

import gzip
import os
import time

import pytest
from harness import PATIENCE, make

from readroom.formats.conversion import cache as disk

LOG = "2026-03-01T10:00:00Z INFO one of many orders was paid for\n" * 90_000
COUNT = {"uri": "room://docs/a.log", "sql": "SELECT count(*) FROM data"}
KILL_AFTER_ONE_COPY = """
import os
from readroom.query import store
keep = store.keep
store.keep = lambda *given: (keep(*given), os.kill(os.getpid(), 9))
"""


@pytest.fixture
def serve_after(serve, docs, tmp_path):
    """Serve a log, with some code that the server and each of its workers run first."""

    def start(code):
        make(tmp_path, {"site/sitecustomize.py": f"from readroom.core import call, limits\n{code}"})
        return serve(make(docs, {"a.log": LOG}), env={"PYTHONPATH": str(tmp_path / "site")})

    return start


def copies(cache):
    return sorted(cache.glob("derived/*.parquet"))


def fill(serve, docs, cache, name):
    table = "item,amount\n" + f"{'x' * 100},2\n" * 11_000
    make(docs, {name: {"a.log": LOG, "a.csv": table}.get(name) or gzip.compress(table.encode())})
    client, end = serve(docs), time.monotonic() + PATIENCE
    while not copies(cache):  # A file that was written this instant is not cached.
        assert client.tool("query_resources", **COUNT | {"uri": f"room://docs/{name}"}).content
        assert time.monotonic() < end
    client.close()
    return copies(cache)


@pytest.mark.parametrize("name", ["a.log", "a.csv", "a.csv.gz"])
def test_copies_go_when_their_file_is_deleted(serve, docs, cache, name):
    kept = fill(serve, docs, cache, name)
    disk.sweep(lambda _: False)
    assert copies(cache) == kept
    (docs / name).unlink()
    disk.sweep(lambda _: False)
    assert not list(cache.glob("derived/*"))


def test_copies_go_when_their_file_is_hidden(serve, docs, cache):
    fill(serve, docs, cache, "a.csv")
    serve(docs, "--exclude", "a.csv")
    end = time.monotonic() + PATIENCE
    while copies(cache):
        assert time.monotonic() < end
        time.sleep(0.05)


def test_copies_of_a_log_outlast_an_append_but_not_a_truncation(serve, docs, cache):
    kept = fill(serve, docs, cache, "a.log")
    for mode, wanted in ("ab", kept), ("wb", []):
        with (docs / "a.log").open(mode) as file:
            file.write(b"more\n")
        disk.sweep(lambda _: False)
        assert copies(cache) == wanted


def test_a_server_killed_during_a_load_leaves_nothing_wrong(serve, serve_after, docs, cache):
    client = serve_after(KILL_AFTER_ONE_COPY)
    client.send("tools/call", name="query_resources", arguments=COUNT)
    assert client.process.wait(PATIENCE) in (-9, 9)
    (left,) = cache.glob("derived/.query-*")
    assert serve(docs).tool("query_resources", **COUNT).content.split()[1] == "90000"
    os.utime(left, (0, 0))
    disk.sweep(lambda _: False)
    assert not left.exists()


def test_a_load_reports_progress(serve_after):
    client = serve_after("call._PROGRESS_SECONDS = -1")
    client.request(
        "tools/call", name="query_resources", arguments=COUNT, _meta={"progressToken": 1}
    )
    assert client.wait_for(lambda one: "loading" in one.get("params", {}).get("message", ""))


@pytest.mark.parametrize(
    ("code", "sql", "reason"),
    [
        ("limits.QUERY_SECONDS = 5", "SELECT sum(range) FROM range(1e14::BIGINT)", "took over 5 s"),
        (
            "limits.QUERY_TEMPORARY_BYTES = 1 << 20",
            "SELECT md5(range::TEXT) || repeat('x', 2000) t FROM range(500_000) ORDER BY t",
            "of temporary disk",
        ),
    ],
)
def test_a_limit_ends_a_statement_and_the_server_goes_on(
    serve_after, docs, cache, code, sql, reason
):
    client, small = serve_after(code), {"uri": "room://docs/b.txt"}
    make(docs, {"b.txt": "one\n"})
    assert reason in client.tool("query_resources", **small, sql=sql).text
    assert not list(cache.glob("derived/.query-*"))
    assert client.tool("query_resources", **COUNT | small).content.split()[1] == "1"
