"""Every name on disk has a URI, and every reasonable spelling of it reads the same file."""

import os
import sys
import unicodedata
from urllib.parse import quote

import pytest
from harness import Refused, make, run

NAMES = ["日本語.txt", "with space.txt", "a#b.txt", "100%.txt", "a b.txt", "a%20b.txt", "a+b.txt"]
NAMES += ["[id]/{x}.txt", "全角\u3000空白.txt", "…more.txt", "50%25/&=;.txt", "😀.txt"]
if os.name == "posix":
    NAMES += ["what?.txt", "a?line=2", "back\\slash", "line\nbreak", 'say "hi"', "end ", "*"]
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
GUIDE, GUIDE_NFD = "ガイド", unicodedata.normalize("NFD", "ガイド")
names_are_bytes = pytest.mark.skipif(sys.platform != "linux", reason="needs names kept as bytes")


def complete(client, typed):
    reference = {"type": "ref/resource", "uri": "room://docs/{+path}"}
    argument = {"name": "path", "value": typed}
    return client.request("completion/complete", ref=reference, argument=argument)["completion"]


def shown(client, **arguments):
    rows = client.joined("list_resources", **arguments).splitlines()
    return [row.split(" ")[0] for row in rows if row.startswith("room:") and "{+path}" not in row]


@pytest.mark.parametrize("env", [{}, ASCII_LOCALE], ids=["default", "ascii-locale"])
def test_each_uri_as_listed_and_as_shown_reads_its_own_file(serve, docs, env):
    client = serve(make(docs, {name: name for name in NAMES}), env=env)
    listed = client.resources()[1:]
    assert sorted(row["name"] for row in listed) == sorted(NAMES)
    for row, uri in zip(listed, shown(client), strict=True):
        assert row["uri"] == "room://docs/" + quote(row["name"])
        assert client.read(row["uri"])["text"] == row["name"]
        assert client.tool("read_resource", uri=uri).content == row["name"]
        assert uri in shown(client, filter=uri)
    assert "room://docs/日本語.txt" in shown(client)


def test_every_reasonable_spelling_reads_the_file_and_is_echoed(serve, docs):
    client = serve(make(docs, {f"{GUIDE_NFD}/café 1.md": "x", "100%.txt": "x", "a#b.txt": "x"}))
    paths = ["100%.txt", "a#b.txt", quote(GUIDE).lower() + "/caf%c3%a9%201.md"]
    for form in ("NFC", "NFD"):
        path = unicodedata.normalize(form, f"{GUIDE}/café 1.md")
        paths += [path, quote(path)]
    for root in ("room://docs/", "ROOM://docs/", "Room://Docs/", "room://%64ocs/"):
        for path in paths:
            assert client.read(root + path)["text"] == "x"
        assert len(shown(client, filter=f"{root}{GUIDE}/")) == 1


@names_are_bytes
def test_the_exact_spelling_wins_when_both_are_stored(serve, docs):
    names = [GUIDE, GUIDE_NFD, "readme", "README"]
    client = serve(make(docs, {name: name for name in names}))
    assert [client.read("room://docs/" + name)["text"] for name in names] == names


@names_are_bytes
def test_a_shift_jis_name_is_listed_readable_and_found(serve, docs):
    stored = "会議の資料/議事録の一覧表.txt".encode("shift_jis")
    client = serve(make(docs, {os.fsdecode(stored): "body"}))
    _, row = client.resources()
    assert row["name"] == "会議の資料/議事録の一覧表.txt"
    (uri,) = shown(client)
    assert client.read(row["uri"])["text"] == client.read(uri)["text"] == "body"
    assert uri in client.tool("search_resources", query="議事録").content
    assert shown(client, filter="議事録") == [uri]
    (folder,) = complete(client, "")["values"]
    (path,) = complete(client, folder)["values"]
    assert client.read("room://docs/" + path)["text"] == "body"


def test_a_name_that_no_disk_could_hold_is_not_found(serve, docs):
    client = serve(make(docs, {"a.txt": "a"}))
    for path in ("%00", "a.txt%00", "%FF", "x" * 5000, "é" * 2000, "a.txt/b", "%", "x/" * 500):
        with pytest.raises(Refused, match="not found"):
            client.read("room://docs/" + path)
        assert shown(client, filter=f"room://docs/{path}/") == []


def test_a_single_file_is_served_alone_under_its_stem(serve, docs):
    make(docs, {"My Notes.md": "mine", "other.md": "other"})
    client = serve(docs / "My Notes.md")
    uri = "room://my%20notes/My%20Notes.md"
    assert [row["uri"] for row in client.resources()[1:]] == shown(client) == [uri]
    assert client.read("room://my notes/My Notes.md")["text"] == "mine"
    assert uri in client.read("room://my%20notes/")["text"]
    with pytest.raises(Refused, match="not found"):
        client.read("room://my%20notes/other.md")


def test_a_mount_is_named_by_its_argument_or_its_folder(serve, tmp_path):
    make(tmp_path, {"Docs/a": "", "資料/a": "", "k=v/a": "", "one.txt": ""})
    client = serve("Docs/", "Specs=./Docs", "資料", "k=v", "solo=one.txt", cwd=tmp_path)
    roots = ["docs/a", "specs/a", "資料/a", "k%3Dv/a", "solo/one.txt"]
    assert shown(client) == ["room://" + root for root in roots]
    assert all(client.read(uri)["text"] == "" for uri in shown(client))


def test_the_working_directory_changes_nothing(serve, docs, tmp_path):
    make(docs, {"sub/a.txt": "a"})
    places = [(docs, tmp_path), (".", docs), ("..", docs / "sub")]
    first, *others = (serve(path, cwd=cwd).resources() for path, cwd in places)
    assert others == [first, first]


def test_a_missing_path_or_a_name_used_twice_stops_the_command(tmp_path):
    make(tmp_path, {"a/docs/x": "", "b/DOCS/x": ""})
    for arguments, said in ((["nowhere"], "nowhere"), (["a/docs", "b/DOCS"], "docs2=")):
        done = run("serve", *arguments, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (2, "")
        assert said in done.stderr


def test_reading_a_folder_lists_it(serve, docs):
    client = serve(make(docs, {"sub/a.txt": "a", "sub/deep/b.txt": "b", "subway.txt": ""}))
    for uri in ("room://docs/sub", "room://docs/sub/"):
        for text in (client.read(uri)["text"], client.tool("read_resource", uri=uri).content):
            assert "room://docs/sub/a.txt" in text
            assert "room://docs/sub/deep/" in text
            assert "subway" not in text
    assert "room://docs/sub/" in client.read("room://docs")["text"]


def test_paths_complete_a_folder_at_a_time(serve, docs):
    files = {"Guide/a.md": "", "guard.md": "", f"{GUIDE_NFD}/b.md": ""}
    client = serve(make(docs, files | {f"many/{n:03}": "" for n in range(101)}))
    assert complete(client, "gu") == {"values": ["Guide/", "guard.md"], "hasMore": False}
    assert complete(client, "Guide/")["values"] == ["Guide/a.md"]
    assert complete(client, GUIDE + "/")["values"] == [f"{GUIDE_NFD}/b.md"]
    assert complete(client, "nowhere/")["values"] == complete(client, "../")["values"] == []
    many = complete(client, "many/")
    assert (len(many["values"]), many["hasMore"]) == (100, True)


def test_every_completion_expands_to_its_own_file(serve, docs):
    client = serve(make(docs, {name: name for name in NAMES}))
    pending, found = [""], []
    while pending:
        for value in complete(client, pending.pop())["values"]:
            if value.endswith("/"):
                pending.append(value)
            else:
                expanded = quote(value, safe="%:/?#[]@!$&'()*+,;=")
                found.append(client.read("room://docs/" + expanded)["text"])
    assert sorted(found) == sorted(NAMES)


def test_mounts_and_globs_may_be_japanese_under_an_ascii_locale(serve, tmp_path):
    make(tmp_path, {"資料/公開.json": '"東京"', "資料/秘密.txt": "", "単体.txt": "one"})
    client = serve("資料", "単体.txt", "--exclude", "秘密*", cwd=tmp_path, env=ASCII_LOCALE)
    assert shown(client) == ["room://資料/公開.json", "room://単体/単体.txt"]
    assert [client.read(uri)["text"] for uri in shown(client)] == ['"東京"', "one"]
