"""Editing keeps all else in a file. The readers that judge this are not the editors."""

import json
import random
from pathlib import Path

import pytest

from readroom.client.config import files
from readroom.core.errors import SetupError
from readroom.install import clients, entries, wrapping
from readroom.install.config_file import ConfigFile
from readroom.install.launch import Launch

APPS = clients.known()
FILES = {"cursor": "c.json", "codex": "c.toml", "continue": "c.yaml", "opencode": "o.json"}
WORDS = ["-y", "a b", "資料", 'say "hi"', "C:\\x", "# no", "// no", "[x]", "yes", "a: b", "😀", ""]


@pytest.fixture(autouse=True)
def backups(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: tmp_path / "state")


def quoted(value):
    return json.dumps(value, ensure_ascii=False)


def jsonc_file(pick, servers):
    step, trailing = pick.choice(["  ", "    ", "\t"]), pick.random() < 0.4

    def spell(value, indent):
        if not isinstance(value, dict) or pick.random() < 0.2:
            return quoted(value)
        text = "{"
        for at, (key, one) in enumerate(value.items(), 1):
            text += f"\n{indent}{step}/* above, }} */" * (pick.random() < 0.2)
            text += f"\n{indent}{step}{quoted(key)}: {spell(one, indent + step)}"
            text += "," * (trailing or at < len(value)) + " // beside," * (pick.random() < 0.3)
        return f"{text}\n{indent}}}"

    return "// top\n" + spell({"a": 1, "mcpServers": servers, "z": {"k": "値"}}, "")


def toml_file(pick, servers):
    def inline(fields):
        return "{ " + ", ".join(f"{k} = {quoted(v)}" for k, v in fields.items()) + " }"

    text = '# top\nnote = """\n[mcp_servers.no]\n"""\n'
    for name, fields in servers.items():
        text += f"\n# about {name}\n[mcp_servers.{name}]"
        for key, one in fields.items():
            long = "[\n" + "".join(f"  {quoted(word)}, # why\n" for word in one) + "]"
            spelled = long if isinstance(one, list) and pick.random() < 0.5 else quoted(one)
            text += f"\n{key} = {spelled}" + " # beside" * (pick.random() < 0.3)
        text += "\n"
    return text + pick.choice(["# end", f"\n# about z\n[[z]]\nk = {inline({'a': 1})}"])


def yaml_file(pick, servers):
    text, pad = "# top\nname: mine\nmcpServers:", pick.choice(["", "  ", "    "])
    for name, fields in servers.items():
        text += f"\n{pad}# about {name}\n{pad}- name: {name}"
        for key, one in fields.items():
            long = "".join(f"\n{pad}    - {quoted(word)} # why" for word in one)
            spelled = long if isinstance(one, list) and pick.random() < 0.5 else f" {quoted(one)}"
            text += f"\n{pad}  {key}:{spelled}" + " # beside" * (pick.random() < 0.3)
    return text + pick.choice(["", "\n# end", "\n\n# about z\nz: |\n  - text"])


def change(path, act):
    document = ConfigFile(path)
    act(document)
    document.save()
    return {name: one.fields for name, one in files.entries(str(path)).items()}


@pytest.mark.parametrize(
    ("client", "write"), [("cursor", jsonc_file), ("codex", toml_file), ("continue", yaml_file)]
)
def test_install_or_wrap_then_uninstall_gives_back_the_same_bytes(tmp_path, client, write):
    app, path = APPS[client], tmp_path / FILES[client]

    def round_trip(pick):
        servers = {
            f"s{at}": {"command": "npx", "args": pick.sample(WORDS, pick.randint(1, 3))}
            for at in range(pick.randint(1, 3))
        }
        text = write(pick, servers) + pick.choice(["", "\n", "\n\n"])
        text = text.replace("\n", pick.choice(["\n", "\r\n"]))
        original = text.encode(pick.choice(["utf-8", "utf-8-sig", "utf-16"]))
        path.write_bytes(original)
        fields = entries.build(app, Launch("new", ["/p", *pick.sample(WORDS, 4)], {"K": "v"}))
        found = change(path, lambda d: entries.add(app, d, "new", fields, False))
        assert found["new"].items() >= fields.items()
        assert list(found) == [*servers, "new"]
        change(path, lambda d: d.drop(entries.find(app, d, "new")))
        assert path.read_bytes() == original
        name = pick.choice(list(servers))
        found = change(path, lambda d: wrapping.wrap(app, d, entries.find(app, d, name), []))
        assert found[name]["args"][5:] == ["bridge", "--", "npx", *servers[name]["args"]]
        change(path, lambda d: wrapping.unwrap(app, d, entries.find(app, d, name)))
        assert path.read_bytes() == original

    for seed in range(25):
        round_trip(random.Random(seed))


@pytest.mark.parametrize(
    ("client", "text"),
    [
        *(
            (
                "cursor",
                quoted({"mcpServers": {"s": {"type": kind, "url": "U", "headers": {"A": "b"}}}}),
            )
            for kind in ("http", "streamableHttp", "streamable-http")
        ),
        ("cursor", '{"mcpServers": {"s": {"command": "x", "autoApprove": ["t"]}}}'),
        ("opencode", '{"mcp": {"s": {"type": "remote", "url": "U", "headers": {"A": "{env:B}"}}}}'),
        ("opencode", '{"mcp": {"s": {"type": "local", "command": ["x", "y"]}}}'),
        ("codex", '[mcp_servers.s]\nurl = "U"\nbearer_token_env_var = "T"\nhttp_headers.A = "b"\n'),
        ("codex", '[mcp_servers.s]\nurl = "U"\n\n[mcp_servers.s.http_headers]\nA = "b"\n'),
        ("codex", "mcp_servers = { s = { command = 'x', args = ['y'] } }\n"),
        ("codex", "[mcp_servers]\ns.command = 'x'\n"),
        (
            "continue",
            "mcpServers:\n- url: U\n  name: s\n  requestOptions:\n    headers:\n      A: b\n",
        ),
    ],
)
def test_every_shape_of_entry_is_restored_after_wrapping(tmp_path, client, text):
    app, path = APPS[client], tmp_path / FILES[client]
    path.write_text(text, "utf-8")
    found = change(path, lambda d: wrapping.wrap(app, d, entries.find(app, d, "s"), []))
    assert wrapping.is_wrapped(found["s"]) and "url" not in found["s"]
    change(path, lambda d: wrapping.unwrap(app, d, entries.find(app, d, "s")))
    assert files.parse(str(path), path.read_text("utf-8")) == files.parse(str(path), text)


def test_an_entry_wrapped_by_the_first_release_is_restored(tmp_path):
    app, path = APPS["cursor"], tmp_path / "c.json"
    args = [
        "-X",
        "readroom.wrapped=%7B%22v%22%3A1%7D",
        "-P",
        "-m",
        "readroom",
        "bridge",
        "--",
        "x",
        "y",
    ]
    path.write_text(quoted({"mcpServers": {"s": {"command": "/python", "args": args}}}), "utf-8")
    found = change(path, lambda d: wrapping.unwrap(app, d, ("mcpServers", "s")))
    assert found == {"s": {"command": "x", "args": ["y"]}}


@pytest.mark.parametrize(
    ("client", "text"),
    [
        *((client, "") for client in FILES),
        ("cursor", "// only this"),
        ("cursor", '{"mcpServers": null}'),
        ("cursor", '{"mcpServers": { // none\n}}'),
        ("codex", "mcp_servers = {}"),
        ("codex", "[mcp_servers]\n"),
        ("continue", "name: x\nmcpServers:\nmodels: []\n"),
        ("continue", "name: x\nmcpServers: [] # none\n"),
        ("continue", '{"name": "x"}'),
    ],
)
def test_a_first_server_can_be_added_replaced_and_removed(tmp_path, client, text):
    app, path = APPS[client], tmp_path / FILES[client]
    path.write_text(text, "utf-8")
    change(path, lambda d: entries.add(app, d, "s", {"command": "x"}, False))
    found = change(path, lambda d: entries.add(app, d, "s", {"command": "y"}, True))
    assert found["s"]["command"] == "y"
    assert change(path, lambda d: d.drop(entries.find(app, d, "s"))) == {}


def test_a_shift_jis_file_stays_so_and_gains_only_ascii(tmp_path):
    path, comment = tmp_path / "c.json", "// これは私の設定ファイルです。変更しないでください。\n"
    path.write_bytes(f"{comment}{{}}".encode("shift_jis"))
    found = change(path, lambda d: d.put(("mcpServers", "s"), {"command": "資料😀"}))
    assert found["s"]["command"] == "資料😀"
    assert path.read_bytes().removeprefix(comment.encode("shift_jis")).isascii()


def test_an_edit_that_would_reach_through_a_yaml_alias_is_refused(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text("shared: &all\n- name: a\nmcpServers: *all\n", "utf-8")
    with pytest.raises(SetupError, match="without changing something else"):
        entries.add(APPS["continue"], ConfigFile(path), "s", {"command": "x"}, False)


def test_a_file_changed_meanwhile_is_not_overwritten(tmp_path):
    path = tmp_path / "c.json"
    path.write_text("{}", "utf-8")
    document = ConfigFile(path)
    document.put(("a",), 1)
    path.write_text('{"theirs": 1}', "utf-8")
    with pytest.raises(SetupError, match="Another program changed"):
        document.save()
    assert path.read_text("utf-8") == '{"theirs": 1}'


def test_each_system_has_its_own_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    for name in ("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)

    def folder(system, client):
        return clients.known(system)[client].file(False).parent.relative_to(tmp_path).as_posix()

    assert folder("darwin", "vscode") == "Library/Application Support/Code/User"
    assert folder("darwin", "zed") == ".config/zed"
    assert folder("win32", "claude-desktop") == "AppData/Roaming/Claude"
    store = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming"
    (tmp_path / store).mkdir(parents=True)
    assert folder("win32", "claude-desktop") == f"{store}/Claude"
