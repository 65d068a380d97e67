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
    def start(*options, version=OLD, declares=None, env=None, handshake=True, **script):
        command = [*READROOM, "bridge", *options, "--", *scripted(**script)]
        return connect(
            *command, version=version, capabilities=declares, env=env or {}, handshake=handshake
        )

    return start


def seen(result):
    return json.loads(result.text)


def tool_names(client):
    return [tool["name"] for tool in client.request("tools/list")["tools"]]


@upstream_eras
@pytest.mark.parametrize("capabilities", [NOTIFYING, {"resources": {}}], ids=["told", "polled"])
def test_lists_and_reads_cross_the_eras(bridge, era, theirs, capabilities):
    client = bridge(version=era, era=theirs, capabilities=capabilities, **ONE)
    assert client.handshake_result["instructions"] == "Scripted."
    assert [row["uri"] for row in client.resources()] == ["readroom://index", "a://1"]
    assert client.read("a://1")["text"] == "v1"
    with pytest.raises(Refused) as refused:
        client.read("a://2")
    assert refused.value.code == (-32602 if era == NEW else -32002)


@upstream_eras
@pytest.mark.parametrize("capabilities", [NOTIFYING, {"resources": {}}], ids=["told", "polled"])
def test_updates_cross_the_eras(bridge, era, theirs, capabilities):
    client = bridge(version=era, era=theirs, capabilities=capabilities, **ONE)
    client.resources()
    client.read("a://1")
    client.subscribe("a://1", list_changes=True)
    changed = [{"method": "notifications/resources/list_changed"}]
    client.tool("act", contents={"a://1": text("a://1", "v2")}, updated=["a://1"], send=changed)
    assert client.notice(UPDATED)["uri"] == "a://1"
    client.notice("notifications/resources/list_changed")
    assert client.joined("read_resource", uri="a://1") == "v2"


@pytest.mark.parametrize("fault", ["ignores", "dies_on"])
def test_a_server_that_fails_on_discover_still_works(bridge, fault):
    client = bridge(version=NEW, **{fault: ["server/discover"]}, **ONE)
    assert client.read("a://1")["text"] == "v1"


@pytest.mark.parametrize("banner", ["Server v1 started\n", "no line end: ", '{"level":"info"}\n'])
def test_a_banner_is_skipped_and_mentioned(bridge, banner):
    client = bridge(banner=banner, **ONE)
    assert client.read("a://1")["text"] == "v1"
    assert banner.strip() in client.stderr


def test_small_pages_are_joined_into_large_ones(bridge):
    rows = [{"uri": f"a://{n}", "name": "n"} for n in range(2500)]
    client = bridge(resources=rows, page=7)
    assert len(client.request("resources/list")["resources"]) == 1001
    assert client.resources()[1:] == rows


def test_a_list_whose_cursor_loops_is_ended(bridge):
    rows = [{"uri": f"a://{n}", "name": "n"} for n in range(2)]
    looping = {"resources": rows[:2], "tools": [{"name": "t"}], "nextCursor": ""}
    client = bridge(results={"resources/list": looping, "tools/list": looping})
    assert client.resources()[1:] == rows[:2]
    assert "never ends" in client.tool("list_resources").header
    listed = client.request("tools/list")
    assert (listed["tools"][0]["inputSchema"], "nextCursor" in listed) == (
        {"type": "object"},
        False,
    )


def test_a_part_that_is_never_answered_holds_up_no_other(bridge):
    client = bridge("--timeout", "2", ignores=["resources/templates/list", "tools/list"], **ONE)
    assert tool_names(client) == [
        "list_resources",
        "read_resource",
        "search_resources",
        "query_resources",
    ]
    assert "a://1:1: v1" in client.joined("search_resources", query="v1")
    assert "did not answer" in client.stderr


def noise_png():
    png = io.BytesIO()
    Image.effect_noise((20, 20), 50).save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()


PNG = noise_png()
EXTRA = {"_meta": {"k": [1]}, "unknown": {"deep": None}}
TEXT_AND_PNG = [*text("a://both", "words", **EXTRA), {"uri": "a://both", "blob": PNG, **EXTRA}]


def test_faulty_entries_are_repaired_or_dropped_beside_a_valid_one(bridge):
    rows = [
        {"uri": "a://both", "name": "b", **EXTRA},
        {"uri": "a://repr", "size": None},
        {"name": "x"},
    ]
    assert bridge(resources=rows).resources()[1:] == [
        rows[0],
        {"uri": "a://repr", "name": "a://repr"},
    ]


def test_unknown_fields_and_methods_are_relayed(bridge):
    client = bridge(contents={"a://both": TEXT_AND_PNG}, results={"x/custom": {"odd": 1}})
    assert client.request("resources/read", uri="a://both")["contents"] == TEXT_AND_PNG
    assert client.request("x/custom") == {"odd": 1}


def test_url_safe_base64_is_repaired_with_one_warning(bridge):
    blob = base64.urlsafe_b64encode(b"\xff\xfe").decode()[:-1]
    client = bridge(contents={"a://urlsafe": [{"uri": "a://urlsafe", "blob": blob}]})
    assert [client.read("a://urlsafe")["blob"] for _ in range(2)] == ["//4=", "//4="]
    assert client.stderr.count("wrong alphabet") == 1


def test_a_picture_reaches_the_model_as_an_image_however_it_was_sent(bridge):
    contents = {
        "a://both": TEXT_AND_PNG,
        "a://hidden": text("a://hidden", PNG, mimeType="image/png"),
    }
    client = bridge(contents=contents)
    for uri in contents:
        result = client.tool("read_resource", uri=uri)
        assert result.images[0]["data"] == PNG
        assert PNG[:30] not in result.text


def test_invalid_json_is_left_as_it_was_sent(bridge):
    client = bridge(
        contents={"a://repr": text("a://repr", "{'a': 1}", mimeType="application/json")}
    )
    assert client.joined("read_resource", uri="a://repr") == "{'a': 1}"


def test_a_servers_uri_keeps_a_query_that_looks_like_a_selector(bridge):
    client = bridge(contents={"a://%E6%9D%B1?line=1": text("x://other", "opaque")})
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


@pytest.fixture
def events(bridge):
    """A bridged server with a template, and a tool whose name clashes with ours."""
    return bridge(
        capabilities={"resources": {}, "completions": {}},
        templates=[{"uriTemplate": "ev://t/{topic}", "name": "Event topics"}],
        results={"completion/complete": {"completion": {"values": ["news"]}}},
        contents={"ev://t/a%2Fb": text("ev://t/a%2Fb", "unlisted")},
        tools=[{"name": "read_resource", "inputSchema": {"type": "object"}}],
    )


def test_a_templates_completions_are_listed_as_resources(events):
    assert events.resources()[1] == {"uri": "ev://t/news", "name": "Event topics news"}


def test_a_server_keeps_a_tool_name_that_clashes_with_ours(events):
    assert seen(events.tool("read_resource"))["params"]["name"] == "read_resource"
    assert {"readroom_read_resource", "read_event_topics"} < set(tool_names(events))


def test_a_template_is_read_through_its_own_tool(events):
    assert events.tool("read_event_topics", topic="a/b").content == "unlisted"


def test_a_resource_link_gains_the_call_that_reads_it(events):
    link = {"type": "resource_link", "uri": "ev://t/a%2Fb", "name": "x"}
    first, hint = events.tool("act", result={"content": [link]}).raw["content"]
    assert first == link
    assert hint["text"].endswith('call readroom_read_resource {"uri": "ev://t/a%2Fb"}')


def test_over_readroom_there_is_one_index_and_one_set_of_tools(connect, docs, era):
    client = connect(*READROOM, "bridge", "--", *READROOM, "serve", docs, version=era)
    assert tool_names(client) == [
        "list_resources",
        "read_resource",
        "search_resources",
        "query_resources",
    ]
    assert [row["uri"] for row in client.resources()] == ["readroom://index"]


def test_a_cache_hint_is_honoured_until_a_change_is_notified(bridge):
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
def test_a_servers_request_reaches_an_older_client_whatever_the_servers_era(bridge, theirs, method):
    client = bridge(era=theirs, declares={"sampling": {}, "elicitation": {}, "roots": {}})
    question = {"method": method, "params": {"about": "x"}}
    how = (
        {"needs": {"q": question}}
        if theirs == "new"
        else {"send": [{"id": "q", **question}], "replies": 1}
    )
    call = client.send("tools/call", name="act", arguments=how)
    asked = client.wait_for(lambda message: message.get("method") == method)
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


def test_a_newer_client_with_callbacks_falls_back_to_an_older_servers_era(bridge, tmp_path):
    journal = tmp_path / "journal"
    client = bridge(version=NEW, declares={"roots": {}}, handshake=False, journal=str(journal))
    with pytest.raises(Refused, match="initialize"):
        client.handshake()
    client.version = OLD
    client.handshake()
    client.tool("act")
    sent = [json.loads(line) for line in journal.read_bytes().splitlines()]
    (hello,) = (message["params"] for message in sent if message["method"] == "initialize")
    assert (hello["capabilities"], hello["clientInfo"]["name"]) == ({"roots": {}}, "tests")


def test_a_server_that_crashes_is_restarted_with_its_subscriptions(bridge, tmp_path):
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
    assert slow not in [message.get("id") for message in client.unread]
    client.write(
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow}}
    )


@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX shell")
@pytest.mark.parametrize("how", ["closed", "killed", "abandoned"])
def test_no_process_is_left_when_the_client_goes(connect, scripted, how):
    server = shlex.join(map(str, scripted(exit_delay=600, ignores=["x/never"])))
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
