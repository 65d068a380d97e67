"""Lists come in pages that skip nothing, and the list tool fits the client that asked."""

import json
import random
from urllib.parse import unquote

import pytest
from harness import Refused, make

from readroom.core.filter import parse_filter

MANY = sorted(
    f"{folder}/{n:03}.txt" for folder in ("a", "a-b", "a/in", "b", "日") for n in range(500)
)


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    return make(tmp_path_factory.mktemp("big") / "docs", dict.fromkeys(MANY, ""))


def names(page):
    return [row["name"] for row in page["resources"]]


def paths(text):
    uris = (row.split(" ")[0] for row in text.splitlines() if "(template)" not in row)
    return [unquote(uri).removeprefix("room://docs/") for uri in uris if uri.startswith("room:")]


def test_the_first_page_holds_the_index_and_a_thousand_entries(serve, big, era):
    client = serve(big, version=era)
    first = client.request("resources/list")
    assert names(first) == ["index", *MANY[:1000]]
    assert [row["name"] for row in client.resources()[1:]] == MANY


def test_an_entry_gives_its_size_type_and_time(serve, docs):
    _, row = serve(make(docs, {"a.md": "日本"})).resources()
    assert (row["size"], row["mimeType"]) == (6, "text/markdown")
    assert row["annotations"]["lastModified"].endswith("Z")


def test_a_full_last_page_has_no_cursor(serve, big):
    assert "nextCursor" not in serve(big / "a").request("resources/list")


def test_pages_run_on_from_one_mount_to_the_next(serve, big):
    rows = serve(big / "a", big / "b/000.txt", big / "a-b", big / "b", big / "日").resources()
    assert len({row["uri"] for row in rows}) == len(rows) == 2502


def test_a_change_between_pages_skips_and_repeats_nothing_else(serve, docs):
    files = [f"{n:04}" for n in range(995)] + [f"m/{n}" for n in range(10)] + ["m0", "z"]
    client = serve(make(docs, dict.fromkeys(files, "")))
    cursor = client.request("resources/list")["nextCursor"]
    for name in ("0000", "m/4", "m/6"):
        (docs / name).unlink()
    make(docs, {"0001a": "", "m/0a": "", "m/4a": ""})
    rest = ["m/4a", "m/5", "m/7", "m/8", "m/9", "m0", "z"]
    assert names(client.request("resources/list", cursor=cursor)) == rest
    (docs / "m").rename(docs / "0m")
    assert names(client.request("resources/list", cursor=cursor)) == ["m0", "z"]


def test_cursors_outlive_the_server_that_gave_them(serve, big):
    old, new = serve(big), serve(big)
    cursor = old.request("resources/list")["nextCursor"]
    tool, arguments = old.tool("list_resources", filter="*").more
    expected = old.tool(tool, **arguments).content
    old.close()
    assert names(new.request("resources/list", cursor=cursor)) == MANY[1000:2000]
    assert new.tool(tool, **arguments).content == expected


def test_a_bad_cursor_fails_that_request_alone(serve, big):
    client = serve(big)
    good = client.request("resources/list")["nextCursor"]
    for cursor in ("nonsense", good[:-1], good.replace(".txt", ".md")):
        with pytest.raises(Refused, match="cursor") as refused:
            client.request("resources/list", cursor=cursor)
        assert refused.value.code == -32602
    assert client.tool("list_resources", cursor=good).is_error


def test_a_small_tree_is_shown_whole_after_its_template(serve, docs):
    result = serve(make(docs, {"a.txt": "abc", "sub/b.txt": ""})).tool("list_resources")
    assert result.content.startswith("room://docs/{+path} (template)")
    assert "room://docs/a.txt (3 " in result.content
    assert (paths(result.content), result.more) == (["a.txt", "sub/b.txt"], None)


def test_a_big_tree_is_shown_as_folders_that_lead_to_every_file(serve, big):
    client = serve(big)
    pending, found = paths(client.tool("list_resources").content), []
    assert pending == ["a-b/", "a/", "b/", "日/"]
    while pending:
        for path in paths(client.joined("list_resources", filter="room://docs/" + pending.pop())):
            (pending if path.endswith("/") else found).append(path)
    assert sorted(found) == MANY
    assert paths(client.joined("list_resources", filter="*")) == MANY
    assert paths(client.joined("list_resources", filter="room://docs/b")) == MANY[1500:2000]


def test_a_filter_is_a_prefix_a_glob_or_a_substring(serve, docs):
    files = ["[id]/page.ts", "a b.md", "api/Auth.md", "api/v1/b.md", "api/v1/c.ts", "apis.txt"]
    client = serve(make(docs, dict.fromkeys(files, "")))
    expected = {
        "room://docs/api/": files[2:5],
        "room://docs/api": files[2:5],
        "room://docs/ap": files[2:],
        "room://docs": files,
        "room://*": files,
        "room://other/": [],
        "*.md": files[1:4],
        "api/*.md": ["api/Auth.md"],
        "api/**/*.ts": ["api/v1/c.ts"],
        "room://docs/**/*.md": files[1:4],
        "room://docs/api/*.md": ["api/Auth.md"],
        "room://docs/%5Bid%5D/*.ts": ["[id]/page.ts"],
        "room://docs/[id]/*.ts": ["[id]/page.ts"],
        "AUTH": ["api/Auth.md"],
        "./api/v1": files[3:5],
        "[id]/": ["[id]/page.ts"],
        "a%20b": ["a b.md"],
        "a%20*.md": ["a b.md"],
        "[": ["[id]/page.ts"],
    }
    assert {f: paths(client.joined("list_resources", filter=f)) for f in expected} == expected
    assert "Leave it out" in client.tool("list_resources", filter="nothing").header


def test_every_page_fits_an_unknown_client_whatever_the_names(serve, docs):
    folder = "/".join(["長" * 40] * 2)
    files = [f"{folder}/{n:03}{'名#' * (n % 30)}" for n in range(200)]
    client = serve(make(docs, dict.fromkeys(files, "")))
    for filter in ("*", f"room://docs/{folder}/"):
        pages = client.pages("list_resources", filter=filter)
        assert sum(len(paths(page.content)) for page in pages) == 200
        for page in pages:
            sent = json.dumps(page.text, ensure_ascii=False)
            assert len(sent) <= 7000
            assert len(sent.encode()) <= 20_000


def test_shortcuts_for_a_filter_never_change_what_it_finds(serve, docs):
    rng = random.Random(9)
    parts = ["Api", "docs", "ガイド", "a b", "x.md", "v1.2"]
    paths = {
        "/".join(rng.choices(parts, k=rng.randint(1, 4))) + rng.choice([".md", ".bin"])
        for _ in range(60)
    }
    paths = {path for path in paths if not any(other.startswith(path + "/") for other in paths)}
    client = serve(make(docs, dict.fromkeys(paths, "")))
    for round_number in range(3):
        rows = client.resources()[1:]
        for text in [
            "api",
            "docs/ap",
            "s/x.",
            "*.BIN",
            "ガイド/*.md",
            "a b",
            "docs/**/v1.*",
            "new",
        ]:
            matches = parse_filter(text).pattern
            wanted = [row for row in rows if matches(row["name"], row["uri"])]
            listed = client.joined("list_resources", filter=text)
            assert listed.count(" B)") == len(wanted), text
        make(
            docs,
            {f"{rng.choice(sorted(paths)).rpartition('/')[0] or 'top'}/new{round_number}.md": ""},
        )
