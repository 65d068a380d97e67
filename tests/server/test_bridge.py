import base64
import io
import json
import os
import shlex
import sys

import psutil
import pytest
from harness import META, NEW, OLD, PATIENCE, READROOM, Refused, run
from PIL import Image

from readroom.core import limits

UPDATED = "notifications/resources/updated"
NOTIFYING = {"resources": {"subscribe": True, "listChanged": True}, "tools": {"listChanged": True}}
upstream_eras = pytest.mark.parametrize("theirs", ["old", "new"])


def text(uri, content, **more):
    return [{"uri": uri, "text": content, **more}]


ONE = {"resources": [{"uri": "a://1", "name": "one"}], "contents": {"a://1": text("a://1", "v1")}}


@pytest.fixture
def bridge(connect, scripted):
    def start(*options, version=OLD, declares=None, env=None, greet=True, **script):
        command = [*READROOM, "bridge", *options, "--", *scripted(**script)]
        return connect(*command, version=version, capabilities=declares, env=env or {}, greet=greet)

    return start


def seen(result):
    return json.loads(result.text)


def tool_names(client):
    return [tool["name"] for tool in client.request("tools/list")["tools"]]


@upstream_eras
@pytest.mark.parametrize("capabilities", [NOTIFYING, {"resources": {}}], ids=["told", "polled"])
def test_lists_reads_and_updates_cross_the_eras(bridge, era, theirs, capabilities):
    client = bridge(version=era, era=theirs, capabilities=capabilities, **ONE)
    assert client.greeting["instructions"] == "Scripted."
    assert [row["uri"] for row in client.resources()] == ["readroom://index", "a://1"]
    assert client.read("a://1")["text"] == "v1"
    with pytest.raises(Refused) as refused:
        client.read("a://2")
    assert refused.value.code == (-32602 if era == NEW else -32002)

    client.subscribe("a://1", list_changes=True)
    changed = [{"method": "notifications/resources/list_changed"}]
    client.tool("act", contents={"a://1": text("a://1", "v2")}, updated=["a://1"], send=changed)
    assert client.notice(UPDATED)["uri"] == "a://1"
    client.notice("notifications/resources/list_changed")
    assert client.joined("read_resource", uri="a://1") == "v2"


@pytest.mark.parametrize("fault", ["ignores", "dies_on"])
def test_a_server_that_cannot_take_discover_still_works(bridge, fault):
    client = bridge(version=NEW, **{fault: ["server/discover"]}, **ONE)
    assert client.read("a://1")["text"] == "v1"


@pytest.mark.parametrize("banner", ["Server v1 started\n", "no line end: ", '{"level":"info"}\n'])
def test_a_banner_is_skipped_and_mentioned(bridge, banner):
    client = bridge(banner=banner, **ONE)
    assert client.read("a://1")["text"] == "v1"
    assert banner.strip() in client.stderr


def test_small_pages_become_large_ones_and_a_loop_stops(bridge):
    rows = [{"uri": f"a://{n}", "name": "n"} for n in range(2500)]
    client = bridge(resources=rows, page=7)
    assert len(client.request("resources/list")["resources"]) == 1001
    assert client.resources()[1:] == rows

    looping = {"resources": rows[:2], "tools": [{"name": "t"}], "nextCursor": ""}
    client = bridge(results={"resources/list": looping, "tools/list": looping})
    assert client.resources()[1:] == rows[:2]
    assert "never ends" in client.tool("list_resources").header
    listed = client.request("tools/list")
    assert (listed["tools"][0]["inputSchema"], "nextCursor" in listed) == (
        {"type": "object"},
        False,
    )


def test_a_part_that_is_never_answered_costs_only_itself(bridge):
    client = bridge("--timeout", "2", ignores=["resources/templates/list", "tools/list"], **ONE)
    assert tool_names(client) == ["list_resources", "read_resource", "search_resources"]
    assert "a://1:1: v1" in client.joined("search_resources", query="v1")
    assert "did not answer" in client.stderr


def test_items_and_unknown_fields_are_relayed_and_plain_faults_repaired(bridge):
    png = io.BytesIO()
    Image.effect_noise((20, 20), 50).save(png, "PNG")
    right = base64.b64encode(png.getvalue()).decode()
    extra = {"_meta": {"k": [1]}, "unknown": {"deep": None}}
    both = [*text("a://both", "words", **extra), {"uri": "a://both", "blob": right, **extra}]
    contents = {
        "a://both": both,
        "a://urlsafe": [
            {"uri": "a://urlsafe", "blob": base64.urlsafe_b64encode(b"\xff\xfe").decode()[:-1]}
        ],
        "a://hidden": text("a://hidden", right, mimeType="image/png"),
        "a://repr": text("a://repr", "{'a': 1}", mimeType="application/json"),
        "a://%E6%9D%B1?line=1": text("x://other", "opaque"),
    }
    rows = [
        {"uri": "a://both", "name": "b", **extra},
        {"uri": "a://repr", "size": None},
        {"name": "x"},
    ]
    client = bridge(contents=contents, resources=rows, results={"x/custom": {"odd": 1}})
    assert client.resources()[1:] == [rows[0], {"uri": "a://repr", "name": "a://repr"}]
    assert client.request("resources/read", uri="a://both")["contents"] == both
    assert client.request("x/custom") == {"odd": 1}
    assert [client.read("a://urlsafe")["blob"] for _ in range(2)] == ["//4=", "//4="]
    assert client.stderr.count("wrong alphabet") == 1

    for uri in ("a://both", "a://hidden"):
        result = client.tool("read_resource", uri=uri)
        assert result.images[0]["data"] == right
        assert right[:30] not in result.text
    assert client.joined("read_resource", uri="a://repr") == "{'a': 1}"
    assert client.joined("read_resource", uri="a://東?line=1") == "opaque"


@pytest.mark.parametrize(
    "missing",
    [
        {"error": {"code": 0, "message": "Unknown resource: a://2"}},
        {"error": {"code": -32602, "message": "MCP error: Resource a://2 not found"}},
        {"result": {}},
        {"result": {"contents": []}},
    ],
)
def test_each_form_of_not_found_is_known(bridge, missing):
    client = bridge(version=NEW, missing=missing, **ONE)
    with pytest.raises(Refused) as refused:
        client.read("a://2")
    assert refused.value.code == -32602
    assert "a://2 was not found" in client.tool("read_resource", uri="a://2").text


def test_templates_get_instances_and_tools_and_a_taken_name_stays_theirs(bridge):
    client = bridge(
        capabilities={"resources": {}, "completions": {}},
        templates=[{"uriTemplate": "ev://t/{topic}", "name": "Event topics"}],
        results={"completion/complete": {"completion": {"values": ["news"]}}},
        contents={"ev://t/a%2Fb": text("ev://t/a%2Fb", "unlisted")},
        tools=[{"name": "read_resource", "inputSchema": {"type": "object"}}],
    )
    assert client.resources()[1] == {"uri": "ev://t/news", "name": "Event topics news"}
    assert seen(client.tool("read_resource"))["params"]["name"] == "read_resource"
    assert {"readroom_read_resource", "read_event_topics"} < set(tool_names(client))
    assert client.tool("read_event_topics", topic="a/b").content == "unlisted"
    link = {"type": "resource_link", "uri": "ev://t/a%2Fb", "name": "x"}
    first, hint = client.tool("act", result={"content": [link]}).raw["content"]
    assert first == link
    assert hint["text"].endswith('call readroom_read_resource {"uri": "ev://t/a%2Fb"}')


def test_over_readroom_there_is_one_index_and_one_set_of_tools(connect, docs, era):
    client = connect(*READROOM, "bridge", "--", *READROOM, "serve", docs, version=era)
    assert tool_names(client) == ["list_resources", "read_resource", "search_resources"]
    assert [row["uri"] for row in client.resources()] == ["readroom://index"]


def test_a_cache_hint_is_honoured_until_a_change_is_told(bridge):
    client = bridge(era="new", capabilities=NOTIFYING, hints={"ttlMs": 600_000}, **ONE)
    client.subscribe("a://1")
    assert client.joined("read_resource", uri="a://1") == "v1"
    client.tool("act", contents={"a://1": text("a://1", "v2")})
    assert client.joined("read_resource", uri="a://1") == "v1"
    client.tool("act", updated=["a://1"])
    assert client.joined("read_resource", uri="a://1") == "v2"


@upstream_eras
def test_progress_logs_and_cancellation_are_relayed(bridge, era, theirs):
    client = bridge(version=era, era=theirs)
    progress = {"progressToken": "p", "progress": 1}
    log = {"level": "error", "data": "oh"}
    sends = [
        {"method": "notifications/message", "params": log},
        {"method": "notifications/progress", "params": progress},
    ]
    meta = {"progressToken": "p", **({META + "logLevel": "info"} if era == NEW else {})}
    call = client.send(
        "tools/call", name="act", arguments={"send": sends, "replies": 1}, _meta=meta
    )
    assert client.notice("notifications/message") == log
    assert client.notice("notifications/progress") == progress
    # The server is waiting for one message, and only the cancellation can be it.
    client.notify("notifications/cancelled", requestId=call)
    assert seen(client.tool("act"))["replies"] == []


@upstream_eras
@pytest.mark.parametrize("method", ["sampling/createMessage", "elicitation/create", "roots/list"])
def test_an_older_client_is_asked_whatever_the_servers_era(bridge, theirs, method):
    client = bridge(era=theirs, declares={"sampling": {}, "elicitation": {}, "roots": {}})
    question = {"method": method, "params": {"about": "x"}}
    how = (
        {"needs": {"q": question}}
        if theirs == "new"
        else {"send": [{"id": "q", **question}], "replies": 1}
    )
    call = client.send("tools/call", name="act", arguments=how)
    asked = client.take(lambda message: message.get("method") == method)
    assert asked["params"] == {"about": "x"}
    client.write({"jsonrpc": "2.0", "id": asked["id"], "result": {"answer": 42}})
    got = json.loads(client.reply(call)["result"]["content"][0]["text"])
    if theirs == "new":
        assert (got["params"]["inputResponses"], got["params"]["requestState"]) == (
            {"q": {"answer": 42}},
            "s",
        )
    else:
        assert got["replies"] == [{"jsonrpc": "2.0", "id": "q", "result": {"answer": 42}}]


def test_a_newer_client_that_can_be_asked_is_steered_to_an_older_servers_era(bridge, tmp_path):
    journal = tmp_path / "journal"
    client = bridge(version=NEW, declares={"roots": {}}, greet=False, journal=str(journal))
    with pytest.raises(Refused, match="initialize"):
        client.greet()
    client.version = OLD
    client.greet()
    client.tool("act")
    sent = [json.loads(line) for line in journal.read_bytes().splitlines()]
    (hello,) = (message["params"] for message in sent if message["method"] == "initialize")
    assert (hello["capabilities"], hello["clientInfo"]["name"]) == ({"roots": {}}, "tests")


def test_a_crash_is_explained_and_the_next_call_restarts_and_resubscribes(bridge, tmp_path):
    journal = tmp_path / "journal"
    secret = {"SERVICE_TOKEN": "hunter2hunter2"}
    client = bridge(capabilities=NOTIFYING, journal=str(journal), env=secret, **ONE)
    client.subscribe("a://1")
    for _ in range(3):
        with pytest.raises(Refused, match=r"(?s)status 7.*last words \[hidden\]"):
            client.tool("act", exit=7)
        assert client.read("a://1")["text"] == "v1"
    assert journal.read_bytes().count(b'"exit"') == 3
    assert journal.read_bytes().count(b"resources/subscribe") == 4
    assert "hunter2" not in client.stderr


@pytest.mark.parametrize(("codec", "stray"), [("utf-8", b"\xff"), ("cp932", b"")])
def test_a_secret_on_stderr_is_hidden_in_any_encoding(codec, stray):
    secret = "ひみつの鍵-12345"
    line = "設定ファイルの鍵が違います: ".encode(codec) + stray + secret.encode(codec)
    code = f"import sys; sys.stderr.buffer.write({line!r}); sys.exit(1)"
    said = run("ls", "--", sys.executable, "-c", code, env={**os.environ, "A_TOKEN": secret}).stderr
    assert "[hidden]" in said and "12345" not in said


def test_an_oversized_reply_fails_alone(bridge):
    client = bridge(**ONE)
    with pytest.raises(Refused, match=r"over 64\.0 MB"):
        client.tool("act", flood=limits.REPLY_BYTES + 1)
    assert client.read("a://1")["text"] == "v1"


@pytest.mark.parametrize("order", ["jsonrpc id result", "result jsonrpc id", "result id jsonrpc"])
def test_an_oversized_result_fails_only_its_own_request(bridge, order):
    client = bridge(**ONE, ignores=["x/slow"])
    slow = client.send("x/slow")
    with pytest.raises(Refused, match=r"over 64\.0 MB\. Ask"):
        client.tool("act", padded=order.split(), size=limits.REPLY_BYTES)
    assert client.read("a://1")["text"] == "v1"
    assert slow not in [message.get("id") for message in client.unclaimed]
    client.write(
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow}}
    )


@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX shell")
@pytest.mark.parametrize("how", ["closed", "killed", "abandoned"])
def test_no_process_is_left_when_the_client_goes(connect, scripted, how):
    server = shlex.join(map(str, scripted(lingers=600, ignores=["x/never"])))
    client = connect(*READROOM, "bridge", "--", "sh", "-c", f"sleep 600 & {server}; true")
    family = psutil.Process(client.process.pid).children(recursive=True)
    assert len(family) >= 3
    if how == "killed":
        client.process.kill()
    elif how == "abandoned":
        client.send("x/never")
        client.process.terminate()
    client.close()

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(PATIENCE * 10):
        family = list(filter(is_alive, psutil.wait_procs(family, 0.1)[1]))
        if not family:
            break
    assert family == []


def test_a_missing_command_gives_one_message_and_status_2():
    done = run("bridge", "--", "no-such-command-anywhere", "--token", "hunter2")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "no-such-command-anywhere was not found" in done.stderr
    assert "hunter2" not in done.stderr
