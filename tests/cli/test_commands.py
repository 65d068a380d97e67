"""`ls`, `read`, `search` and `watch`, through pipes and through a real terminal."""

import base64
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from harness import PATIENCE, READROOM, ROOT, make, run
from rich.cells import cell_len

from readroom.catalog.catalog import Catalog
from readroom.catalog.tail import Change, Follower
from readroom.cli.target import Target
from readroom.core.call import Call

INVENTORY = ["--", sys.executable, ROOT / "examples" / "inventory" / "server.py"]
BINARY = bytes(range(256)) * 3000
ESCAPES = "one \x1b]0;title\x07 two \x9b2J\r\nend"
LOG = "room://docs/app.log"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pty or signals")


def piped(*arguments):
    command = [*READROOM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE).stdout


def at_terminal(*arguments):
    """The exit status, and all that a terminal was sent."""
    ours, theirs = os.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "", "PYTHONUTF8": "1"}
    command, sent = [*READROOM, *map(str, arguments)], b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        try:
            while data := os.read(ours, 65536):
                sent += data
        except OSError:  # How Linux says that the other side has closed.
            pass
    os.close(ours)
    # A busy machine may show the spinner, which hides the cursor and at last erases its line.
    shown = re.sub(r"(?s)\x1b\[\?25l.*?\x1b\[\?25h\r?(\x1b\[1A\x1b\[2K)*", "", sent.decode())
    return process.returncode, shown.replace("\r\n", "\n")


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        command = [*READROOM, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def follower(docs, uri=LOG, tail=0):
    return Follower(Catalog(Target([str(docs)]).sources()), uri, Call(), tail)


def test_ls_shows_a_servers_templates_beside_its_resources():
    rows = json.loads(run("ls", "--json", *INVENTORY).stdout)
    assert "config://runtime" in [row.get("uri") for row in rows]
    assert rows[-1]["uriTemplate"] == "report://daily/{date}"
    last = run("ls", *INVENTORY).stdout.splitlines()[-1]
    assert last.split() == ["template", "text/markdown", "report://daily/{date}"]


def test_a_servers_resource_is_read():
    assert piped("read", "chart://stock.png", *INVENTORY).startswith(b"\x89PNG")


def test_a_servers_resources_are_searched():
    assert "config://runtime:" in run("search", "東京", *INVENTORY).stdout


def test_a_resource_that_a_server_lacks_gives_status_1():
    assert run("read", "report://daily/2999-01-01", *INVENTORY).returncode == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "shift_jis"])
def test_read_pipes_any_window_as_utf8(docs, encoding):
    chance = random.Random(encoding)
    lines = [f"{n} 在庫を確認しました{'。' * chance.randrange(40)}\r\n" for n in range(12_000)]
    lines[5000] = "長い行です" * 70_000 + "\r\n"
    make(docs, {"a.txt": "".join(lines).encode(encoding)})
    first, count = chance.randrange(1, 4000), chance.randrange(5000, 8000)
    for options, wanted in [
        ([], lines),
        (["--line", first, "--lines", count], lines[first - 1 : first - 1 + count]),
        (["--tail", count], lines[-count:]),
    ]:
        assert piped("read", "room://docs/a.txt", docs, *options) == "".join(wanted).encode()


def test_read_gives_bytes_as_stored(docs):
    make(docs, {"a.bin": BINARY, "b.txt": ESCAPES.encode("utf-16")})
    assert piped("read", "room://docs/a.bin", docs) == BINARY
    assert piped("read", "room://docs/b.txt", docs, "--raw") == ESCAPES.encode("utf-16")


def test_read_as_json_holds_the_same_content(docs):
    make(docs, {"a.bin": BINARY, "b.txt": ESCAPES.encode("utf-16")})
    (item,) = json.loads(piped("read", "room://docs/a.bin", docs, "--json"))["contents"]
    assert base64.b64decode(item["blob"], validate=True) == BINARY
    (item,) = json.loads(piped("read", "room://docs/b.txt", docs, "--json"))["contents"]
    assert item == {"uri": "room://docs/b.txt", "mimeType": "text/plain", "text": ESCAPES}


def test_an_output_file_changes_only_when_the_read_succeeds(docs, tmp_path):
    make(docs, {"a.txt": "1\n2\n"})
    out = make(tmp_path / "out", {"kept": "old"}) / "kept"
    assert run("read", "room://docs/b.txt", docs, "-o", out).returncode == 1
    assert run("read", "room://docs/a.txt", docs, "--json", "--line", 9, "-o", out).returncode == 2
    assert out.read_bytes() == b"old"
    onto_itself = run("read", "room://docs/a.txt", docs, "--tail", 1, "-o", docs / "a.txt")
    assert "is being read" in onto_itself.stderr
    assert run("read", "room://docs/a.txt", docs, "-o", out).returncode == 0
    assert (out.read_bytes(), os.listdir(out.parent)) == (b"1\n2\n", ["kept"])


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["read", "room://docs/zzzz"], 1, "Use `readroom ls`"),
        (["read", "room://docs/a.txt", "--line=0"], 2, "--line starts at 1"),
        (["read", "room://docs/a.txt", "--raw", "--tail=1"], 2, "--raw gives all"),
        (["read", "room://docs/a.txt", "-o", "no/such/folder"], 2, "Cannot write"),
        (["search", "(", "--regex", "--json"], 2, "Leave --regex out"),
        (["search", "three"], 1, "No match"),
        (["watch", "room://dogs/a.txt"], 1, "Nearest: room://docs/a.txt"),
    ],
)
def test_a_failure_is_one_line_and_a_status(docs, arguments, status, said):
    done = run(*arguments, make(docs, {"a.txt": "one\ntwo\n"}), cwd=docs)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert said in done.stderr


def test_search_gives_every_hit_unless_limited(docs):
    make(docs, {"cat.md": "dog\n", "b.txt": "a Cat\n" * 3000})
    assert len(run("search", "cat", docs).stdout.splitlines()) == 3001
    assert json.loads(run("search", "c.t", docs, "--regex", "--limit=2", "--json").stdout) == [
        {"uri": "room://docs/cat.md"},
        {"uri": "room://docs/b.txt", "line": 1, "text": "a Cat", "span": [2, 5]},
    ]


def test_a_search_without_hits_gives_status_1(docs):
    make(docs, {"cat.md": "dog\n", "b.txt": "a Cat\n"})
    missed = run("search", "Cat a", docs)
    assert (missed.returncode, missed.stdout, "--ranked" in missed.stderr) == (1, "", True)
    nothing = run("search", "dog", docs, "--filter", "*.txt", "--json")
    assert (nothing.returncode, nothing.stdout) == (1, "[]\n")


def test_search_goes_on_past_the_limit_of_a_tool_call(docs):
    make(docs, {f"{n}.txt": "needle\n" for n in range(120)})
    found = run("search", "needle", "--", *READROOM, "serve", docs).stdout.splitlines()
    assert sorted(found) == sorted(f"room://docs/{n}.txt:1: needle" for n in range(120))


@posix
def test_a_terminal_gets_no_escape_sequences_from_content(docs):
    make(docs, {"a.bin": BINARY, "b.txt": ESCAPES.encode("utf-16")})
    shown = "one \\x1b]0;title\\x07 two \\x9b2J\n"
    assert at_terminal("read", "room://docs/b.txt", docs) == (0, shown + "end\n")
    assert at_terminal("read", "room://docs/b.txt", docs, "--json")[1].strip().isprintable()
    assert "\\x07 \x1b[31m\x1b[1mtwo\x1b[0m \\x9b2J\n" in at_terminal("search", "TWO", docs)[1]


@posix
def test_a_terminal_gets_no_binary(docs):
    make(docs, {"a.bin": BINARY, "b.txt": ESCAPES.encode("utf-16")})
    for arguments in (["room://docs/a.bin"], ["room://docs/b.txt", "--raw"]):
        status, said = at_terminal("read", *arguments, docs)
        assert (status, said.count("\n"), "Add -o FILE" in said) == (2, 1, True)


@posix
def test_a_table_lines_up_after_wide_characters(tmp_path):
    script = """from readroom import Room
room = Room("wide")
def empty(): return ""
room.resource("note://x/在庫", description="@" + "説明" * 90)(empty)
room.resource("note://x/b", description="@ short")(empty)
room.run()"""
    make(tmp_path, {"wide.py": script})
    shown = at_terminal("ls", "--", sys.executable, tmp_path / "wide.py")[1]
    rows = [row for row in re.sub(r"\x1b\[\d+m", "", shown).splitlines() if "@" in row]
    one, other = (cell_len(row.partition("@")[0]) for row in rows)
    assert one == other
    assert max(map(cell_len, rows)) in (99, 100)


def test_logged_warnings_have_control_characters_escaped():
    code = "from readroom.cli.terminal import output; from readroom.core import log\n"
    code += "output.route_logging(); log.warn('a \\x1b[2J')"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr
    assert said.strip() == b"readroom: a \\x1b[2J"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_cut_anywhere_is_followed_in_whole_lines(docs, encoding):
    chance, whole = random.Random(encoding), "".join(f"{n} 在庫\r\n" for n in range(200))
    data, shown = whole.encode(encoding), []
    following = follower(make(docs, {"app.log": data[:4]}))
    assert list(following.poll()) == []
    data = data[4:]
    while data:
        cut = chance.randrange(1, 30)
        append(docs / "app.log", data[:cut])
        data = data[cut:]
        shown += following.poll()
    assert all(change.kind == "lines" and change.text.endswith("\n") for change in shown)
    assert "".join(change.text for change in shown) == whole


def test_a_follower_reports_rewrites_and_absence(docs):
    following = follower(make(docs, {"app.log": "1\n2\n3\nhal"}), tail=2)
    assert list(following.poll()) == [Change("lines", "2\n3\n")]
    assert list(following.poll()) == []
    make(docs, {"app.log": "longer than before\nhal"})
    assert list(following.poll()) == [Change("rewritten"), Change("lines", "longer than before\n")]
    (docs / "app.log").unlink()
    assert [*following.poll(), *following.poll()] == [Change("gone")]
    make(docs, {"app.log": "new\n"})
    assert list(following.poll()) == [Change("appeared"), Change("lines", "new\n")]
    make(docs, {"app.log": BINARY})
    assert [*following.poll(), *following.poll()] == [Change("binary", size=len(BINARY))]


def test_a_document_is_shown_although_its_last_line_never_ends(docs):
    following = follower(make(docs, {"n.txt": "3"}), "room://docs/n.txt", tail=10)
    assert list(following.poll()) == [Change("lines", "3")]
    for value in ("34", "{\n}"):
        make(docs, {"n.txt": value})
        assert list(following.poll()) == [Change("rewritten"), Change("lines", value)]


@posix
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "closed pipe"])
def test_watch_follows_a_servers_log_and_ends_quietly_with_it(docs, start, ending):
    make(docs, {"app.log": "old\n"})
    process = start("watch", LOG, "--json", "--tail=0", "--", *READROOM, "serve", docs)
    assert json.loads(process.stdout.readline())["event"] == "watching"
    append(docs / "app.log", b"new\nhal")
    assert json.loads(process.stdout.readline())["text"] == "new\n"
    children = psutil.Process(process.pid).children()
    number = getattr(signal, ending, signal.SIGPIPE)
    if ending == "closed pipe":
        process.stdout.close()
    else:
        process.send_signal(number)
    assert (process.wait(PATIENCE), process.stderr.read()) == (128 + number, b"")
    assert children
    assert not psutil.wait_procs(children, PATIENCE)[1]


@pytest.mark.parametrize("arguments", [["read", LOG], ["search", "line"]])
def test_a_closed_pipe_is_a_quiet_exit(docs, start, arguments):
    process = start(*arguments, make(docs, {"app.log": "line\n" * 300_000}))
    assert process.stdout.readline().endswith(b"line\n")
    process.stdout.close()
    assert (process.wait(PATIENCE), process.stderr.read()) == (141, b"")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_commands_and_options_complete(shell):
    def complete(**env):
        return run(env={**os.environ, **env}).stdout

    assert f"{shell}_complete" in complete(_READROOM_COMPLETE=f"{shell}_source")
    for line, wanted in [("readroom wat", "watch"), ("readroom read x --ta", "--tail")]:
        at = line.split()[-1] if shell == "fish" else str(line.count(" "))
        offered = complete(_READROOM_COMPLETE=f"{shell}_complete", COMP_WORDS=line, COMP_CWORD=at)
        assert wanted in re.split(r"[,\s]", offered)


@posix
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_documented_line_makes_bash_complete():
    manual = (ROOT / "docs" / "guide" / "terminal.md").read_text("utf-8")
    script = re.search(r"`(eval [^`]*bash_source[^`]*)`", manual)[1]
    script += "; COMP_WORDS=(readroom sea); COMP_CWORD=1; _readroom_completion readroom"
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-c", script + "; echo $COMPREPLY"]
    assert subprocess.run(command, capture_output=True, env=env, check=True).stdout == b"search\n"
