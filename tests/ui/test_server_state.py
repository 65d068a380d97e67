"""The page tells the truth about each server: starting, live, polled or failed."""

import contextlib
import json
import re
import sys
import urllib.request

import pytest
from harness import READROOM, SERVERS, make
from page_actions import press, row
from playwright.sync_api import expect
from servers.remote_scripted import Scripted

ONE = {
    "resources": [{"uri": "x://one", "name": "one"}],
    "contents": {"x://one": [{"uri": "x://one", "text": "fine"}]},
}


def config(folder, **commands):
    servers = {key: {"command": c[0], "args": list(map(str, c[1:]))} for key, c in commands.items()}
    return make(folder, {"mcp.json": json.dumps({"mcpServers": servers})}) / "mcp.json"


@pytest.fixture
def quiet(visit, docs):
    """The page, with a resource of a server that never notifies open."""
    page = visit("--", sys.executable, SERVERS / "quiet_sdk.py", make(docs, {"a.txt": "before"}))
    row(page, "a").click()
    expect(page.locator(".line")).to_have_text("before")
    return page


def test_a_server_that_never_notifies_is_polled(quiet, docs):
    expect(quiet.locator("#status")).to_have_text("Polled")
    make(docs, {"a.txt": "afterwards", "b.txt": ""})
    expect(quiet.locator(".line")).to_have_text("afterwards")
    expect(row(quiet, "b")).to_be_visible()


def test_a_killed_server_shows_its_cause_and_is_followed_after_a_restart(quiet, docs):
    make(docs, {"broken": "", "die": ""})
    expect(quiet.locator("main [role=alert]")).to_contain_text("no database")
    expect(quiet.locator("#status")).to_have_text("Failed")
    press(quiet, "Templates")
    expect(quiet.locator("#list [role=alert]")).to_contain_text("no database")
    press(quiet, "Resources")
    (make(docs, {"b.txt": ""}) / "broken").unlink()
    press(quiet, "Restart")
    expect(quiet.locator(".line")).to_have_text("before")
    expect(row(quiet, "b")).to_be_visible()
    make(docs, {"a.txt": "afterwards"})
    expect(quiet.locator(".line")).to_have_text("afterwards")


def test_a_server_that_notifies_is_live(visit, docs):
    page = visit("--", *READROOM, "serve", make(docs, {"a.txt": "before"}))
    row(page, "a.txt").click()
    expect(page.locator(".line")).to_have_text("before")
    make(docs, {"a.txt": "afterwards"})
    expect(page.locator("#status")).to_have_text("Live")


def test_a_resource_with_a_long_ttl_is_still_current(visit, scripted):
    page = visit("--", *scripted(**ONE, era="new", volatile=["x://one"], hints={"ttlMs": 10**8}))
    row(page, "one").click()
    expect(page.locator(".line")).to_contain_text("fine")
    expect(page.locator(".line")).not_to_have_text(page.locator(".line").inner_text())


def test_try_again_reads_the_config_again(visit, scripted, tmp_path):
    page = visit("--config", config(tmp_path, shop=["no-such-program"]))
    row(page, "shop failed").click()
    expect(page.get_by_role("alert")).to_contain_text("no-such-program")
    config(tmp_path, shop=scripted(**ONE))
    press(page, "Try again")
    expect(row(page, "one")).to_be_visible()


def test_hanging_and_unusable_servers_are_shown_beside_one_that_works(visit, scripted, tmp_path):
    servers = {"slow": scripted(delay=600), "unset": ["${NOT_SET_HERE}"], "good": scripted(**ONE)}
    page = visit("--config", config(tmp_path, **servers), "--timeout", 600)
    expect(row(page, "one")).to_be_visible()
    expect(row(page, "slow starting")).to_be_visible()
    row(page, "unset failed").click()
    expect(page.get_by_role("alert")).to_contain_text("NOT_SET_HERE")


@pytest.mark.parametrize(
    ("tab", "method"), [("Tools", "tools/list"), ("Templates", "resources/templates/list")]
)
def test_a_list_that_fails_shows_its_error(visit, scripted, tab, method):
    page = visit("--", *scripted(errors={method: {"code": -32603, "message": "disk on fire"}}))
    press(page, tab)
    expect(page.get_by_role("alert")).to_contain_text("disk on fire")


@pytest.mark.parametrize("is_readroom", [True, False])
def test_not_found_is_said_once(ui, scripted, docs, is_readroom):
    server = ui("--", *([*READROOM, "serve", docs] if is_readroom else scripted()))
    name = json.loads(server.post("start", {})[1])["servers"][0]["name"]
    assert server.ask("preview", name, uri="room://docs/a")["error"].count("not found") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in browser is `true`")
def test_a_remote_server_is_starting_until_the_user_has_signed_in(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with contextlib.closing(Scripted()) as remote:
        page = visit(remote.url + "/private")
        expect(page.locator("#status")).to_have_text("Starting")
        links = (re.search(r"(?<=visit )\S+", said) for said in page.ui.process.stderr)
        urllib.request.build_opener().open(next(filter(None, links))[0]).close()
        expect(page.locator("#status")).to_have_text("Polled")
        assert page.ui.ask("reconnect", "127.0.0.1") == {}
        assert "error" not in page.ui.ask("tools", "127.0.0.1")
        assert remote.sign_ins == 1
