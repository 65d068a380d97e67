"""The link to a server with a URL, over real sockets on loopback."""

import os
import queue
import socket
import subprocess
import sys
import urllib.request

import pytest
from harness import META, NEW, PATIENCE, SERVERS
from servers.remote_scripted import TOKEN, Scripted

from readroom.client.address import Remote
from readroom.client.http import oauth
from readroom.client.http.transport import HttpTransport
from readroom.core import limits

STAMP = {META + "protocolVersion": NEW, META + "clientCapabilities": {}}
SECRET = "hunter2"


class Caller:
    def __init__(self, address):
        self.events, self.last_id = queue.Queue(), 0
        self.link = HttpTransport(address, self)

    def received(self, message):
        self.events.put(("received", message))

    def noise(self, line):
        self.events.put(("noise", line))

    def failed(self, request_id, reason):
        self.events.put(("failed", reason))

    def closed(self, reason):
        self.events.put(("closed", reason))

    def send(self, method, **params):
        self.last_id += 1
        self.link.send({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})

    def expect(self, kind):
        got, what = self.events.get(timeout=PATIENCE)
        assert got == kind, what
        return what

    def ask(self, method, expect="received", **params):
        self.send(method, **params)
        return self.expect(expect)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("HOME", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


@pytest.fixture(autouse=True)
def browser(monkeypatch):
    """The URLs that a browser was asked to open."""
    opened = queue.Queue()
    monkeypatch.setattr(oauth, "_open_browser", opened.put)
    return opened


@pytest.fixture
def server():
    scripted = Scripted()
    yield scripted
    scripted.close()


@pytest.fixture
def call(server):
    callers = []

    def start(url, **how):
        callers.append(Caller(Remote("far", server.url + url if url[0] == "/" else url, **how)))
        return callers[-1]

    yield start
    for caller in callers:
        caller.link.close()


@pytest.mark.parametrize(("path", "kind"), [("/mcp", "auto"), ("/sse", "auto"), ("/sse", "sse")])
def test_a_refused_discover_is_an_error_reply_and_the_handshake_follows(call, path, kind):
    caller = call(path, transport=kind)
    assert "error" in caller.ask("server/discover", _meta=STAMP)
    assert caller.ask("initialize")["result"]["serverInfo"]["name"] == "scripted"
    odd = {"null": None, "東京": [1.5, 2**70, {"_meta": {}}]}
    result = {"echo": odd, "filler": ""}
    assert caller.ask("x/unknown", **odd) == {"jsonrpc": "2.0", "id": 3, "result": result}


def test_requests_carry_the_agreed_version_and_closing_ends_the_session(call, server):
    caller = call("/mcp", headers={"X-Key": SECRET})
    caller.ask("server/discover", _meta=STAMP)
    caller.ask("initialize")
    caller.ask("ping")
    caller.link.close()
    assert [(verb, sent["mcp-protocol-version"]) for verb, sent, _ in server.seen] == [
        ("POST", NEW),
        ("POST", None),
        ("POST", "2025-06-18"),
        ("DELETE", "2025-06-18"),
    ]
    assert {sent["x-key"] for _, sent, _ in server.seen} == {SECRET}
    assert caller.events.empty()


def test_the_sdk_server_accepts_the_routing_headers(call):
    command = [sys.executable, SERVERS / "remote_sdk.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            caller = call(f"http://127.0.0.1:{int(process.stdout.readline())}/mcp")
            assert NEW in caller.ask("server/discover", _meta=STAMP)["result"]["supportedVersions"]
            caller.ask("tools/list", _meta=STAMP)
            reply = caller.ask("tools/call", name="where", arguments={"region": "東"}, _meta=STAMP)
            assert reply["result"]["content"][0]["text"] == "東"
            assert (
                caller.ask("resources/read", uri="a://京", _meta=STAMP)["error"]["code"] == -32602
            )
            assert caller.ask("x/unknown", _meta=STAMP)["error"]["code"] == -32601
        finally:
            process.kill()


@pytest.mark.parametrize("method", ["plain", "streamed", "zipped"])
def test_an_oversized_reply_fails_only_its_request(call, monkeypatch, method):
    monkeypatch.setattr(limits, "REPLY_BYTES", 10_000)
    caller = call("/mcp")
    assert "reply over" in caller.ask(method, "failed", size=10_001)
    assert len(caller.ask(method, size=9000)["result"]["filler"]) == 9000


def test_an_oversized_legacy_event_fails_and_closes_the_transport(call, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_BYTES", 10_000)
    caller = call("/sse", transport="sse")
    assert "reply over" in caller.ask("plain", "failed", size=10_001)
    caller.expect("closed")


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (401, "closed", "HTTP 401"),
        (403, "closed", "HTTP 403"),
        (404, "closed", "lost the session"),
        (502, "failed", "HTTP 502"),
    ],
)
def test_a_status_is_explained_without_secrets(call, server, caplog, path, status, kind, words):
    caplog.set_level("DEBUG")
    caller = call(f"{path}?key={SECRET}", headers={"Authorization": SECRET})
    caller.ask("initialize")
    server.status = status
    reason = caller.ask("ping", kind)
    assert words in reason
    assert SECRET not in reason + caplog.text


def test_a_refused_connection_is_explained(call):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        caller = call(f"http://me:{SECRET}@127.0.0.1:{unused.getsockname()[1]}/mcp")
        assert caller.ask("server/discover", "closed").startswith("The connection to far was ref")


def test_https_to_a_plain_port_is_explained(call):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        caller = call(f"https://127.0.0.1:{listener.getsockname()[1]}/mcp")
        caller.send("server/discover")
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert "TLS" in caller.expect("closed")


@pytest.mark.parametrize("kind", ["auto", "http", "sse"])
def test_a_wrong_path_is_explained(call, kind):
    assert "Check the URL" in call("/nothing", transport=kind).ask("initialize", "closed")


def test_a_dropped_stream_closes_the_transport(call, server):
    assert "dropped" in call("/mcp").ask("dropped", "closed")
    legacy = call("/sse")
    legacy.ask("initialize")
    server.stream.put(None)
    assert "dropped" in legacy.expect("closed")


def test_a_request_that_cannot_be_encoded_fails_alone(call):
    caller = call("/mcp")
    caller.ask("ping", "failed", text="\ud800")
    assert "result" in caller.ask("ping")


def test_one_sign_in_serves_later_runs(call, server, browser, home, caplog, capfd):
    caller = call("/private")
    caller.send("initialize")
    url = browser.get(timeout=PATIENCE)
    assert caller.link.waits_for_user
    urllib.request.build_opener().open(url).close()
    assert "result" in caller.expect("received")
    assert not caller.link.waits_for_user
    assert "result" in call("/private").ask("initialize")
    assert server.sign_ins == 1
    assert url in caplog.text and TOKEN not in caplog.text
    assert capfd.readouterr().out == ""
    (store,) = home.rglob("oauth.sqlite3")
    assert os.name == "nt" or store.parent.stat().st_mode & 0o077 == 0


def test_a_declined_sign_in_closes_the_transport(call, server, browser):
    server.declines = True
    caller = call("/private")
    caller.send("initialize")
    urllib.request.build_opener().open(browser.get(timeout=PATIENCE)).close()
    assert "declined" in caller.expect("closed")
    assert not caller.link.waits_for_user


def test_a_given_token_is_used_and_never_replaced_by_a_sign_in(call, browser):
    right = call("/private", headers={"authorization": f"Bearer {TOKEN}"})
    assert "result" in right.ask("initialize")
    wrong = call("/private", headers={"Authorization": "Bearer stale"})
    assert "HTTP 401" in wrong.ask("initialize", "closed")
    assert browser.empty()
