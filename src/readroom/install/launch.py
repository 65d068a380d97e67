"""A command that starts from any folder, with a bare PATH, and still will next month."""

import ast
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from readroom.check import secrets
from readroom.check.secrets import Secrets
from readroom.client import stdio
from readroom.client.address import Command
from readroom.core.errors import SetupError

ENTER = "readroom.install.enter"
HEADER_VARIABLE = "READROOM_HEADER_%d"
_TEMPORARY = re.compile(r"(archive|environments|builds)-v\d+|(pip-)?build-env-.+|_npx")
_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_PROJECT_WORDS = {"run", "exec", "start"}  # As in `uv run`, which looks around the working folder.


@dataclass(frozen=True)
class Launch:
    name: str
    argv: Sequence[str]
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # As the user gave them.
    variables: Sequence[str] = ()  # It needs these from the client's environment.
    headers: Sequence[str] = ()  # As the user gave them.


def python() -> str:
    """Links are not followed: a virtual environment's would lead out of it."""
    if _is_temporary(Path(sys.prefix)):
        raise SetupError(
            "This readroom is in a temporary environment, as under uvx or `pipx run`, so the entry "
            "would stop working. Install it with `uv tool install` or `pipx install`, as its "
            "README shows, and run this again."
        )
    return os.path.abspath(sys.executable)


def readroom(*arguments: str) -> list[str]:
    return [python(), "-P", "-m", "readroom", *arguments]


def _is_temporary(path: Path) -> bool:
    return any(_TEMPORARY.fullmatch(part) for part in path.parts) or any(
        "pipx" in folder.parts and (folder / "CACHEDIR.TAG").exists() for folder in path.parents
    )


def builds_room(path: str) -> bool:
    """Whether this is a script that calls readroom's `Room`. It is read, never run."""
    if not path.endswith(".py") or not os.path.isfile(path):
        return False
    try:
        nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return False
    names = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module in ("readroom", "readroom.room"):
            names |= {one.asname or "Room" for one in node.names if one.name in ("Room", "*")}
        elif isinstance(node, ast.Import):
            names |= {f"{a.asname or a.name}.Room" for a in node.names if a.name == "readroom"}
    return any(isinstance(node, ast.Call) and ast.unparse(node.func) in names for node in nodes)


def anchored(server: Command, front: Sequence[str]) -> list[str]:
    """The server's command after `front`, with what it takes from this shell made explicit."""
    program = stdio.locate(server)
    command = [*front, program, *server.argv[1:]]
    return _entering(server, program, command, is_needed=not front)


def for_entry(server: Command, bridge: list[str]) -> list[str]:
    """A bridge that finds its server in a config file, with the same made explicit."""
    return _entering(server, stdio.locate(server), bridge, is_needed=False)


def _entering(server: Command, program: str, command: list[str], *, is_needed: bool) -> list[str]:
    if _is_temporary(Path(program)):
        raise SetupError(f"{program} is in a temporary environment. Give a lasting command.")
    folder = os.getcwd() if _needs_folder(server.argv[1:]) else "-"
    paths = os.pathsep.join(_search_path(program)) or "-"
    if not is_needed and folder == paths == "-":
        return command
    return [python(), "-P", "-m", ENTER, folder, paths, *command]


def _needs_folder(arguments: Sequence[str]) -> bool:
    for word in arguments:
        value = word.rpartition("=")[2]
        module = value.partition(".")[0]
        forms = (value, module, f"{module}.py", f"node_modules/.bin/{module}" if module else "")
        if word in _PROJECT_WORDS or value.startswith(("./", "../", ".\\", "..\\")):
            return True
        if value and not os.path.isabs(value) and any(map(os.path.exists, forms)):
            return True
    return False


def _search_path(program: str) -> list[str]:
    """The folders of a program and of what runs it, such as `node` for `npx`."""
    try:
        with open(program, "rb") as file:
            first = file.readline(200).decode("ascii", "replace")
    except OSError:
        first = ""
    asked = re.match(r"#! ?\S*/env +(?:-\S+ +)*(\S+)", first)
    needs = asked[1] if asked else "node" if program.lower().endswith(".cmd") else None
    found = (shutil.which(needs) if needs else None, program)
    folders = dict.fromkeys(os.path.dirname(os.path.abspath(one)) for one in found if one)
    usual = os.defpath.split(os.pathsep)
    return [one for one in folders if one not in usual and not _is_temporary(Path(one))]


def references(text: str) -> list[str]:
    return _REFERENCE.findall(text)


def respelled(text: str, spelling: str) -> str:
    return _REFERENCE.sub(lambda found: spelling % found[1], text)


def secrets_among(words: Sequence[str]) -> set[str]:
    """The words of a command line that hold what looks like a password or a token."""
    if not words:
        return set()
    spelled_out = list(map(without_references, words))
    named, shell = Secrets(secrets.in_words(spelled_out)), Secrets.of(Command("", ()))
    return {
        word
        for word, plain in zip(words, spelled_out, strict=True)
        if named.hide(plain) != plain
        # A folder may well have the name that a test database has for a password.
        or (shell.hide(plain) != plain and not os.path.exists(word.split("=", 1)[-1]))
    }


def without_references(text: str) -> str:
    """A reference's default stays."""
    return re.sub(r"\$\{(?:\w+:-([^}]*)|[\w:/-]+)\}|\{env:\w+\}|\$\{\{[ \w.]+\}\}", r"\1", text)
