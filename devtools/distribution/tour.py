"""Run every command of the readroom that this interpreter has installed, in the working folder."""

import contextlib
import gzip
import importlib
import os
import pkgutil
import sqlite3
import subprocess
import sys
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "support"))

import documents  # noqa: E402
from harness import NEW, OLD, READROOM, SERVERS, Client, make, run  # noqa: E402
from scripted_model import Model, call, last_text  # noqa: E402
from web_harness import WebClient, WebServer  # noqa: E402

import readroom  # noqa: E402

NOTE = "room://docs/note.md"
SERVE = [*READROOM, "serve", "docs"]


def says(expected: str, *arguments: object, status: int = 0) -> None:
    done = run(*arguments)
    assert done.returncode == status and expected in done.stdout + done.stderr, done


def settle_in() -> None:
    assert ROOT not in Path(readroom.__file__).parents, "this is the checkout's readroom"
    home = str(make(Path("home"), {}).resolve())
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    os.environ.clear()
    os.environ.update(kept)
    os.environ.update(dict.fromkeys(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"], home))
    make(Path("docs"), {"note.md": "# A needle\n"})


def without_extras() -> None:
    with Model() as model:
        says("[chat]", "chat", "docs", "--base-url", model.url, "--model=m", status=2)
        says("[sql]", "ls", f"postgresql://127.0.0.1:{model.server_port}/none", status=2)
    says("needle", "read", NOTE, "docs")


def modules() -> None:
    for module in pkgutil.walk_packages(readroom.__path__, "readroom."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    for driver in ("psycopg", "pymysql"):
        importlib.import_module(driver)


def terminal() -> None:
    script = Path(sys.executable).with_name("readroom")
    assert readroom.__version__.encode() in subprocess.check_output([script, "--version"])
    says(NOTE, "ls", "docs")
    says("needle", "read", NOTE, "docs")
    says(NOTE, "search", "--regex", "ne+dle", "docs")
    says("cursor", "clients", "--json")
    says("readroom", "check", "docs", "--json")
    with started("watch", NOTE, "docs") as first_line:
        assert "needle" in first_line
    for client in ("cursor", "codex", "continue"):  # JSON, TOML and YAML.
        says("docs", "install", client, "docs")
        says("docs", "uninstall", client, "docs")


def formats() -> None:
    from PIL import Image

    zstd = importlib.import_module(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    text = "これは日本語で書かれた文章です。needle\n"
    files = {
        "paper.pdf": documents.pdf(["needle"]),
        "old.log.gz": gzip.compress(text.encode()),
        "old.log.zst": zstd.compress(text.encode()),
        "sjis.txt": text.encode("cp932"),
    }
    make(Path("docs"), files)
    Image.new("RGB", (3000, 2000), "red").save("docs/big.bmp")
    with contextlib.closing(sqlite3.connect("docs/app.db")) as database:
        database.executescript("create table t (a); insert into t values ('needle')")
    with contextlib.closing(Client([*SERVE, "--rows=*"])) as client:
        for name in (*files, "app.db/t"):
            content = client.tool("read_resource", uri=f"room://docs/{name}").content
            assert ("needle" if name.startswith(("paper", "app")) else text) in content, name
        assert client.tool("read_resource", uri="room://docs/big.bmp").images


def servers() -> None:
    room = [sys.executable, SERVERS / "room_over_folder.py", "mount", "docs"]
    for command in (SERVE, [*READROOM, "bridge", "--", *SERVE], room):
        with contextlib.closing(Client(command)) as client:
            reads_the_note(client)
    server = WebServer("serve", "docs", "--http", "0", "--no-auth")
    try:
        for version in (OLD, NEW):
            with contextlib.closing(WebClient(server.port, version)) as client:
                reads_the_note(client)
        says("needle", "read", NOTE, f"http://127.0.0.1:{server.port}/mcp")
    finally:
        server.stop()


def reads_the_note(client: Client) -> None:
    client.handshake()
    assert "needle" in client.read(NOTE)["text"]
    assert NOTE in client.tool("search_resources", query="A needle").content


def page() -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with started("ui", "docs", "--no-open") as link, direct.open(link.strip()) as response:
        assert b"<script" in response.read()


def chat() -> None:
    with Model() as model:
        done = model.chat([[call("read_resource", uri=NOTE)], last_text], "docs", "--prompt", "?")
    assert "needle" in done.stdout, done


@contextlib.contextmanager
def started(*arguments: str):
    """Gives the command's first line, and ends it afterwards."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*READROOM, *arguments], **pipes) as process:
        try:
            yield process.stdout.readline() or sys.exit(process.stderr.read())
        finally:
            process.terminate()


if __name__ == "__main__":
    settle_in()
    whole = (modules, terminal, formats, servers, page, chat)
    for stop in [without_extras] if "--no-extras" in sys.argv else whole:
        stop()
