import os
import random
import re
import select
import signal
import unicodedata
from types import SimpleNamespace

import psutil
import pytest
from harness import PATIENCE, make

from readroom.catalog.catalog import Catalog
from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.filter import Filter
from readroom.core.uris import fold
from readroom.search import (
    Hit,
    Pause,
    matchers,
    parallel,
    regex_literals,
    scan,
)
from readroom.search import lines as search_lines
from readroom.search.cursor import SearchCursor
from readroom.search.scan import Search
from readroom.sources.folder.source import mount


def test_names_come_first_then_lines_without_regard_to_case(serve, docs):
    make(docs, {"a.md": "one\nthe ÉCOLE (x)\n", "école/b.md": "", "c.bin": "\0\1\2école"})
    assert serve(docs).joined("search_resources", query="École") == (
        "Names:\nroom://docs/école/b.md\nLines:\nroom://docs/a.md:2: the ÉCOLE (x)\n"
    )


def test_decomposed_text_is_found_by_a_composed_query(serve, docs):
    make(docs, {"a.md": unicodedata.normalize("NFD", "操作ガイド")})
    assert "a.md:1:" in serve(docs).joined("search_resources", query="ガイド")


@pytest.mark.parametrize("query", ["9時\u301c17", "9時\uff5e17"])
def test_either_wave_dash_finds_both(serve, docs, query):
    text = "受付の時間は、平日の9時\u301c17時となっております。"
    client = serve(make(docs, {codec: text.encode(codec) for codec in ("shift_jis", "euc_jp")}))
    assert client.tool("search_resources", query=query).header.startswith("2 matching lines")


def test_a_binary_file_is_named_and_appended_utf16_is_not(serve, docs):
    files = {"a.log": b"start\r\n" * 50 + "needle\r\n".encode("utf-16-le"), "b.bin": b"\0" * 9}
    header = serve(make(docs, files)).tool("search_resources", query="needle").header
    assert re.findall(r"room://docs/([\w.]+)", header) == ["b.bin"]


def test_a_full_page_stops_and_its_cursor_loses_nothing(serve, docs):
    files = {f"hit{n:03}.txt": "a hit\nnone\n" * 5 for n in range(400)} | {"z": "hit\n" * 3000}
    results = serve(make(docs, files)).pages("search_resources", query="hit")
    found = [line for page in results[1:] for line in page.content.splitlines() if "://" in line]
    assert len(results) > 5
    assert len(found) == len(set(found)) == 400 + 2000 + 3000


def test_a_log_rotated_between_pages_is_said_to_be(serve, docs):
    client = serve(make(docs, {"a.log": "old hit\n" * 3000}))
    tool, arguments = client.tool("search_resources", query="hit").more
    make(docs, {"a.log": "new hit\n"})
    result = client.tool(tool, **arguments)
    assert "rotated" in result.header
    assert result.content == "Lines:\nroom://docs/a.log:1: new hit\n"


def test_a_bad_or_explosive_regex_fails_alone(serve, docs):
    client = serve(make(docs, {"a": "a" * 5000 + "!"}))
    bad = client.tool("search_resources", query="(?<=a)(", regex=True)
    assert bad.is_error
    assert "not a valid regex" in bad.text
    assert client.tool("search_resources", query="(a+)+b$", regex=True).content == ""


def test_one_line_of_50_mb_is_paged_and_searched_in_little_memory(serve, docs):
    line = "x" * 25_000_000 + " 鯖缶 first " + "y" * 25_000_000 + " 鯖缶 second"
    client = serve(make(docs, {"one.json": line}))
    first, second = client.joined("search_resources", query="鯖缶").splitlines()[1:]
    assert re.fullmatch(r"room://docs/one\.json:1: …x+ 鯖缶 first y+…", first)
    assert second.endswith("y 鯖缶 second")
    page = client.tool("read_resource", uri="room://docs/one.json")
    assert line.startswith(page.content + client.tool(page.more[0], **page.more[1]).content)
    assert psutil.Process(client.process.pid).memory_info().rss < 50_000_000


@pytest.mark.skipif(os.name == "nt" or os.geteuid() == 0, reason="needs file permissions to hold")
def test_an_unreadable_file_is_named_and_the_rest_searched(serve, docs):
    make(docs, {"locked.txt": "hit", "open.txt": "hit"})
    (docs / "locked.txt").chmod(0)
    result = serve(docs).tool("search_resources", query="hit")
    assert "locked.txt: Permission denied" in result.header
    assert "open.txt:1" in result.content


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "cp932", "iso2022_jp"])
@pytest.mark.parametrize(
    ("query", "regex"),
    [("Key", False), ("天気", False), ("^key", True), ("key$", True), ("^$", True)],
)
def test_stopping_anywhere_finds_the_lines_that_python_finds(
    docs, monkeypatch, codec, query, regex
):
    monkeypatch.setattr(search_lines, "CHUNK", 256)
    rng = random.Random(codec + query)
    pieces = [
        "key",
        "KEY",
        " ",
        "\n",
        "\n",
        "\r\n",
        "東京の天気",
        "z" * 60,
        "売上を確認します。" * 40,
    ]
    for _ in range(12):
        text = "東京は晴れ、売上を確認してください。" + "".join(
            rng.choices(pieces, k=rng.choice([4, 150]))
        )
        catalog = Catalog([mount(str(make(docs, {"f": text.encode(codec)})))])
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        expected = {n for n, line in enumerate(lines, 1) if re.search(query, line, re.I)}

        # With no time at all, every step is a new search from the last one's cursor.
        found, cursor = [], SearchCursor().pack()
        while event := next(
            Search(catalog, query, regex, Filter(), Call(), 0).run(SearchCursor.unpack(cursor)),
            None,
        ):
            cursor = (event.cursor if isinstance(event, Pause) else event.after).pack()
            if isinstance(event, Hit):
                found.append(event.line)
                assert re.fullmatch(query, event.text[slice(*event.span)], re.I)
        assert set(found) == expected
        assert all(found.count(n) == 1 for n in expected if len(lines[n - 1]) < 120)


@pytest.mark.parametrize(
    ("regex", "texts"),
    [
        (r"^\d+ (?:ERROR|fatal): x", ["ERROR", "fatal"]),
        (r"colou?r|在庫.*0", ["colo", "在庫"]),
        (r"a\.json(l|xyzxyzxyz)*", ["a.json"]),
        (r"error|\d+", []),
    ],
)
def test_a_regex_is_first_looked_for_by_its_plain_parts(regex, texts):
    assert regex_literals.required(regex) == texts


def test_the_plain_parts_of_a_regex_lose_no_match():
    rng, judged = random.Random(8), 0
    parts = [*"ab()|?*+.[]{}^$-,0", "ab", "ba", "鯖", "(?:", "(?i)", "(?P<n>", "{0}", "{1,2}", "{,"]
    parts += [r"\x61", r"\141", r"\pL", r"\d", r"\|", r"\]", "[[:alpha:]]", "[]a]", r"\Q", r"\E"]
    for _ in range(12_000):
        query = "".join(rng.choices(parts, k=rng.randint(1, 8)))
        try:
            regex = matchers.Regex(query) if regex_literals.required(query) else None
        except BadRequest:
            continue
        for _ in range(30 if regex else 0):
            line = "".join(
                rng.choices([*"aAbb0|]{},-鯖", "ab", "ba"], k=rng.randint(0, 5))
            ).encode()
            if regex.find(line, 0, len(line)):
                judged += 1
                assert not regex.cannot_match_block(line, None) and not regex.cannot_match_file(
                    line
                ), (query, line)
    assert judged > 1000


def test_the_shortcuts_for_ascii_lose_no_letter_that_folds_to_it():
    letters = (chr(code) for code in range(0x80, 0x20000) if not 0xD800 <= code < 0xE000)
    for letter in (one for one in letters if one.casefold().isascii()):
        query = matchers.Literal(f"a{letter.casefold()}z")
        assert not query.cannot_match_file(f"A{letter}Z".encode())
        assert not query.cannot_match_block(f"A{letter}Z".encode(), None)


@pytest.mark.parametrize(
    "codec",
    ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc_jp", "iso2022_jp", "gbk", "big5", "cp1252"],
)
def test_a_search_finds_just_what_a_read_shows(serve, docs, codec):
    rng = random.Random(codec)
    terms = "ユーザー ｴﾗｰ 在庫 十分 人々 ガイド Straße STRASSE session Key ① ＡＢＣ 東京"
    terms = terms.split()
    opening = "今日の売上を確認してください。这是一个测试文件。Größe für Käse\n"
    texts = (opening + " ".join(rng.choices(terms, k=4)) for _ in range(25))
    files = {"z" * n: text.encode(codec, "ignore") for n, text in enumerate(texts, 1)}
    client = serve(make(docs, files))
    shown = {name: client.joined("read_resource", uri=f"room://docs/{name}") for name in files}
    for query in (*terms, *(" ".join(rng.sample(terms, 2)) for _ in range(12))):
        wanted = {name for name, text in shown.items() if fold(query) in fold(text)}
        found = client.joined("search_resources", query=query)
        assert set(re.findall(r"room://docs/(z+):\d+: ", found)) == wanted, query


@pytest.fixture
def second_process(monkeypatch):
    """Waits for the second process at each step, and records its results and its process."""
    seen = SimpleNamespace(results=[], processes=set(), signal=None)
    collect = parallel.Worker.collect

    def collect_when_ready(self):
        seen.processes.add(self.process)
        if seen.signal and len(seen.results) >= 2:
            self.process.send_signal(seen.signal)
        elif self._in_flight:
            select.select([self.process.stdout], [], [], PATIENCE)
        replies = list(collect(self))
        seen.results += [result for _, result in replies]
        return replies

    monkeypatch.setattr(parallel, "has_second_core", lambda: True)
    monkeypatch.setattr(parallel.Worker, "collect", collect_when_ready)
    return seen


@pytest.mark.skipif(os.name == "nt", reason="waits on a pipe with select")
@pytest.mark.parametrize(("codec", "word"), [("utf-8", "needle"), ("cp932", "鯖缶")])
def test_a_second_process_changes_no_result_in_a_huge_file(
    docs, monkeypatch, second_process, codec, word
):
    rng = random.Random(codec)
    lines = [f"{n} 処理を開始します " + "x" * rng.choice([9, 90, 900]) for n in range(60_000)]
    lines[40_000] = "y" * 700_000 + word + "y" * 700_000
    wanted = sorted({40_001, 60_000, *rng.sample(range(20_000, 60_000), 12)})
    for number in set(wanted) - {40_001}:
        lines[number - 1] += word
    catalog = Catalog([mount(str(make(docs, {"a.log": "\n".join(lines).encode(codec)})))])

    monkeypatch.setattr(search_lines, "_HUGE_FILE_BYTES", 0)
    monkeypatch.setattr(search_lines, "_STRETCH_BYTES", 1_000_000)
    found = Search(catalog, word, False, Filter(), Call(), 60).run(SearchCursor())
    assert [hit.line for hit in found] == wanted
    spans = [span for result in second_process.results for span in result]
    assert sum(span.end - span.start for span in spans) > 5_000_000


@pytest.mark.skipif(os.name == "nt", reason="waits on a pipe with select")
@pytest.mark.parametrize("fate", ["lives", "SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize(("query", "regex"), [("鯖缶", False), ("鯖.", True)])
def test_a_second_process_changes_no_result_whatever_becomes_of_it(
    docs, monkeypatch, second_process, fate, query, regex
):
    rng = random.Random(fate)
    names = [f"{n % 7}/{rng.choice(['a', '資料', 'x y', 'é' * 120])}{n}.txt" for n in range(700)]
    wanted = set(rng.sample(names, 60))
    line = "本日の特売品は{}です。数量に限りがあります。\n"
    files = {
        name: line.format("鯖缶" if name in wanted else "林檎").encode(codec)
        for name in names
        for codec in rng.choices(["utf-8", "cp932", "utf-16"], [8, 1, 1])
    }
    source = mount(str(make(docs, {**files, "0/.env": "鯖缶"})))
    second_process.signal = getattr(signal, fate, None)
    monkeypatch.setattr(scan, "_TASKS_BEFORE_SHARING", 0)
    monkeypatch.setattr(scan, "_FILES_A_TASK", 1)
    found = Search(Catalog([source]), query, regex, Filter(), Call(), 60).run(SearchCursor())
    assert [hit.uri for hit in found] == [source.uri_of(name) for name in sorted(wanted)]
    assert len(second_process.results) >= (4 if fate == "lives" else 2)
    assert [process.poll() is None for process in second_process.processes] == [False]
