"""readroom and its peers: each function installs one if need be, and gives its command."""

import functools
import os
import platform
import shutil
import sys
from pathlib import Path

from devtools import toolchain
from devtools.bench.work import ROOT, Work, progress, run

PINS = {
    "drain3": "0.9.11",
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "@tobilu/qmd": "2.8.3",
    "mcp-ripgrep": "0.4.0",
    "fastmcp": "4.2.12",
    "markitdown[pdf,xlsx]": "0.1.10",
    "mcp": "2.4.1",
    "mcp-proxy": "0.13.0",
}
SERVERS = Path(__file__).resolve().parent / "servers"

_BIN = "Scripts" if os.name == "nt" else "bin"
_PYTHON = f"Python {platform.python_version()}"

type Command = list[object]


@functools.cache
def readroom(work: Work) -> Path:
    """The checkout as a user would have it: not editable, and byte-compiled."""
    home = work.folder("programs/readroom", _PYTHON, _make_venv)
    progress("Installing the checkout ...")
    pins = ("--constraints", ROOT / "constraints.txt")
    _install(home, *pins, "--reinstall-package", "readroom", f"{ROOT}[all]")
    return home / _BIN / "readroom"


def serve(work: Work, *folders: Path) -> Command:
    return [readroom(work), "serve", *folders]


def server_filesystem(work: Work, folder: Path) -> Command:
    return [*node_server(work, "@modelcontextprotocol/server-filesystem"), folder]


def mcp_ripgrep(work: Work) -> Command:
    os.environ["PATH"] = toolchain.path_with(ripgrep(work))  # It runs the first rg that it finds.
    return node_server(work, "mcp-ripgrep")


def fastmcp(work: Work, folder: Path) -> Command:
    return [python_with(work, "fastmcp"), SERVERS / "fastmcp_folder.py", folder]


def sdk(work: Work, folder: Path) -> Command:
    return [python_with(work, "mcp"), SERVERS / "sdk_folder.py", folder]


def node_server(work: Work, package: str) -> Command:
    """Run by node itself, because npx would add its own start to the peer's."""
    wanted = f"{package}@{PINS[package]}"
    install = functools.partial(toolchain.npm_install, node(work), wanted)
    name = package.rpartition("/")[2]
    home = work.folder(f"programs/{name}", wanted, install)
    work.versions.add(f"{name} {PINS[package]}")
    return [node(work), home / "node_modules" / package / "dist" / "index.js"]


def python_with(work: Work, package: str) -> Path:
    wanted = f"{package}=={PINS[package]}"

    def install(home: Path) -> None:
        _make_venv(home)
        _install(home, wanted)

    home = work.folder(f"programs/{package.partition('[')[0]}", f"{wanted} {_PYTHON}", install)
    work.versions.add(f"{package} {PINS[package]}")
    return home / _BIN / "python"


@functools.cache
def node(work: Work) -> Path:
    return _reported(work, toolchain.node(work.path / "programs"))


@functools.cache
def ripgrep(work: Work) -> Path:
    return _reported(work, toolchain.ripgrep(work.path / "programs"))


def system(name: str) -> str:
    """A program that the machine must already have."""
    if path := shutil.which(name):
        return path
    raise toolchain.Unavailable(f"{name} is not on PATH")


def _reported(work: Work, program: Path) -> Path:
    work.versions.add(f"{program.stem} {toolchain.version(program)}")
    return program


def _make_venv(home: Path) -> None:
    run(*toolchain.UV, "venv", "--python", sys.executable, home)


def _install(home: Path, *arguments: object) -> None:
    run(*toolchain.UV, "pip", "install", "--compile-bytecode", "--python", home, *arguments)
