import asyncio
import contextlib
import json
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from harness import NEW, OLD, PATIENCE, ROOT, SERVERS, Refused, make
from mcp.server.mcpserver.exceptions import ResourceError

import readroom
from readroom import Room
from readroom.sources.functions.return_values import JSON, TypeMismatch, to_body

UPDATED = "notifications/resources/updated"
INVENTORY = ROOT / "examples" / "inventory" / "server.py"


@pytest.fixture
def room(connect, docs, era):
    return connect(sys.executable, SERVERS / "room_of_everything.py", docs, version=era)


def test_the_package_exports_only_what_is_documented():
    assert readroom.__all__ == ["NotFound", "Room"]
    assert issubclass(Room, mcp.server.MCPServer)


@pytest.mark.parametrize("before", ["", "gc.disable()", "gc.freeze()"])
def test_importing_room_leaves_the_collector_as_it_was(before):
    state = "gc.isenabled(), gc.get_freeze_count() > 0"
    code = f"import gc\n{before}\nwas = {state}\nfrom readroom import Room\nprint(was == ({state}))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], timeout=PATIENCE).strip() == b"True"
    )


def as_json(value, stamp=False):
    body = to_body(value, JSON, stamp, "x://y")
    return json.loads(body.read(0, body.size), parse_float=str)


def test_database_rows_become_json_objects():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        assert as_json(database.execute("SELECT 1 AS a").fetchall()) == [{"a": 1}]


def test_an_object_that_is_not_data_is_refused():
    with pytest.raises(TypeMismatch, match="class Image, which is not data"):
        as_json(mcp.server.mcpserver.Image(data=b""))


def test_a_timestamp_changes_nothing_else_in_json_text():
    exact = "12345678901234567.89"
    cases = {f' {{"n": {exact}}}': {"n": exact}, f"[{exact}]": {"data": [exact]}, "{ }": {}}
    for text, wanted in cases.items():
        stamped = as_json(text, stamp=True)
        assert stamped.pop("generated_at") and stamped == wanted


def test_a_returned_value_gets_the_right_type(room):
    def strict(text):
        return json.loads(text, parse_constant=pytest.fail)

    for kind, expected in {
        "dict": {"市": "東京", "on": "2027-01-02", "price": "1.10"},
        "nan": [None, {"x": None}],
        "model": {"city": "大阪"},
        "none": None,
        "surrogate": ["?.txt"],
    }.items():
        item = room.read(f"value://{kind}")
        assert (item["mimeType"], strict(item["text"])) == ("application/json", expected)
    assert "東京" in room.read("value://dict")["text"]
    assert room.read("value://gif")["mimeType"] == "image/gif"
    assert room.read("value://bytes")["mimeType"] == "application/octet-stream"
    assert re.fullmatch(r"generated_at: \S+\n\nbody", room.read("stamped://text")["text"])


def test_a_returned_path_is_read_as_a_large_file(room, docs):
    make(docs, {"big.log": "行の内容です\n".encode("cp932") * 800_000})
    assert room.read("value://path")["text"].startswith("This is an overview")
    assert room.read("value://path?line=-1")["text"] == "行の内容です\n"
    assert room.tool("read_value", kind="path").more[0] == "read_resource"


def test_a_failure_shows_clients_no_internal_detail(room, docs):
    not_found = -32602 if room.version == NEW else -32002
    for uri, code, said in [
        ("value://absent", not_found, "there is no such kind"),
        ("value://gone", not_found, "value://gone was not found"),
        ("nothing://here", not_found, "was not found"),
        ("value://KeyErrorDetail", -32603, "its function failed"),
        ("wrong://repr", -32603, "Return the dict or list itself"),
        ("day://someday", -32602, "`day` cannot be 'someday'"),
    ]:
        with pytest.raises(Refused, match=said) as refused:
            room.read(uri)
        assert refused.value.code == code
        assert str(docs) not in refused.value.message
        assert "KeyError:" not in refused.value.message
        assert said in room.tool("read_resource", uri=uri).text
    room.close()
    assert "KeyError" in room.stderr
    assert all(said in room.stderr for said in ("a banner", "a handler prints", "a library"))


def test_arguments_are_decoded_once_on_every_route(room):
    for spelled, meant in {"caf%C3%A9%20noir": "café noir", "a+b": "a+b", "%2520": "%20"}.items():
        assert room.read(f"q://s/{spelled}")["text"] == meant
        assert room.tool("read_echo", v=meant).content == meant
    assert room.read("Q://s/x")["text"] == "x"
    assert room.read("q://s/fixed")["text"] == "added by hand"
    assert room.tool("read_echo", v="a/b").header.startswith("q://s/a%2Fb ")
    assert room.tool("read_note", p="a/b #1?%41.md").content == "a/b #1?%41.md"


def test_arguments_are_converted_to_their_declared_types(room):
    for query, expected in {"": [10, None, 1], "?grep=x&tail=3&level=2": [3, "x", 2]}.items():
        assert json.loads(room.read("log://app" + query)["text"]) == expected
    assert json.loads(room.tool("read_app_log", tail="5", grep=None).content) == [5, None, 1]


def test_an_argument_that_could_leave_a_folder_is_refused_by_default(room):
    for bad in ("../x", "/etc/passwd", "C:\\x", "a\0b"):
        assert "`p` may not" in room.tool("read_note", p=bad).text
        assert room.tool("read_unguarded", p=bad).content == bad
    with pytest.raises(Refused, match="not found"):
        room.read("file://notes/%2E%2E/x")


def test_a_templates_values_are_listed_as_resources(room):
    listed = {row["uri"]: row["name"] for row in room.resources()}
    assert listed["geo://jp/%E4%BA%AC%E9%83%BD"] == "place jp 京都"
    assert {"geo://fr/Lyon", "day://latest", "day://2027-01-01", "q://s/fixed"} <= set(listed)


def test_a_templates_variables_complete(room):
    def complete(template, name, typed, **others):
        reference, argument = (
            {"type": "ref/resource", "uri": template},
            {"name": name, "value": typed},
        )
        asked = {"ref": reference, "argument": argument, "context": {"arguments": others}}
        return room.request("completion/complete", **asked)["completion"]["values"]

    assert complete("day://{day}", "day", "2027") == ["2027-01-02", "2027-01-01"]
    assert complete("geo://{country}/{town}", "town", "神", country="jp") == ["神戸"]
    assert complete("q://s/{v}", "v", "") == ["the server's own"]


def test_a_template_gets_a_tool_with_a_flat_schema(room):
    tools = {tool["name"]: tool for tool in room.request("tools/list")["tools"]}
    assert tools["read_app_log"]["inputSchema"] == {
        "type": "object",
        "properties": {
            "tail": {"type": "integer"},
            "grep": {"type": "string"},
            "level": {"type": "integer", "description": "One of: 1, 2."},
        },
    }


def test_a_room_keeps_a_tool_name_that_clashes_with_ours(room):
    tools = [tool["name"] for tool in room.request("tools/list")["tools"]]
    assert "readroom_search_resources" in tools
    assert room.tool("search_resources").text == "the server's own \udc93"


def test_an_alias_reads_its_target_with_the_cache_hint(room):
    reply = room.request("resources/read", uri="day://latest")
    assert reply["contents"][0]["text"] == "Saturday"
    assert reply.get("ttlMs") == (1500 if room.version == NEW else None)


def test_changes_reach_subscribers_of_the_uri_its_alias_and_the_list(room):
    room.resources()
    room.subscribe("day://latest", "value://dict", list_changes=True)
    room.tool("add_day", new="2027-01-03")
    assert room.notice(UPDATED)["uri"] == "day://latest"
    room.notice("notifications/resources/list_changed")
    assert room.read("day://latest")["text"] == "Sunday"
    assert room.tool("through_context", uri="value://dict").text.startswith("application/json {")
    assert room.notice(UPDATED)["uri"] == "value://dict"


def test_slow_functions_block_nothing_else(room):
    waiting = [room.send("resources/read", uri=f"slow://{n}") for n in range(60)]
    assert room.read("q://s/quick")["text"] == "quick"
    room.tool("open_gate")
    assert {room.reply(one)["result"]["contents"][0]["text"] for one in waiting} == {"True"}


def test_pages_of_generated_content_come_from_one_snapshot(room):
    assert room.joined("read_resource", uri="fleeting://text") == "read 0 of many\n" * 3000
    found = room.joined("readroom_search_resources", query="of many", filter="fleeting://")
    assert found.count(": read 2 of many") == 3000  # The first result had read 1 as a passage.


def test_a_search_limits_how_many_functions_it_calls(room):
    pages = room.pages("readroom_search_resources", query="number", filter="item://")
    assert [page.content.count("item://") for page in pages] == [50, 50, 20]
    assert "so it skipped item://" in pages[0].header
    assert "not listed" in pages[-1].header


def test_a_snapshot_that_is_gone_says_to_start_again(connect, docs):
    command = sys.executable, SERVERS / "room_of_everything.py", docs
    tool, arguments = connect(*command).tool("read_resource", uri="fleeting://text").more
    assert "Start again" in connect(*command).tool(tool, **arguments).text


@pytest.mark.parametrize(
    ("method", "params"), [("resources/list", {}), ("resources/read", {"uri": "config://runtime"})]
)
def test_a_bare_request_from_a_shell_is_answered(method, params):
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    done = subprocess.run(
        [sys.executable, INVENTORY], input=request.encode(), capture_output=True, timeout=PATIENCE
    )
    assert "config://runtime" in str(json.loads(done.stdout)["result"])


def test_a_bad_line_fails_alone(connect):
    client = connect(sys.executable, INVENTORY, version=NEW)
    client.write(b"{oops\n")
    assert client.wait_for(lambda m: "error" in m)["error"]["code"] == -32700
    assert client.resources()


def test_both_eras_share_a_pipe(connect):
    client = connect(sys.executable, INVENTORY, version=NEW)
    client.subscribe("status://current")
    client.version = OLD
    assert client.handshake()["capabilities"]["resources"] == {
        "subscribe": True,
        "listChanged": True,
    }
    for row in client.resources():
        assert client.read(row["uri"])["mimeType"] == row["mimeType"]
    assert "generated_at" in json.loads(client.read("status://current")["text"])
    assert "01 March 2020" in client.tool("read_daily_report", date="2020-03-01").content
    assert client.close() == 0


def test_contradictions_are_refused_at_registration():
    def text() -> str: ...
    def data() -> dict[str, int] | None: ...
    def file() -> Path: ...
    def dated(date: str) -> str: ...

    for function, uri, options, said in [
        (text, "a://b", {"mime_type": "image/png"}, "Return the bytes themselves"),
        (data, "a://b", {"mime_type": "text/csv"}, "Leave mime_type out"),
        (file, "a://b", {"stamp": True}, "stamp=True"),
        (dated, "a://{date}", {"values": {"day": []}}, "Its variables are: date"),
        (dated, "a://{day}", {}, "Mismatch"),
    ]:
        with pytest.raises((TypeError, ValueError), match=said):
            Room("x").resource(uri, **options)(function)


def test_the_decorator_returns_the_function_itself():
    def text() -> str: ...

    assert Room("x").resource("a://b")(text) is text


def test_a_subclass_that_guards_reads_still_guards_every_route():
    class Guarded(Room):
        async def read_resource(self, uri, context=None):
            if "secret" in uri:
                raise ResourceError("not for you")
            return await super().read_resource(uri, context)

    room = Guarded("guarded")
    room.resource("a://{name}", name="one")(lambda name: {"name": name})

    async def use():
        async with mcp.Client(room) as client:
            assert (await client.read_resource("a://b")).contents[0].mime_type == "application/json"
            with pytest.raises(mcp.MCPError, match="not for you"):
                await client.read_resource("a://secret")
            refused = await client.call_tool("read_one", {"name": "secret"})
            assert "not for you" in refused.content[0].text

    asyncio.run(use())


@pytest.mark.parametrize("page", ["README.md", "docs/guide/library.md"])
def test_the_examples_in_the_docs_run_and_all_that_they_list_reads(connect, tmp_path, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    code = "\n".join(blocks).replace("room.run()", "pass") + "\nroom.run()\n"
    make(tmp_path, {"server.py": code, "docs/a.md": "a", "logs/app.log": "b"})
    client = connect(sys.executable, "server.py", cwd=tmp_path)
    listed = client.resources()
    assert len(listed) > 2
    for row in listed:
        assert not client.tool("read_resource", uri=row["uri"]).is_error
