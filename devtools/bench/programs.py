"""readroom and its peers: each function installs one if need be, and gives its command."""

import functools
import os
import shutil
import venv
from pathlib import Path

from devtools.bench.rows import Unavailable
from devtools.bench.work import ROOT, Work, progress, run

PINS = {
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "mcp-ripgrep": "0.4.0",
    "fastmcp": "4.2.12",
    "markitdown[pdf,xlsx]": "0.1.10",
    "mcp": "2.4.1",
    "mcp-proxy": "0.13.0",
}
SERVERS = Path(__file__).resolve().parent / "servers"

_BIN = "Scripts" if os.name == "nt" else "bin"

type Command = list[object]


@functools.cache
def readroom(work: Work) -> Path:
    """The checkout as a user would have it: not editable, and byte-compiled."""
    home = work.folder("programs/readroom", "venv", _make_venv)
    progress("Installing the checkout ...")
    # pip reinstalls a local project even when its version is unchanged.
    _pip(home, "--constraint", ROOT / "constraints.txt", f"{ROOT}[all]")
    return home / _BIN / "readroom"


def serve(work: Work, *folders: Path) -> Command:
    return [readroom(work), "serve", *folders]


def server_filesystem(work: Work, folder: Path) -> Command:
    return [*node_server(work, "@modelcontextprotocol/server-filesystem"), folder]


def mcp_ripgrep(work: Work) -> Command:
    system(work, "rg")
    return node_server(work, "mcp-ripgrep")


def fastmcp(work: Work, folder: Path) -> Command:
    return [python_with(work, "fastmcp"), SERVERS / "fastmcp_folder.py", folder]


def sdk(work: Work, folder: Path) -> Command:
    return [python_with(work, "mcp"), SERVERS / "sdk_folder.py", folder]


def node_server(work: Work, package: str) -> Command:
    """Run by node itself, because npx would add its own start to the peer's."""
    node, wanted = system(work, "node"), f"{package}@{PINS[package]}"

    def install(home: Path) -> None:
        run(_find("npm"), "install", "--prefix", home, "--ignore-scripts", "--no-audit", wanted)

    name = package.rpartition("/")[2]
    home = work.folder(f"programs/{name}", wanted, install)
    work.versions.add(f"{name} {PINS[package]}")
    return [node, home / "node_modules" / package / "dist" / "index.js"]


def python_with(work: Work, package: str) -> Path:
    wanted = f"{package}=={PINS[package]}"

    def install(home: Path) -> None:
        _make_venv(home)
        _pip(home, wanted)

    home = work.folder(f"programs/{package.partition('[')[0]}", wanted, install)
    work.versions.add(f"{package} {PINS[package]}")
    return home / _BIN / "python"


@functools.cache
def system(work: Work, name: str) -> str:
    """A program that the machine must already have."""
    path = _find(name)
    if name not in ("wc", "sed"):  # BSD's has no --version.
        version = next(word for word in run(path, "--version").split() if "." in word)
        work.versions.add(f"{name} {version.removeprefix('v')}")
    return path


def _find(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise Unavailable(f"{name} is not on PATH")


def _make_venv(home: Path) -> None:
    venv.create(home, with_pip=True, symlinks=os.name != "nt")


def _pip(home: Path, *arguments: object) -> None:
    options = ("--quiet", "--compile", "--disable-pip-version-check")
    run(home / _BIN / "python", "-m", "pip", "install", *options, *arguments)
