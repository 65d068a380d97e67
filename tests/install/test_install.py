"""`readroom install` and `uninstall`, always under a temporary home folder."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import READROOM, make, run

from readroom.client.config import files as config
from readroom.core.errors import SetupError
from readroom.install import clients, launch

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX files.")
CURSOR = ".cursor/mcp.json"
ROOM = """from readroom import Room as R
room = R("r")
@room.resource("note://one")
def one() -> str:
    return "from the room"
room.run()
"""
PLAIN = """import json, sys
for line in sys.stdin:
    ask = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"resources": {}},
                       "serverInfo": {"name": "plain", "version": "1"}},
        "resources/list": {"resources": [{"uri": "note://one", "name": "one"}]},
        "resources/read": {"contents": [{"uri": "note://one", "text": open("data.txt").read()}]},
    }.get(ask["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in ask:
        print(json.dumps({"jsonrpc": "2.0", "id": ask["id"], **reply}), flush=True)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if re.match("XDG_|CODEX_|CLAUDE_|GEMINI_|COPILOT_|CLINE_|CONTINUE_", name):
            monkeypatch.delenv(name)
    home = make(tmp_path / "home", {})
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))
    files = {"資料 2/a.txt": "hello", "資料 2/b.log": "x", "r.py": ROOM, "plain.py": PLAIN}
    monkeypatch.chdir(make(tmp_path / "project", files | {"data.txt": "from the folder"}))
    return home


@pytest.fixture
def read(connect, home):
    """Start an entry from elsewhere with a bare PATH, and read through its tool."""

    def through(file, name, uri, tool="read_resource"):
        address = config.entries(str(file))[name].address()
        client = connect(*address.argv, cwd=home, env={"PATH": os.defpath, **address.env})
        return json.dumps(client.request("tools/call", name=tool, arguments={"uri": uri}))

    return through


def ok(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def refused(*arguments):
    done = run(*arguments)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    return done.stderr


def test_all_is_refused_when_no_client_is_found():
    assert "No client was found" in refused("install", "all", "資料 2")


def test_all_writes_only_to_the_clients_that_are_found(home):
    apps = clients.known()
    files = [app.file(False) for app in apps.values() if app.id != "qwen"]
    for file in files:
        make(file.parent, {file.name: ""})
    ok("install", "all", "docs=資料 2")
    for file in files:
        assert (
            config.entries(str(file))["docs"].address().argv[-1]
            == f"docs={os.path.abspath('資料 2')}"
        )
    assert not (home / ".qwen").exists()
    ok("uninstall", "all", "docs")
    assert not any(config.entries(str(file)) for file in files)


def test_a_relative_japanese_path_and_its_options_work_from_anywhere(home, read):
    done = ok("install", "cursor", "docs=資料 2", "--exclude", "*.log", "--tool-prefix", "my")
    assert str(home / CURSOR) in done.stderr and "room://docs/a.txt" in done.stderr
    assert "hello" in read(home / CURSOR, "docs", "room://docs/a.txt", "my_read_resource")
    assert "not found" in read(home / CURSOR, "docs", "room://docs/b.log", "my_read_resource")


def test_a_second_run_changes_nothing(home):
    ok("install", "cursor", "docs=資料 2")
    before = (home / CURSOR).read_bytes()
    assert "up to date" in ok("install", "cursor", "docs=資料 2").stderr
    assert (home / CURSOR).read_bytes() == before


def test_a_different_entry_is_written_only_with_force(home):
    ok("install", "cursor", "docs=資料 2")
    before = (home / CURSOR).read_bytes()
    assert "--force" in refused("install", "cursor", "docs=.")
    assert "+++" in ok("install", "cursor", "docs=.", "--force", "--dry-run").stdout
    assert (home / CURSOR).read_bytes() == before
    ok("install", "cursor", "docs=.", "--force")
    assert (home / CURSOR).read_bytes() != before


@pytest.mark.parametrize(
    ("client", "file", "text"),
    [
        ("cursor", CURSOR, '{\n  "a" 1}'),
        ("codex", ".codex/config.toml", "a = 1\nb = = 2\n"),
        ("continue", ".continue/config.yaml", "a: 1\nb: c: d\n"),
    ],
)
def test_a_file_that_does_not_parse_is_left_alone(home, client, file, text):
    make(home, {file: text})
    assert "line 2, column" in refused("install", client, "資料 2")
    assert (home / file).read_text("utf-8") == text


@pytest.mark.parametrize("target", [["r.py"], ["--", sys.executable, "r.py"]])
def test_a_room_gets_no_bridge(home, read, target):
    ok("install", "cursor", *target)
    assert "bridge" not in config.entries(str(home / CURSOR))["r"].address().argv
    assert "from the room" in read(home / CURSOR, "r", "note://one")


@posix_only
def test_a_launcher_finds_its_interpreter_and_its_relative_paths(home, read, monkeypatch):
    make(
        home,
        {
            "a/launcher": "#!/usr/bin/env runtime\n",
            "b/runtime": f'#!/bin/sh\nexec "{sys.executable}" "$2"\n',
        },
    )
    for program in ("a/launcher", "b/runtime"):
        (home / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/a:{home}/b:{os.defpath}")
    ok("install", "cursor", "--", "launcher", "plain.py")
    assert "from the folder" in read(home / CURSOR, "launcher", "note://one")


def test_a_server_that_does_not_start_is_not_written(home):
    assert "Nothing was written" in refused(
        "install", "cursor", "--", sys.executable, "-c", "exit(3)"
    )
    assert not (home / CURSOR).exists()


def test_wrapping_keeps_approvals_and_uninstall_restores_the_file(home):
    entry = {
        "command": sys.executable,
        "args": ["plain.py"],
        "env": {"K": "v"},
        "autoApprove": ["t"],
    }
    text = json.dumps({"mcpServers": {"s": entry}}, indent=4)
    make(home, {CURSOR: text})
    assert "note://one" in ok("install", "cursor", "--wrap", "s").stderr
    wrapped = config.entries(str(home / CURSOR))["s"].address()
    assert "bridge" in wrapped.argv and wrapped.env == {"K": "v"} and wrapped.auto_approve == {"t"}
    assert "up to date" in ok("install", "cursor", "--wrap", "s").stderr
    ok("uninstall", "cursor", "s")
    assert "--force" in refused("uninstall", "cursor", "s")
    assert (home / CURSOR).read_text("utf-8") == text


def test_a_secret_is_not_written_to_a_project_file():
    url = "postgresql://me:pw1x9@127.0.0.1:1/db"
    assert "password" in refused("install", "cursor", url, "--project")
    command = ["--", sys.executable, "plain.py", "--token", "abc123def456"]
    assert "password" in refused("install", "cursor", "--project", *command)
    assert not os.path.exists(CURSOR)


def test_a_diff_shows_no_secret(home):
    url = "postgresql://me:pw1x9@127.0.0.1:1/db"
    make(home, {CURSOR: '{"mcpServers": {"s": {"command": "x", "env": {"A": "theirs-77"}}}}'})
    diff = ok("install", "cursor", url, "--dry-run").stdout
    assert "READROOM_DATABASE_1" in diff and "pw1x9" not in diff and "theirs-77" not in diff


@pytest.mark.parametrize(
    "word",
    [
        *("DB_PASS=Tr0ub4dor", "MYSQL_PWD=Tr0ub4dor", "GITLAB_PAT=Tr0ub4dor", "--pass=Tr0ub4dor"),
        *("Server=db;Uid=sa;Pwd=Tr0ub4dor;", "X-Api-Key:Tr0ub4dor", "x://me:Tr0ub4dor@${HOST}/"),
        *("--primary-key=Tr0ub4dor", "DERBYPASSWORD=Tr0ub4dor", "--token=${T:-Tr0ub4dor}"),
        *("--password=x&Tr0ub4dor", "Authorization: Token Tr0ub4dor", "X-Api-Key: abcdefabcdef"),
        *("URL=https://example.com/Tr0ub4dorTr0ub4dorTr0ub4dor/mcp", "--password=plain.py"),
        "https://example.com/mcp?code=Tr0ub4dor+Tr0ub4dor+Tr0ub4dor==",
    ],
)
def test_each_spelling_of_a_secret_is_kept_out_of_a_project_file(word):
    said = refused("install", "cursor", "--project", "--", sys.executable, "plain.py", word)
    assert "may hold a password" in said and "Tr0ub4dor" not in said


def test_what_only_resembles_a_secret_goes_into_a_project_file(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    make(Path(), {"postgres-notes/a.md": ""})
    words = ["--sort-key", "name", "--auth", "none", "--bypass=cache", "postgres-notes"]
    words += ["acme/mcp-auth:1.4.2", "redis://valkey:6379/0", "auth:8080", "MAX_TOKEN_COUNT=10000"]
    words += ["https://example.com/" + "%E8%A8%AD" * 4, "AUTH_URL=https://login.example.com"]
    command = ["--env", "LEVEL=debug", "--", sys.executable, "plain.py", *words]
    ok("install", "cursor", "--project", *command)
    assert config.entries(CURSOR)["plain"].address().env == {"LEVEL": "debug"}


def test_a_diff_hides_a_value_with_braces(home):
    entry = {"command": "x", "env": {"A": "Tr0ub{4dor", "B": '{"k":"Tr0ub"}', "C": "${env:C}"}}
    make(home, {CURSOR: json.dumps({"mcpServers": {"s": entry}})})
    diff = ok("install", "cursor", "--wrap", "s", "--dry-run").stdout
    assert "${env:C}" in diff and "Tr0ub" not in diff


def test_a_server_that_needs_the_shells_key_is_installed_only_with_it(home, monkeypatch):
    make(Path(), {"needs.py": "import os; os.getenv('MY_API_KEY') or exit('no key')\n" + PLAIN})
    monkeypatch.setenv("MY_API_KEY", "abcdefgh123")
    command = ["--", sys.executable, "needs.py"]
    assert re.search("(?s)stderr:\nno key.*--env NAME", refused("install", "cursor", *command))
    assert "Use --env NAME" in refused("install", "cursor", "--env", "A=${MY_API_KEY}", *command)
    assert not (home / CURSOR).exists()
    ok("install", "cursor", "--env", "MY_API_KEY", *command)
    entry = json.loads((home / CURSOR).read_bytes())["mcpServers"]["needs"]
    assert entry["env"] == {"MY_API_KEY": "${env:MY_API_KEY}"}


def test_a_relative_command_in_a_config_file_starts_from_anywhere(home, read):
    entry = {"command": sys.executable, "args": ["plain.py"]}
    make(Path(), {"theirs.json": json.dumps({"mcpServers": {"rel": entry}})})
    ok("install", "cursor", "--config", "theirs.json")
    assert "from the folder" in read(home / CURSOR, "rel", "note://one")


def test_a_full_width_space_is_not_json(home):
    make(home, {CURSOR: '{\n\u3000"mcpServers": {}}'})
    assert "line 2, column 1" in refused("install", "cursor", "docs=資料 2")


@posix_only
def test_a_config_file_keeps_its_link_and_permissions(home):
    real = make(home, {"dotfiles/mcp.json": "{}", ".cursor/other": ""}) / "dotfiles/mcp.json"
    real.chmod(0o640)
    (home / CURSOR).symlink_to(real)
    ok("install", "cursor", "docs=資料 2")
    assert (home / CURSOR).is_symlink() and "docs" in config.entries(str(real))
    assert real.stat().st_mode & 0o777 == 0o640


@posix_only
def test_the_backup_is_a_private_copy(home):
    make(home, {"dotfiles/mcp.json": "{}", ".cursor/other": ""})
    (home / "dotfiles/mcp.json").chmod(0o640)
    (home / CURSOR).symlink_to(home / "dotfiles/mcp.json")
    backup = ok("install", "cursor", "docs=資料 2").stderr.split("as it was: ")[1].splitlines()[0]
    assert (home / backup).read_bytes() == b"{}" and os.stat(backup).st_mode & 0o777 == 0o600


@pytest.mark.parametrize("prefix", ["uv/archive-v0/x", "pipx/x", "pip-build-env-x/overlay"])
def test_a_temporary_environment_is_refused(home, monkeypatch, prefix):
    make(home, {"pipx/CACHEDIR.TAG": ""})
    monkeypatch.setattr(sys, "prefix", str(home / prefix))
    with pytest.raises(SetupError, match="uv tool install"):
        launch.python()


def test_a_token_reaches_a_url_by_reference_and_through_a_wrapped_entry(home, monkeypatch):
    token = "made-up-token-0123456789-0123456789"
    monkeypatch.setenv("TEAM", token)
    command = [*READROOM, "serve", "docs=資料 2", "--http", "127.0.0.1:0"]
    env = {**os.environ, "READROOM_TOKEN": token}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = next(m[0] for line in server.stderr if (m := re.search(r"http://\S+/mcp", line)))
            install = ("install", "cursor", url, "--project", "--header")
            assert "token" in refused(*install, f"Authorization: Bearer {token}")
            assert "room://docs/a.txt" in ok(*install, "Authorization: Bearer ${TEAM}").stderr
            assert token not in Path(CURSOR).read_text("utf-8")

            entry = {"url": url, "headers": {"Authorization": f"Bearer {token}"}, "timeout": 9}
            text = json.dumps({"mcpServers": {"s": entry}}, indent=2)
            make(home, {CURSOR: text})
            assert token not in ok("install", "cursor", "--wrap", "s", "--dry-run").stdout
            assert "room://docs/a.txt" in ok("install", "cursor", "--wrap", "s").stderr
            ok("uninstall", "cursor", "s")
            assert (home / CURSOR).read_text("utf-8") == text
        finally:
            server.kill()
