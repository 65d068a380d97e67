"""Every answer is current, and those who ask are told of changes."""

import os
import shutil

import pytest
from harness import META, NEW, Refused, make

UPDATED = "notifications/resources/updated"
LIST_CHANGED = "notifications/resources/list_changed"
A, B = "room://docs/a.txt", "room://docs/b.txt"


def save(path, text):
    """As editors do. It is also one change, where a write in place may be seen as two."""
    make(path.parent, {".saving": text})
    (path.parent / ".saving").replace(path)


def served(client):
    return [row["name"] for row in client.resources()[1:]]


def following(serve, path, era):
    client = serve(path, version=era)
    client.subscribe(list_changes=True)
    client.resources()  # So the server has handled `initialized`.
    return client


def test_a_change_is_read_and_searched_at_once(serve, docs):
    client = serve(docs)
    for text in ("first", "other"):
        make(docs, {"new/a.txt": text})
        os.utime(docs / "new/a.txt", (1e9, 1e9))  # Neither size nor time gives the change away.
        assert client.read("room://docs/new/a.txt")["text"] == text
        result = client.tool("read_resource", uri="room://docs/new/a.txt")
        assert result.content == text
        assert "modified 2001-09-0" in result.header
        assert f"a.txt:1: {text}" in client.tool("search_resources", query=text).content


def test_a_new_ignore_rule_holds_at_once(serve, docs):
    client = serve(make(docs, {"new/a.txt": "first"}))
    assert client.read("room://docs/new/a.txt")["text"] == "first"
    make(docs, {".gitignore": "new"})
    assert served(client) == []
    with pytest.raises(Refused, match="not found"):
        client.read("room://docs/new/a.txt")


@pytest.mark.parametrize("mount", ["docs", "docs/a.txt"])
def test_a_subscriber_is_notified_of_every_save_in_its_own_spelling(serve, docs, era, mount):
    make(docs, {"a.txt": "0"})
    client = serve(f"docs={docs.parent / mount}", version=era)
    uri = "ROOM://docs/%61.txt?line=-1"
    subscription = client.subscribe(uri)
    for text in "123":
        save(docs / "a.txt", text)
        notice = client.notice(UPDATED)
        assert notice["uri"] == uri
        assert notice.get("_meta", {}).get(META + "subscriptionId") == subscription
        assert client.read(A)["text"] == text


def test_a_subscriber_is_notified_of_creation_growth_and_removal(serve, docs, era):
    client = serve(docs, version=era)
    client.subscribe(A)
    save(docs / "a.txt", "one")
    assert client.notice(UPDATED)["uri"] == A
    with (docs / "a.txt").open("ab") as log:
        log.write(b"two")
    assert client.notice(UPDATED)["uri"] == A
    (docs / "a.txt").unlink()
    assert client.notice(UPDATED)["uri"] == A


def test_a_folders_subscriber_is_notified_of_a_new_file(serve, docs, era):
    client = serve(make(docs, {"sub/a": ""}), version=era)
    client.subscribe("room://docs/sub")
    make(docs, {"sub/b": ""})
    assert client.notice(UPDATED)["uri"] == "room://docs/sub"


def test_an_ended_subscription_gets_no_notification(serve, docs, era):
    client = serve(make(docs, {"a.txt": "", "b.txt": ""}), version=era)
    ended = client.subscribe(A)
    client.subscribe(B)
    if era == NEW:
        client.notify("notifications/cancelled", requestId=ended)
    else:
        client.request("resources/unsubscribe", uri=A)
    client.resources()
    save(docs / "a.txt", "changed")
    for text in ("1", "22"):
        save(docs / "b.txt", text)
        assert client.notice(UPDATED)["uri"] == B
    assert client.unread == []  # Nor is an edit a change to the list.


def test_the_list_changes_with_files_folders_and_rules(serve, docs, tmp_path, era):
    make(tmp_path, {".git/HEAD": "", "docs/sub/a": "", "docs/sub/b": "", "docs/.gitignore": ""})
    client = following(serve, docs, era)
    steps = [
        (lambda: make(docs, {"sub/new/c": ""}), ["sub/a", "sub/b", "sub/new/c"]),
        (lambda: (docs / "sub/a").rename(docs / "sub/z"), ["sub/b", "sub/new/c", "sub/z"]),
        (lambda: shutil.rmtree(docs / "sub/new"), ["sub/b", "sub/z"]),
        (lambda: make(docs, {".gitignore": "z"}), ["sub/b"]),
        (lambda: make(tmp_path, {".gitignore": "b"}), []),
    ]
    for change, expected in steps:
        change()
        client.notice(LIST_CHANGED)
        assert served(client) == expected


def test_list_changes_go_only_to_a_listener_that_asked(serve, docs):
    client = serve(docs, version=NEW)
    client.subscribe(A)
    for text in ("1", "22"):
        save(docs / "a.txt", text)
        client.notice(UPDATED)
    assert client.unread == []


def test_a_mount_that_vanishes_and_returns_is_served_again(serve, docs, tmp_path, era):
    client = following(serve, make(docs, {"a.txt": "old"}), era)
    client.subscribe(A)
    docs.rename(tmp_path / "gone")
    client.notice(LIST_CHANGED)
    client.notice(UPDATED)
    assert served(client) == []
    for uri in (A, "room://docs/"):
        result = client.tool("read_resource", uri=uri)
        assert result.is_error
        assert tmp_path.name not in result.text
    make(tmp_path / "next", {"a.txt": "new"}).rename(docs)
    client.notice(LIST_CHANGED)
    client.notice(UPDATED)
    assert client.read(A)["text"] == "new"


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_mount_that_is_a_link_follows_it_to_a_new_target(serve, tmp_path):
    make(tmp_path, {"v1/sub/a": "", "v2/sub/b": ""})
    (tmp_path / "docs").symlink_to("v1")
    client = following(serve, tmp_path / "docs", NEW)
    for target, expected in (("v2", ["sub/b"]), ("docs", []), ("v1", ["sub/a"])):
        (tmp_path / "next").symlink_to(target)
        (tmp_path / "next").replace(tmp_path / "docs")
        client.notice(LIST_CHANGED)
        assert served(client) == expected
