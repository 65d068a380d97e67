import json
import os
import subprocess

import pytest
from harness import META, NEW, OLD, PATIENCE, READROOM, REVISIONS, Refused, make, run

from readroom.core import limits


@pytest.mark.parametrize("version", REVISIONS)
def test_each_revision_gets_its_own_fields(serve, docs, version):
    client = serve(make(docs, {"a.md": "hello"}), version=version)
    assert client.handshake_result.get("protocolVersion", NEW) == version

    listed = client.request("resources/list")
    row = listed["resources"][1]
    assert (row["uri"], row["size"], row["mimeType"]) == ("room://docs/a.md", 5, "text/markdown")
    assert ("annotations" in row) == (version >= "2025-06-18")
    others = [client.request(m) for m in ("resources/templates/list", "tools/list")]
    for result in (listed, client.request("resources/read", uri=row["uri"]), *others):
        hints = result.get("resultType"), result.get("ttlMs"), result.get("cacheScope")
        assert hints == (("complete", 0, "private") if version == NEW else (None, None, None))


@pytest.mark.parametrize("version", REVISIONS)
def test_each_revision_gets_its_own_not_found_code(serve, docs, version):
    client = serve(make(docs, {"a.md": "hello"}), version=version)
    with pytest.raises(Refused, match=r"Nearest: room://docs/a\.md") as refused:
        client.read("room://docs/a.mb")
    assert refused.value.code == (-32602 if version == NEW else -32002)
    assert refused.value.data == {"uri": "room://docs/a.mb"}


def test_initialize_works_after_discover_on_one_pipe(serve, docs):
    client = serve(make(docs, {"a.md": "hello"}), version=NEW)
    assert sorted(client.handshake_result["supportedVersions"]) == REVISIONS
    client.version = OLD
    assert client.handshake()["protocolVersion"] == OLD
    assert "resultType" not in client.request("resources/read", uri="room://docs/a.md")


def test_initialize_answers_an_unknown_version_with_a_known_one(serve, docs):
    assert serve(docs, version="2099-01-01").handshake_result["protocolVersion"] == OLD


def test_a_stateless_request_of_an_unknown_version_is_refused(serve, docs):
    with pytest.raises(Refused) as refused:
        serve(docs).request("resources/list", _meta={META + "protocolVersion": "2099-01-01"})
    assert refused.value.code == -32022
    assert NEW in refused.value.data["supported"]


@pytest.mark.parametrize(
    ("method", "params", "expected"),
    [
        ("resources/list", {}, "room://docs/a.md"),
        ("resources/read", {"uri": "room://docs/a.md"}, "東京"),
    ],
)
def test_a_bare_request_from_a_shell_is_answered(docs, method, params, expected):
    make(docs, {"a.md": "東京"})
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    # PowerShell adds a byte-order mark and CRLF, and printf adds no line end.
    for line in (request + "\n", request, "\ufeff" + request + "\r\n"):
        done = run("serve", docs, input=line)
        assert (done.returncode, done.stderr) == (0, "")
        assert expected in json.dumps(json.loads(done.stdout)["result"], ensure_ascii=False)


def test_every_request_in_flight_is_answered_at_the_end_of_input(docs):
    make(docs, {"a.md": "x"})
    read = {"jsonrpc": "2.0", "method": "resources/read", "params": {"uri": "room://docs/a.md"}}
    done = run(
        "serve", docs, input="".join(json.dumps({**read, "id": n}) + "\n" for n in range(500))
    )
    replies = list(map(json.loads, done.stdout.splitlines()))
    assert sorted(reply["id"] for reply in replies if "result" in reply) == list(range(500))


def test_a_bad_message_fails_alone(serve, docs):
    client = serve(docs)
    ping = b'{"jsonrpc":"2.0","id":"x","method":"ping","params":{"a":%s}}'
    for line, code in [
        (b"{not json", -32700),
        (b'"\xff\xfe\xfa"', -32700),
        (ping % b"NaN", -32700),
        (b"7", -32600),
        (b"[]", -32600),
        (b'{"jsonrpc":"2.0","id":[],"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":"x","method":7}', -32600),
        (b'{"jsonrpc":"2.0","id":"x","method":"ping","params":[]}', -32602),
        (b'{"jsonrpc":"2.0","id":"x","method":"nope"}', -32601),
        (ping % (b"[" * 101 + b"]" * 101), -32600),
        (ping % (b"[" * 200_000 + b"]" * 200_000), -32600),
        (ping % (b'"' + b"x" * limits.REQUEST_BYTES + b'"'), -32600),
    ]:
        client.write(line + b"\n")
        assert client.wait_for(lambda m: "error" in m)["error"]["code"] == code, line[:60]
        assert client.request("ping") == {}
    assert client.unread == []


def test_bad_params_are_named(serve, docs, era):
    client = serve(docs, version=era)
    for method, params, named in [
        ("resources/read", {}, "`uri`"),
        ("resources/read", {"uri": "room://docs/" + "x" * 20_000}, "16,384"),
        ("resources/read", {"uri": "room://docs/a?line=x"}, "`line`"),
        ("resources/list", {"cursor": "nonsense"}, "cursor"),
        ("resources/list", {"cursor": 7}, "`cursor`"),
        ("tools/call", {"name": "nope"}, "read_resource"),
        ("completion/complete", {"ref": {}}, "`argument`"),
    ]:
        with pytest.raises(Refused, match=named) as refused:
            client.request(method, **params)
        assert refused.value.code == -32602


def test_odd_uris_are_not_found(serve, docs):
    client = serve(make(docs, {"a": "x"}))
    for uri in (
        "",
        "room://",
        "room://docs/\ud83d",
        "room://docs/%00",
        "room://docs/" + "x" * 5000,
    ):
        with pytest.raises(Refused) as refused:
            client.read(uri)
        assert refused.value.code == -32002, uri[:30]


def test_only_2025_03_26_takes_batches(serve, docs):
    batch = [{"jsonrpc": "2.0", "id": f"b{n}", "method": "ping"} for n in range(3)]
    batch.append({"jsonrpc": "2.0", "method": "notifications/nothing"})
    client = serve(docs, version="2025-03-26")
    client.write(batch)
    assert sorted(reply["id"] for reply in client.wait_for(lambda _: True)) == ["b0", "b1", "b2"]
    client = serve(docs)
    client.write(batch)
    assert client.wait_for(lambda _: True)["error"]["code"] == -32600


@pytest.fixture
def endless(docs):
    """A folder whose search cannot end within a test: a terabyte, nearly all of it a hole."""
    if os.name == "nt":
        pytest.skip("needs sparse files")
    make(docs, {"small.txt": "small", "huge.log": "text\n" * 10_000})
    os.truncate(docs / "huge.log", 1 << 40)
    return docs


def test_a_long_search_delays_no_read_and_can_be_cancelled(serve, endless):
    client = serve(endless)
    search = client.send("tools/call", name="search_resources", arguments={"query": "absent"})
    assert client.read("room://docs/small.txt")["text"] == "small"
    client.notify("notifications/cancelled", requestId=search)
    assert client.close() == 0
    with pytest.raises(AssertionError, match="the server ended"):
        client.reply(search)


def test_requests_past_the_limit_are_refused(serve, endless):
    client = serve(endless)
    search = {"name": "search_resources", "arguments": {"query": "absent"}}
    ids = [client.send("tools/call", **search) for _ in range(limits.REQUESTS_IN_FLIGHT + 1)]
    assert "in flight" in client.reply(ids[-1])["error"]["message"]
    for request_id in reversed(ids):
        client.notify("notifications/cancelled", requestId=request_id)
    assert client.close() == 0


def test_a_client_that_has_gone_ends_the_server_quietly(docs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*READROOM, "serve", docs], **pipes) as server:
        server.stdout.close()
        server.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"resources/list"}\n')
        server.stdin.close()
        assert (server.wait(PATIENCE), server.stderr.read()) == (0, b"")


def test_serve_loads_neither_the_sdk_nor_asyncio(serve, docs):
    client = serve(make(docs, {"a.md": "x"}), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert client.joined("read_resource", uri="room://docs/a.md") == "x"
    client.close()
    loaded = {line.split("|")[-1].strip() for line in client.stderr.splitlines()}
    assert "readroom.tools.registry" in loaded
    assert not loaded & {"mcp", "asyncio", "pydantic", "PIL", "rich"}


def test_a_bad_start_says_why_with_status_2(tmp_path):
    make(tmp_path, {"a/docs/x": "", "b/Docs/x": ""})
    for arguments, said in [
        (["nowhere"], "Cannot serve nowhere"),
        (["a/docs", "b/Docs"], "docs2=b/Docs"),
        (["a", "--encoding", "klingon"], "shift_jis"),
        (["a", "--tool-prefix", "A-B"], "a-z"),
    ]:
        done = run("serve", *arguments, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (2, "")
        assert said in done.stderr


def test_at_a_terminal_serve_prints_a_client_entry_that_works(connect, docs):
    pty = pytest.importorskip("pty")
    make(docs, {"a.md": "kept", "b.txt": "left out"})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\x04")
    done = run("serve", "docs", "--exclude", "*.txt", cwd=docs.parent, stdin=terminal, input=None)
    os.close(keyboard), os.close(terminal)
    assert done.stdout == ""
    entry = json.loads(done.stderr.split('"readroom": ')[1].splitlines()[0])
    listed = connect(entry["command"], *entry["args"]).resources()
    assert [row["name"] for row in listed] == ["index", "a.md"]
