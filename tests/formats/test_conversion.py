"""Documents and compressed logs, through a real server."""

import base64
import bz2
import gzip
import lzma
import os
import random
import stat

import documents
import psutil
import pytest
from harness import READROOM, Refused, make, run

from readroom.catalog.catalog import Catalog
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.filter import Filter
from readroom.formats.conversion import cache as disk
from readroom.formats.conversion.decompress import zstd
from readroom.search import Hit, Pause
from readroom.search.cursor import SearchCursor
from readroom.search.scan import Search
from readroom.sources.folder.source import mount

SPEC = documents.pdf(["表紙", "在庫が発注点を下回ると発注します。"])
LOG = "".join(f"{n} 接続が完了しました\n" for n in range(1, 30_001))
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def cached(cache):
    return sorted((cache / "derived").glob("*"))


def converters(client):
    return psutil.Process(client.process.pid).children()


def test_a_document_lists_reads_and_searches_as_markdown(serve, docs, cache):
    client = serve(
        make(docs, {"spec.pdf": SPEC, "book.xlsx": documents.xlsx([["品番"], ["00123"]])})
    )
    for row in client.resources()[1:]:
        assert (row["mimeType"], "size" in row) == ("text/markdown", False)
    assert converters(client) == cached(cache) == []

    uri = "room://docs/spec.pdf"
    item = client.read(uri)
    assert (item["mimeType"], item["_meta"]) == ("text/markdown", {"readroom/converted": "pdf"})
    assert "発注点を下回ると" in item["text"]
    assert client.joined("read_resource", uri=uri) == item["text"]
    assert " (page 2): 在庫が" in client.joined("search_resources", query="発注点")
    assert "(sheet " in client.joined("search_resources", query="00123")
    raw = client.read(uri + "?raw=1")
    assert (raw["mimeType"], base64.b64decode(raw["blob"])) == ("application/pdf", SPEC)
    assert client.tool("read_resource", uri=uri + "?page=2").images[0]["mimeType"] == "image/png"
    assert client.tool("read_resource", uri=uri + "?page=3").is_error

    run("read", uri, docs, "--raw", "-o", docs.parent / "copy")
    assert (docs.parent / "copy").read_bytes() == SPEC


def test_a_conversion_is_shared_private_and_never_stale(serve, docs, cache):
    first, uri = serve(make(docs, {"spec.pdf": SPEC})), "room://docs/spec.pdf"
    while not cached(cache):  # A file is kept on disk only once its stamp has settled.
        make(docs, {"spec.pdf": SPEC + os.urandom(4).hex().encode()})
        text = serve(docs).read(uri)["text"]
    assert first.read(uri)["text"] == text
    assert converters(first) == []
    if os.name != "nt":
        assert stat.S_IMODE((cache / "derived").stat().st_mode) == 0o700

    for spoil in (lambda path: os.truncate(path, 9), os.unlink):
        spoil(*cached(cache))
        assert first.read(uri)["text"] == text
    make(docs, {"spec.pdf": documents.pdf(["改訂版"])})
    assert "改訂版" in first.read(uri)["text"]


def test_a_cache_that_cannot_be_written_costs_only_time(serve, docs):
    make(docs, {"spec.pdf": SPEC, "a.log.gz": gzip.compress(LOG.encode())})
    client = serve(docs, env={"READROOM_CACHE_DIR": str(docs / "spec.pdf")})
    assert "発注点" in client.read("room://docs/spec.pdf")["text"]
    assert client.joined("read_resource", uri="room://docs/a.log.gz") == LOG


def test_the_cache_keeps_to_its_size(cache, monkeypatch):
    monkeypatch.setattr(limits, "DISK_CACHE_BYTES", 100_000)
    monkeypatch.setattr(disk, "_PRUNE_AFTER_BYTES", 0)
    for version in range(30):
        assert disk.store(version, lambda out: {"written": out.write(b"x" * 10_000)})
    assert 0 < sum(path.stat().st_size for path in cached(cache)) <= 100_000


def test_a_damaged_document_fails_alone_and_search_names_it(serve, docs):
    client = serve(make(docs, {"bad.pdf": SPEC[:60], "spec.pdf": SPEC}))
    with pytest.raises(Refused, match=r"bad\.pdf: .*damaged"):
        client.read("room://docs/bad.pdf")
    call = {"name": "search_resources", "arguments": {"query": "発注点"}}
    text = client.request("tools/call", **call, _meta={"progressToken": 7})["content"][0]["text"]
    assert "not searched: room://docs/bad.pdf" in text
    assert "spec.pdf:" in text


def test_a_converter_that_hangs_then_dies_takes_nothing_else_with_it(serve, docs):
    client = serve(make(docs, {"a.pdf": SPEC, "b.pdf": documents.pdf(["b"]), "c.txt": "c"}))
    client.read("room://docs/a.pdf")
    (converter,) = converters(client)
    converter.suspend()
    asked = {"name": "read_resource", "arguments": {"uri": "room://docs/b.pdf"}}
    stuck = client.send("tools/call", **asked, _meta={"progressToken": 7})
    for _ in range(2):
        assert client.notice("notifications/progress")["message"] == "Converting b.pdf"
    assert client.read("room://docs/c.txt")["text"] == "c"
    converter.kill()
    assert "converter crashed" in client.reply(stuck)["result"]["content"][0]["text"]
    make(docs, {"b.pdf": documents.pdf(["again"])})
    assert "again" in client.read("room://docs/b.pdf")["text"]


def test_a_search_that_runs_out_of_time_goes_on_where_it_was(docs):
    make(docs, {f"{n}.pdf": documents.pdf([f"needle {n}"]) for n in range(4)})
    catalog, found, pauses = Catalog([mount(str(docs))]), [], 0
    cursor = SearchCursor().pack()
    while cursor:
        events, cursor = (
            Search(catalog, "needle", False, Filter(), Call(), 0).run(SearchCursor.unpack(cursor)),
            None,
        )
        for event in events:
            if isinstance(event, Pause):
                cursor, pauses = event.cursor.pack(), pauses + 1
            elif isinstance(event, Hit):
                found.append(event.text)
    assert found == [f"needle {n}" for n in range(4)]
    assert pauses >= 3


def test_a_bridged_blob_is_converted_by_the_tools_only_and_not_kept(connect, scripted, cache):
    item = {"uri": "a://1", "mimeType": "application/pdf", "blob": base64.b64encode(SPEC).decode()}
    server = scripted(resources=[{"uri": "a://1", "name": "1"}], contents={"a://1": [item]})
    client = connect(*READROOM, "bridge", "--", *server)
    assert client.read("a://1") == item
    assert "発注点" in client.joined("read_resource", uri="a://1")
    assert "(page 2)" in client.joined("search_resources", query="発注点")
    assert cached(cache) == []


@pytest.mark.parametrize("ending", PACKERS)
def test_a_compressed_log_reads_tails_and_searches_as_its_text(serve, docs, ending):
    pack, data = PACKERS[ending], LOG.encode("cp932")
    files = {
        f"app.log.{ending}": pack(data[:999]) + pack(data[999:]),
        f"tiny.{ending}": pack(b"a needle"),
        f"cut.log.{ending}": pack(data)[:-40],
        f"noise.{ending}": pack(random.Random(1).randbytes(5000)),
    }
    client, uri = serve(make(docs, files), name="claude-code"), f"room://docs/app.log.{ending}"
    assert client.resources()[1]["mimeType"] == "text/plain"
    assert client.read(uri)["text"] == client.joined("read_resource", uri=uri) == LOG
    assert client.joined("read_resource", uri=uri, line=-1) == "30000 接続が完了しました\n"
    assert f"{uri}:29999: " in client.joined("search_resources", query="29999 接続")
    assert f"tiny.{ending}:1: a needle" in client.joined("search_resources", query="NEEDLE")
    assert "not complete" in client.tool("read_resource", uri=f"room://docs/cut.log.{ending}").text
    assert (
        base64.b64decode(client.read(f"room://docs/noise.{ending}")["blob"])
        == files[f"noise.{ending}"]
    )


def test_a_log_that_expands_past_the_limit_is_refused_and_leaves_nothing(docs, cache, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", limits.MIB)
    catalog = Catalog([mount(str(make(docs, {"a.gz": gzip.compress(b"line\n" * 999_999)})))])
    with pytest.raises(Unreadable, match=r"expands to over 1\.0 MB"):
        catalog.open("room://docs/a.gz", Call())
    assert cached(cache) == []
