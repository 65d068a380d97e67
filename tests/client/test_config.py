"""Addresses from command lines, URLs and clients' config files."""

import json
import random

import pytest
from harness import make

from readroom.client.address import Command, Remote
from readroom.client.addresses import in_config, of_command, of_url
from readroom.client.config import jsonc
from readroom.core.errors import SetupError

SECRET = "hunter2"
URL = "https://example.test/mcp"
STD = {"command": "run", "args": ["東京"], "env": {"K": "${KEY}"}}
OPENCODE = {"type": "local", "command": ["run", "東京"], "environment": {"K": "{env:KEY}"}}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.delenv("UNSET", raising=False)
    monkeypatch.chdir(tmp_path)

    def addresses(content, name="mcp.json", server=None, headers=()):
        make(tmp_path, {name: json.dumps(content) if isinstance(content, dict) else content})
        return in_config(name, server, headers)

    return addresses


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {"mcpServers": {"s": {**STD, "type": "local", "tools": ["*"]}}}),
        ("a.json", {"servers": {"s": {**STD, "env": {"K": "${env:KEY}"}}}}),
        ("a.json", {"mcp": {"servers": {"s": STD}}}),
        ("a.json", {"mcp": {"allowed": ["s"]}, "mcpServers": {"s": STD}}),
        ("a.json", {"mcp": {"s": OPENCODE}}),
        ("a.json", '// Zed\n{"context_servers": {/* , */ "s": ' + json.dumps(STD) + ",},}"),
        ("a.toml", '[mcp_servers.s]\ncommand="run"\nargs=["東京"]\nenv={K="hunter2"}\n'),
        ("a.yaml", "mcpServers:\n- name: s\n  command: run\n  args: [東京]\n  env:\n    K: ${KEY}"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_shape_gives_the_same_command(read, name, content, encoding):
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert read(saved, name) == [Command("s", ("run", "東京"), {"K": SECRET})]


@pytest.mark.parametrize(
    ("fields", "transport"),
    [
        *(({"type": t, "url": URL}, "http") for t in ("http", "streamableHttp", "streamable-http")),
        ({"httpUrl": URL}, "http"),
        ({"transport": {"type": "sse", "url": URL}}, "sse"),
        ({"type": "remote", "url": URL}, "auto"),
        ({"serverUrl": "${UNSET:-" + URL + "}"}, "auto"),
    ],
)
def test_every_spelling_of_a_url_is_read(read, fields, transport):
    entry = {**fields, "headers": {"A": "${KEY}", "B": "old"}, "alwaysAllow": ["t"]}
    assert read({"mcpServers": {"s": entry}}, headers=["b: new"]) == [
        Remote("s", URL, {"A": SECRET, "b": "new"}, transport, frozenset("t"))
    ]


def test_codex_headers_come_from_the_environment(read):
    text = f'[mcp_servers.s]\nurl="{URL}"\nbearer_token_env_var="KEY"\n'
    (remote,) = read(text + 'env_http_headers={A="KEY", B="UNSET"}', "config.toml")
    assert remote.headers == {"A": SECRET, "Authorization": f"Bearer {SECRET}"}


def test_the_workspace_is_the_project_of_the_file(read, tmp_path):
    entry = {"command": "run", "args": ["${workspaceFolder}", 8], "cwd": "sub"}
    (command,) = read({"servers": {"s": entry}}, "p/.vscode/mcp.json")
    assert command.argv == ("run", str(tmp_path / "p"), "8")
    assert command.cwd == str(tmp_path / "p" / "sub")


def test_only_this_project_adds_to_claude_codes_servers(read, tmp_path):
    projects = {
        str(tmp_path): {"mcpServers": {"a": {"command": "near"}}, "disabledMcpServers": ["b"]},
        str(tmp_path / "other"): {"mcpServers": {"c": STD}},
    }
    found = read({"mcpServers": {"a": STD, "b": STD}, "projects": projects})
    assert found == [Command("a", ("near",))]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (SECRET, "not an object"),
        ({"command": "run", "args": SECRET}, "not a list"),
        ({"command": "${UNSET}"}, "UNSET is not set"),
        ({"command": "${input:key}"}, "editor"),
        ({"url": f"ftp://{SECRET}"}, "URL is not valid"),
        ({"url": URL, "headers": {"A": f"{SECRET}\r\nB: c"}}, "line break"),
        ({**STD, "disabled": True}, "disabled"),
        ({**STD, "enabled": False}, "disabled"),
    ],
)
def test_an_unusable_entry_is_explained_and_blocks_no_other(read, entry, words):
    content = {"mcpServers": {"bad": entry, "good": STD}}
    assert [one.name for one in read(content) + read(content, server="good")] == ["good", "good"]
    with pytest.raises(SetupError, match=words) as caught:
        read(content, server="bad")
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", f'{{\n "a": "{SECRET}" "b"}}', "line 2, column 17"),
        ("a.toml", f"\na = {SECRET}\n", "line 2, column 5"),
        ("a.yaml", f"a: 1\nb: *{SECRET}\n", "line 2, column 4"),
        ("a.json", "[" * 5000, "deep"),
        ("a.json", "", "no MCP servers"),
    ],
)
def test_a_bad_file_is_explained_but_not_quoted(read, name, text, words):
    with pytest.raises(SetupError, match=words) as caught:
        read(text, name)
    assert SECRET not in str(caught.value)


def test_a_header_never_goes_to_several_servers(read):
    with pytest.raises(SetupError, match="--server"):
        read({"servers": {"a": {"url": URL}, "b": {"url": URL}}}, headers=["A: b"])


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("npx -y @scope/server-everything@1.2 hunter2", "server-everything"),
        ("uvx mcp-server-git==1.0", "mcp-server-git"),
        ("/bin/python3.12 -u dir/notes.py", "notes"),
        ("npx --token hunter2 package", "npx"),
        ("C:\\bin\\db.exe hunter2", "db"),
    ],
)
def test_a_command_is_named_for_its_program_or_package(line, name):
    assert of_command(line.split()).name == name


def test_a_url_is_named_for_its_host():
    assert of_url(f"https://me:{SECRET}@example.test:8/?{SECRET}").name == "example.test"


def test_a_header_takes_its_value_from_the_environment(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    remote = of_url(f"https://me:{SECRET}@example.test:8/?{SECRET}", ["A: x ${env:KEY}"])
    assert remote.headers == {"A": f"x {SECRET}"}


def test_a_malformed_header_is_refused_without_being_quoted():
    for header in (SECRET, f"Bearer {SECRET}: x", f"A: {SECRET}\nB: c"):
        with pytest.raises(SetupError) as caught:
            of_url(URL, [header])
        assert SECRET not in str(caught.value)


def test_spans_hold_their_values_whatever_the_comments():
    chance = random.Random(4)

    def gap():
        return chance.choice(["", " ", '// "},\r\n', "/* ] // */"])

    def write(depth):
        if depth == 0 or chance.random() < 0.2:
            value = chance.choice([None, True, -1.5, "//", '/*",]', "東"])
            return value, json.dumps(value)
        inner = [write(depth - 1) for _ in range(chance.randrange(4))]
        is_list = chance.random() < 0.5
        keys = ["" if is_list else f'"{at}"{gap()}:' for at in range(len(inner))]
        body = ",".join(gap() + keys[at] + gap() + one[1] + gap() for at, one in enumerate(inner))
        body += chance.choice(["", ","] if inner else [""]) + gap()
        if is_list:
            return [one for one, _ in inner], f"[{body}]"
        return {str(at): one for at, (one, _) in enumerate(inner)}, f"{{{body}}}"

    for _ in range(300):
        value, text = write(3)
        nodes = [jsonc.parse(text)]
        assert nodes[0].value == value
        for found in nodes:
            node = jsonc.outline(text, found.start)
            assert (node.value, node.end) == (found.value, found.end)
            assert jsonc.parse(text[node.start : node.end]).value == node.value
            for member in node.members:
                alone = jsonc.parse("{" + text[member.start : member.end] + "}")
                assert alone.value == {member.key: member.node.value}
                assert member.comma is None or text[member.comma] == ","
            nodes += [*node.items, *(member.node for member in node.members)]
