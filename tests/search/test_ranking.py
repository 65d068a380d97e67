"""Ranking, through a real tantivy index and without one."""

import json
import random

import pytest
import tantivy

from readroom.search.matchers import Literal
from readroom.search.ranking import engine, passages
from readroom.search.ranking.passages import Candidate

FILLER = "".join(f"## Topic {n}\n\nSome other matter is described here.\n\n" for n in range(3000))


def searcher_of(files):
    index = tantivy.Index(engine.schema())
    engine.prepare(index)
    with index.writer(num_threads=1) as writer:
        for name, text in files.items():
            for document in engine.documents(name, name, text):
                writer.add_document(document)
    index.reload()
    return index.searcher()


@pytest.fixture(params=["indexed", "in memory"])
def ask(request):
    def ask(query, files):
        searchers = [searcher_of(files)] if request.param == "indexed" else []
        names = [key for key, _ in engine.propose(*searchers, query)] if searchers else files
        return passages.best(query, [Candidate(n, n, files[n]) for n in names], searchers)

    return ask


@pytest.mark.parametrize("before", ["", FILLER], ids=["short", "long"])
@pytest.mark.parametrize(
    ("query", "written"),
    [
        ("When do policies expire?", "A policy expires."),
        ("order_id", "Send orderId."),
        ("orderId", "Send ORDER_ID."),
        ("orderid", "Send `order_id`."),
        ("server", "Start HTTPServer."),
        ("cafe", "Le café."),
        ("メモリリーク", "メモリーリークを直す。"),
        ("メモリリーク", "ﾒﾓﾘｰﾘｰｸを直す。"),
        ("DOM更新", "`DOM` 更新の順序。"),
        ("鍵", "秘密鍵を作る。"),
        ("如何删除文件", "用户可以删除文件。"),
        ("파일을 삭제", "파일 삭제하기"),
        ("ключ", "Это Ключ."),
        ("to be", "Be quick."),
    ],
)
def test_spelling_does_not_hide_a_passage(ask, query, written, before):
    found = ask(query, {"a.md": f"{before}# Last\n\n{written}\n", "b.md": "Nothing 別."})
    assert (found[0].uri, found[0].text, found[0].headings) == ("a.md", written, ("Last",))


def test_link_targets_and_anchors_are_neither_scored_nor_shown(ask):
    files = {"a.md": '# Setup<a name="quota"></a>\n\nSee [the guide](https://x.test/quota)\\.\n'}
    assert ask("quota", files) == []
    (found,) = ask("guide", files)
    assert (found.headings, found.text) == (("Setup",), "See [the guide].")


def test_the_product_in_the_path_decides_between_alike_pages(ask):
    files = {
        f"{name}/limits.md": "A new job queue holds 10 tasks.\n" for name in ("ash", "elm", "oak")
    }
    files["other.md"] = "Elm, ash and oak are trees.\n\n" + FILLER[:900]
    first, second, *_ = ask("How many tasks does a new Elm job queue hold?", files)
    assert (first.uri, first.copies) == ("elm/limits.md", [])
    assert {second.uri, *second.copies} == {"ash/limits.md", "oak/limits.md"}


def test_a_huge_page_that_has_every_word_loses_to_the_page_on_the_subject(ask):
    history = FILLER.replace("other matter", "key, a log, and how to rotate a signing tool")
    files = {"history.md": history, "a.md": "# Keys\n\nRotate a signing key yearly.\n"}
    assert ask("How do I rotate a signing key?", files)[0].uri == "a.md"


def test_versions_of_a_page_fold_unless_the_answer_differs(ask):
    page = (
        "# Tokens\n\nThis page is for version {} of the service, which signs each request that a "
        "client sends over any network. A token expires after {} minutes.\n"
    )
    files = {f"v{n}/a.md": page.format(n, 60 if n == 5 else 15) for n in range(1, 6)}
    found = ask("When does a token expire?", files)
    assert sorted((len(one.copies), "60" in one.text) for one in found) == [(0, True), (3, False)]


def test_a_passage_has_its_lines_page_and_headings():
    text = "<!-- page 1 -->\n# A\n\nOne.\n\n<!-- page 2 -->\nTwo.\n\n## B\n\nA walrus.\n"
    candidate = Candidate("u", "a.pdf", text, [(1, "page 1"), (6, "page 2")])
    (found,) = passages.best("walrus", [candidate])
    assert found[1:5] == (9, 11, ("page 2", "A", "B"), "A walrus.")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("rows", [3, 400])
@pytest.mark.parametrize(
    ("name", "header", "rule", "row"),
    [("a.md", "| Name | Size |", ["|---|---|"], "| {} | 7 |"), ("a.csv", "Name,Size", [], "{},7")],
)
def test_a_row_comes_with_its_header(ask, name, header, rule, row, rows, newline):
    lines = [header, *rule, *(row.format(f"item{n}") for n in range(rows)), row.format("walrus")]
    shown = ask("walrus", {name: newline.join(lines)})[0].text.splitlines()
    assert (shown[0], shown[-1], shown.count(header)) == (header, lines[-1], 1)


def test_code_stays_whole(ask):
    code = "```\n" + "x = a[0](b)  # Once. Twice \\.\n\n" * 15 + "walrus()\n```"
    text = "Some words go here. " * 35 + f"\n\n{code}\n\n" + "More words go here. " * 60
    assert code in ask("walrus", {"a.md": text})[0].text


def test_a_very_long_line_is_shown_in_part(ask):
    text = json.dumps([{"id": n, "kind": "walrus" if n == 9000 else "seal"} for n in range(20_000)])
    (found,) = ask("walrus", {"a.json": text})
    assert '9000, "kind": "walrus"' in found.text
    assert (found.first, found.last) == (1, 1) and len(found.text) < 1000


PIECES = [
    *("alpha", "Beta", "orderId", "order_id", "the", "running", "x" * 70, "n", "42", "ss"),
    *(" ", " ", " ", " ", "\n", ".", "-", "_", "=", "|", '"', "/", "\\", "*", "```", "# ", "\0"),
    *("[a](http://host/path)", '<a name="anchor"></a>', "\x1b[31m", "\\u001b[0m", "\\n", "\\t"),
    *(
        "\\u0041",
        "\\\\u00e9",
        "\\uff21",
        "\\|",
        "ß",
        "ﬁ",
        "Ａｂｃ",
        "™",
        "\u212a",
        "İ",
        "é",
        "\u0301",
    ),
    *("\u0338", "日本", "ｶﾞ", "ー", "\u3000", "\u2212", "㈱"),
]


def random_files(rng, count):
    return {f"{n}.md": "".join(rng.choices(PIECES, k=30)) for n in range(count)}


def test_may_hold_names_every_file_that_exact_search_matches():
    rng = random.Random(1)
    files = random_files(rng, 60)
    searcher, narrowed = searcher_of(files), 0
    for _ in range(600):
        form = rng.choice(list(Literal("\\").views(rng.choice(list(files.values())).encode())))
        line = rng.choice(form.data.decode().split("\n"))
        start = rng.randrange(len(line) + 1)
        query = rng.choice([str, str.upper, str.casefold])(line[start : start + rng.randint(1, 90)])
        if (keys := engine.may_hold(searcher, query)) is not None:
            find = Literal(query).find
            matched = {k for k, text in files.items() if find(text.encode(), 0, 4 * len(text))}
            assert matched <= keys, query
            narrowed += bool(matched) and len(keys) < 20
    assert narrowed > 100


def test_any_text_and_query_give_passages_within_the_text():
    rng = random.Random(2)
    files = random_files(rng, 12) | {"empty.md": "", "blank.md": "\n\n", "odd.md": "alpha \ud800"}
    searcher, found = searcher_of(files), []
    candidates = [Candidate(name, name, text) for name, text in files.items()]
    for query in ["", "?", "\ud800", *("".join(rng.choices(PIECES, k=4)) for _ in range(60))]:
        assert {key for key, _ in engine.propose(searcher, query)} <= files.keys()
        found += passages.best(query, candidates, [searcher])
    assert len(found) > 50
    assert all(1 <= one.first <= one.last <= files[one.uri].count("\n") + 1 for one in found)
