"""Under a cap on memory, input past a limit is refused and the server goes on."""

import sys

import psutil
import pytest
from harness import NEW, Refused, make

from readroom.core import limits
from readroom.core.files import stamp
from readroom.core.lru import LruCache
from readroom.sources.folder import listing_cache
from readroom.sources.folder.directory import Directory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
MIB = limits.MIB


def capped(client, spare):
    server = psutil.Process(client.process.pid)
    hard = server.rlimit(psutil.RLIMIT_DATA)[1]
    server.rlimit(psutil.RLIMIT_DATA, (server.memory_info().data + spare, hard))
    return client


@pytest.mark.parametrize(
    ("piece", "count", "said"),
    [(b"x", 200 * MIB, "is over"), (b"[", 15 * MIB, "nests"), (b"{},", 5 * MIB, "memory")],
)
def test_a_message_that_is_too_much_fails_alone(serve, docs, piece, count, said):
    client = capped(serve(docs), 120 * MIB)
    client.write(b"[" + piece * count + b"{}]\n")
    assert said in client.reply(None)["error"]["message"]
    assert client.request("ping") == {}


@pytest.mark.parametrize("name", ["line", "lines"])
@pytest.mark.parametrize("number", [10**30, -(10**30)])
def test_a_huge_line_number_gets_an_answer(serve, docs, name, number):
    client = capped(serve(make(docs, {"a.txt": "only\n"})), 60 * MIB)
    result = client.tool("read_resource", uri="room://docs/a.txt", **{name: number})
    assert f"`{name}`" in result.text if result.is_error else result.content == "only\n"


@pytest.mark.parametrize("view", ["", "?lines=1", "?line=-1"])
def test_one_line_larger_than_memory_gives_an_overview(serve, docs, view):
    client = capped(serve(make(docs, {"a.txt": b"x" * 100 * MIB})), 80 * MIB)
    assert client.read("room://docs/a.txt" + view)["text"].startswith("This is an overview")


def test_many_large_reads_at_once_are_queued(serve, docs):
    client = serve(make(docs, {"a.txt": b"x" * 2 * MIB}))
    for request_id in [client.send("resources/read", uri="room://docs/a.txt") for _ in range(64)]:
        assert len(client.reply(request_id)["result"]["contents"][0]["text"]) == 2 * MIB
    with open(f"/proc/{client.process.pid}/status", encoding="ascii") as status:
        (peak,) = (int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak * limits.KIB < 120 * MIB


def test_requests_are_answered_when_no_thread_can_start(serve, docs):
    client = serve(make(docs, {f"{n}.txt": "text\n" * 2000 for n in range(300)}))
    search = {"name": "search_resources", "arguments": {"query": "t.x.y", "regex": True}}
    client.request("tools/call", **search)
    capped(client, 6 * MIB)  # Less than a thread's stack.
    for request_id in [client.send("tools/call", **search) for _ in range(20)]:
        assert client.reply(request_id)["result"]["content"][0]["text"].startswith("No match")
    assert "Traceback" not in client.stderr


def test_a_folder_larger_than_the_cache_of_names_is_scanned_once(docs, monkeypatch):
    monkeypatch.setattr(listing_cache, "_MOST_NAMES", 100)
    monkeypatch.setattr(listing_cache, "_listings", LruCache(100))
    monkeypatch.setattr(listing_cache, "settled_stamp", stamp)
    make(docs, {f"flat/{n}.txt": "" for n in range(150)})
    first = listing_cache.of(Directory(str(docs / "flat")), resuming=True, keep=True)
    listing_cache.of(Directory(str(docs)), resuming=True, keep=True)
    assert listing_cache.of(Directory(str(docs / "flat")), resuming=True, keep=True) is first


def test_subscriptions_are_counted_over_all_listen_requests(serve, docs):
    client = capped(serve(docs, version=NEW), 100 * MIB)
    first = client.subscribe(*(f"room://docs/{n}" for n in range(limits.SUBSCRIPTIONS - 1)))
    two = ["room://docs/a", "room://docs/b"]
    with pytest.raises(Refused, match="20,000 subscriptions"):
        client.request("subscriptions/listen", notifications={"resourceSubscriptions": two})
    client.subscribe(two[0])
    client.notify("notifications/cancelled", requestId=first)
    client.subscribe(*two)


def test_each_of_many_subscribed_files_is_still_watched(serve, docs, era):
    client = serve(make(docs, {f"{n}.txt": "a" for n in range(300)}), version=era)
    client.subscribe(*(f"room://docs/{n}.txt" for n in range(300)))
    for name in ("7.txt", "250.txt"):
        for change in (lambda path: path.write_bytes(b"longer"), lambda path: path.unlink()):
            change(docs / name)
            while client.notice("notifications/resources/updated")["uri"] != f"room://docs/{name}":
                pass
