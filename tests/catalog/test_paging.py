import json
import random

import pytest
from harness import make

from readroom.catalog import paging, ranges
from readroom.core import profiles
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.selectors import Selector
from readroom.core.source import MemoryBody
from readroom.formats import text as text_module
from readroom.formats.text import Text

LOG = "room://docs/app.log"
# U+0A41 and U+4E00 side by side hold the bytes of a UTF-16 line break.
PIECES = ["a", "word ", '"', "\\", "\n", "\n", "\r\n", "\t", "東京", "の天気", "x" * 90]
UNICODE = [*PIECES, "𠮷", "🐡", "\x1b", "\u2028", "\u0a41\u4e00\u0a41"]
FORMS = [("utf-8", ""), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
FORMS += [("cp932", ""), ("euc_jp", ""), ("iso2022_jp", "")]


def numbered(first, last):
    return "".join(f"line {n:06} of the log\n" for n in range(first, last + 1))


@pytest.mark.parametrize(("codec", "mark"), FORMS)
def test_pages_windows_and_tails_always_match_the_original(codec, mark, monkeypatch):
    monkeypatch.setattr(text_module, "CHUNK", 4096)
    rng = random.Random(codec)
    for _ in range(60):
        pieces = UNICODE if codec.startswith("utf") else PIECES
        original = "東京の天気は晴れ、売上を確認してください。"
        original += "".join(rng.choices(pieces, k=rng.choice([0, 3, 80, 900])))
        body = MemoryBody((mark + original).encode(codec))
        budget = Budget(rng.randint(100, 600), rng.randint(100, 900), rng.randint(16, 40))

        joined, at = "", Text(body, Call()).start
        while True:
            page = paging.cut(Text(body, Call()), at, budget)
            assert budget.load(page.content) <= 1
            assert at.line == joined.count("\n") + 1
            joined += page.content
            if page.at_end:
                break
            at = paging.resume(paging.cursor_after(page, body), body)
        assert joined == original

        *ended, last = original.split("\n")
        lines = [line + "\n" for line in ended] + [last] * bool(last)
        text, everything = Text(body, Call()), Budget(10**6, 10**6, 10**6)
        first, count = rng.randint(1, len(lines)), rng.randint(1, len(lines) + 2)
        window = paging.cut(
            text, ranges.resolve(text, Selector(first, count)).start, everything, count
        )
        assert window.content == "".join(lines[first - 1 : first - 1 + count])
        tail = ranges.resolve(text, Selector(-count))
        start, found = tail.start, tail.tail
        assert paging.cut(text, start, everything).content == "".join(lines[-count:])
        assert found == len(lines[-count:])


@pytest.mark.parametrize("known", [c for c in profiles.known() if c.fact("result_limit").value])
def test_no_result_passes_a_clients_measured_limit(serve, docs, known):
    files = {
        "q.json": '{"a":"\\"b\\""}\n' * 9000,
        "ja.txt": "吾輩は猫" * 30_000,
        "n.txt": "\n" * 9000,
    }
    for name in (known.names[0].replace("*", "-x"), "never heard of"):
        client = serve(make(docs, files), name=name)
        limit = {"characters": 10**9, "bytes": 10**9, "lines": 10**9}
        limit |= known.fact("result_limit").value
        results = client.pages("search_resources", query="猫")
        for file, content in files.items():
            read = client.pages("read_resource", uri=f"room://docs/{file}")
            assert "".join(page.content for page in read) == content
            results += read
        for result in results:
            escaped = json.dumps(result.raw["content"], ensure_ascii=False)
            assert len(escaped) <= limit["characters"]
            assert len(escaped.encode()) <= limit["bytes"]
            assert result.text.count("\n") < limit["lines"]


def test_a_range_or_tail_larger_than_a_page_continues_to_its_own_end(serve, docs):
    client = serve(make(docs, {"app.log": numbered(1, 50_000)}))
    window = client.pages("read_resource", uri=LOG, line=30_000, lines=1000)
    assert "".join(page.content for page in window) == numbered(30_000, 30_999)
    assert "lines 30000-" in window[0].header
    assert '"line": 31000' in window[-1].header
    assert client.joined("read_resource", uri=LOG, line=-1000) == numbered(49_001, 50_000)
    assert "last 5 lines\n" in client.tool("read_resource", uri=LOG, line=-5).header
    assert "has 50,000 lines" in client.tool("read_resource", uri=LOG, line=50_001).text


def test_a_cursor_outlives_appends_and_restarts(serve, docs):
    first = serve(make(docs, {"app.log": numbered(1, 1000)})).tool("read_resource", uri=LOG)
    with open(docs / "app.log", "ab") as log:
        log.write(numbered(1001, 1200).encode())
    tool, arguments = first.more
    assert len(arguments["cursor"]) < 40
    assert first.content + serve(docs).joined(tool, **arguments) == numbered(1, 1200)


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ("", "truncated"),
        (numbered(1, 900), "truncated"),
        (numbered(5001, 7000), "rotated"),
        (numbered(1, 1000).replace("line 000100", "LINE 000100"), "rewritten"),
    ],
    ids=["emptied", "shortened", "rotated", "edited"],
)
def test_a_change_between_pages_is_reported(serve, docs, after, said):
    client = serve(make(docs, {"app.log": numbered(1, 1000)}))
    tool, arguments = client.tool("read_resource", uri=LOG).more
    make(docs, {"app.log": after})
    result = client.tool(tool, **arguments)
    assert result.is_error
    assert said in result.text


def test_line_numbers_follow_an_edit_that_keeps_the_size(serve, docs):
    client = serve(make(docs, {"app.log": numbered(1, 200_000)}))
    for _ in range(30):
        assert client.read(LOG + "?line=150000&lines=1")["text"] == numbered(150_000, 150_000)
    make(docs, {"app.log": numbered(1, 200_000).replace("\n", " ", 1)})
    assert client.read(LOG + "?line=150000&lines=1")["text"] == numbered(150_001, 150_001)


def test_arguments_as_models_send_them_are_accepted_and_wrong_ones_named(serve, docs):
    client = serve(make(docs, {"app.log": numbered(1, 9)}))
    loose = {"uri": LOG, "line": "2", "lines": 1.0, "cursor": "", "unused": None}
    assert client.tool("read_resource", **loose).content == numbered(2, 2)
    assert ":7: " in client.joined("search_resources", query=7, regex="false", filter=None)
    for arguments, named in [
        ({}, "`uri`"),
        ({"uri": [LOG]}, "`uri`"),
        ({"uri": LOG, "line": "two"}, "`line`"),
        ({"uri": LOG, "line": 0}, "`line`"),
        ({"uri": LOG, "lines": -1}, "`lines`"),
        ({"uri": LOG, "offset": 3}, "`offset`"),
        ({"uri": LOG, "cursor": "r1.1.0.1.1.0000"}, "cursor"),
    ]:
        result = client.tool("read_resource", **arguments)
        assert result.is_error
        assert named in result.text


def test_tool_definitions_stay_small_and_name_what_is_served(serve, docs):
    mounts = [f"仕様書{n}={docs}" for n in range(60)]
    listed = serve(*mounts, "--tool-prefix", "x" * 23).request("tools/list")["tools"]
    assert len(json.dumps(listed)) <= 4000
    for tool, name in zip(
        listed,
        ["list_resources", "read_resource", "search_resources", "query_resources"],
        strict=True,
    ):
        assert tool["name"] == "x" * 23 + "_" + name
        assert "room://仕様書0/" in tool["description"] or name == "query_resources"
        assert tool["annotations"] == {"readOnlyHint": True}
