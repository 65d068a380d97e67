"""`readroom check` as it is run: its status, report, predictions and discretion."""

import json
import os
import shlex
import sys

import pytest
from harness import READROOM, ROOT, make, run
from server_scripts import PNG, REFUSAL, TEMPLATE, TOKEN, URI, blob, server, text, two

from readroom.check.prediction import predict_read
from readroom.client.addresses import of_url
from readroom.client.secrets import Secrets
from readroom.core import profiles

CLIENTS = {client.id: client for client in profiles.known()}


@pytest.fixture
def check(scripted):
    return lambda script, *options, **how: run("check", *options, "--", *scripted(**script), **how)


def report(*arguments):
    return json.loads(run("check", "--json", "--ignore=slow-start", *arguments).stdout)


@pytest.mark.parametrize(
    ("script", "options", "status"),
    [
        (server(tools=[]), [], 0),
        (server(tools=[]), ["--strict"], 1),
        (server(tools=[]), ["--client", "copilot"], 1),
        (server(tools=[]), ["--client", "gemini"], 0),
        (server(contents={}), [], 1),
        (server(contents={}), ["--ignore", "unreadable"], 0),
        (server(), ["--ignore", "no-such-rule"], 2),
        (server(dies_on=["initialize"]), [], 2),
        (server(ignores=["resources/read"]), ["--timeout", "0.3"], 1),
        (server(banner="flood\n" * 20_000), [], 1),
        (
            server(results={"resources/list": {"resources": 7}, "tools/list": {"tools": [{}]}}),
            [],
            1,
        ),
        (server(contents={URI: [None, {"text": 1, "_meta": 2, "mimeType": []}]}), [], 1),
    ],
)
def test_the_exit_status_reflects_the_findings(check, script, options, status):
    ended = check(script, *options)
    assert (ended.returncode, "Traceback" in ended.stderr) == (status, False)


def test_a_rule_is_explained_without_a_target():
    assert "json.dumps" in run("check", "--explain", "python-repr").stdout


def test_no_tool_is_called(check, tmp_path):
    journal = tmp_path / "journal"
    check(server(journal=str(journal)))
    assert b"resources/read" in journal.read_bytes()
    assert b"tools/call" not in journal.read_bytes()


@pytest.mark.parametrize("example", ["sample", "inventory/server.py", "novel/server.py"])
def test_our_own_servers_have_nothing_to_fix(example):
    path = ROOT / "examples" / example
    got = report(*([path] if path.is_dir() else ["--", sys.executable, path]))
    assert [one for one in got["findings"] if one["severity"] != "note"] == []
    assert {one["reach"] for one in got["predictions"]} == {got["resources"]}


def test_the_advised_bridge_removes_the_warnings(scripted):
    command = scripted(**blob(PNG, tools=[], templates=[TEMPLATE]))
    before = report("--", *command)
    assert len(before["findings"]) == 3
    assert report("--", *READROOM, "bridge", "--", *command)["findings"] == []
    if sys.platform != "win32":
        assert shlex.split(before["bridge"]) == ["readroom", "bridge", "--", *map(str, command)]


def test_a_long_list_is_sampled_and_says_so(docs):
    make(docs, {f"{number}.txt": "fine" for number in range(1200)})
    got = report(docs)
    assert (got["resources"], got["findings"]) == (1201, [])
    assert 150 < got["read"] <= 200
    assert "sample" in got["gaps"][0]


def test_predictions_follow_the_client_table(scripted):
    def predicted(script):
        rows = report("--", *scripted(**script))["predictions"]
        return {row["client"]: (row["attach"], row["reach"]) for row in rows}

    paged = predicted(two(page=1, tools=[]))
    wanted = {"gemini": (2, 2), "codex": (0, 2), "qwen": (2, 0), "goose": (None, 1)}
    assert paged.items() >= {**wanted, "copilot": (0, 0), "chatgpt": (None, None)}.items()
    assert predicted(two(era="new")).items() >= {"gemini": (0, 0), "codex": (0, 2)}.items()
    assert predicted(two(errors={"tools/list": REFUSAL}))["codex"] == (0, 0)


@pytest.mark.parametrize(
    ("client", "item", "is_listed", "form"),
    [
        ("codex", {"text": "日" * 13_000}, True, "whole"),
        ("codex", {"text": "日" * 14_000}, True, "over limit"),
        ("opencode", {"text": "\n" * 2001}, True, "over limit"),
        ("gemini", {"text": "a"}, False, "nothing"),
        ("copilot", {"text": "a"}, True, "nothing"),
        ("chatgpt", {"text": "a"}, True, "unknown"),
        ("codex", {"blob": PNG, "mimeType": "image/png"}, True, "base64 text"),
        ("qwen", {"blob": PNG, "mimeType": "image/png"}, True, "image"),
    ],
)
def test_what_a_model_gets_of_one_read(client, item, is_listed, form):
    result = {"contents": [{"uri": URI, **item}]}
    (arrival,) = predict_read(CLIENTS[client], URI, result, is_listed=is_listed)
    assert arrival.form == form


@pytest.mark.parametrize("options", [["--github"], ["--json"]])
def test_no_secret_is_printed(scripted, options):
    given, passed = "opaque-given-value", "opaque-passed-value"
    leaks = f"{TOKEN} {given} {passed} db://me:hunter2@host"
    script = text(TOKEN, tools=[], banner=f"{'x ' * 130}{TOKEN}\n{leaks}\n")
    script["resources"].append({"uri": "x://a/b?token=swordfish", "name": "b"})
    script["missing"] = {"error": {"code": -32002, "message": leaks}}
    command = [*scripted(**script), "--api-key", passed, "db://me:hunter2@host"]
    ended = run("check", *options, "--", *command, env={**os.environ, "SERVICE_TOKEN": given})
    assert "secret-in-content" in ended.stdout
    assert "SECRET_2" in ended.stdout
    for secret in (TOKEN[:12], given, passed, "hunter2", "swordfish"):
        assert secret not in ended.stdout + ended.stderr


def test_a_secret_in_the_stderr_of_a_failed_server_is_hidden():
    ended = run("check", "--", sys.executable, "-c", f"raise SystemExit('bad {TOKEN}')")
    assert (ended.returncode, "bad [hidden]" in ended.stderr) == (2, True)


def test_the_advice_holds_no_secret_of_a_url():
    url = "https://me:hunter2@host.invalid/s/a1b2c3d4e5f6a7b8c9d0e1/mcp?api_key=swordfish&v=2"
    line = Secrets.of(of_url(url)).command_line([url])
    assert [part for part in ("hunter2", "a1b2", "swordfish", "&v=2") if part in line] == ["&v=2"]


def test_a_servers_text_cannot_control_the_terminal_or_forge_an_annotation(check):
    hostile = "x://a/\x1b[2J%0A\n::error::forged ##[error]forged"
    ended = check(server(entry={"uri": hostile}), env={**os.environ, "GITHUB_ACTIONS": "true"})
    assert "\x1b" not in ended.stdout
    assert "##[" not in ended.stdout
    commands = [line for line in ended.stdout.splitlines() if line.lstrip().startswith("::")]
    assert commands[0].startswith("::error title=invalid-uri::")
    assert "%250A" in commands[0]
    assert all(" title=" in line for line in commands)
