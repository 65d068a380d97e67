"""Build an entry's command, so that it works from any folder and with a minimal PATH."""

import ast
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from readroom.client import stdio
from readroom.client.address import Command
from readroom.client.secrets import Secrets, in_words
from readroom.core.errors import SetupError

ENTER = "readroom.install.enter"
HEADER_VARIABLE = "READROOM_HEADER_%d"
_TEMPORARY = re.compile(r"(archive|environments|builds)-v\d+|(pip-)?build-env-.+|_npx")
_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_PROJECT_WORDS = {"run", "exec", "start"}  # As in `uv run`, which looks around the working folder.


@dataclass(frozen=True)
class Launch:
    """The command and environment that start a server, independent of any client's format."""

    name: str
    argv: Sequence[str]
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # From --env NAME=VALUE.
    variables: Sequence[str] = ()  # It needs these from the client's environment.
    headers: Sequence[str] = ()  # From --header, as "Name: value".


def python() -> str:
    """Return this interpreter's path, with links unresolved to stay in a virtual environment."""
    if _is_temporary(Path(sys.prefix)):
        raise SetupError(
            "This readroom is in a temporary environment, as under uvx or `pipx run`, so the entry "
            "would stop working. Install it with `uv tool install` or `pipx install`, as its "
            "README shows, and run this again."
        )
    return os.path.abspath(sys.executable)


def readroom_command(*arguments: str) -> list[str]:
    return [python(), "-P", "-m", "readroom", *arguments]


def _is_temporary(path: Path) -> bool:
    return any(_TEMPORARY.fullmatch(part) for part in path.parts) or any(
        "pipx" in folder.parts and (folder / "CACHEDIR.TAG").exists() for folder in path.parents
    )


def builds_room(path: str) -> bool:
    """Return whether the path is a script that calls readroom's `Room`, without running it."""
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


def server_command(server: Command, bridge: Sequence[str]) -> list[str]:
    """Return the command that runs a server as this shell would, behind `bridge` if given."""
    command = [*bridge, stdio.locate(server), *server.argv[1:]]
    return with_launcher(server, command, always=not bridge)


def with_launcher(server: Command, command: list[str], *, always: bool = False) -> list[str]:
    """Put the `enter` launcher before a command, if the server needs a working folder or PATH."""
    program = stdio.locate(server)
    if _is_temporary(Path(program)):
        raise SetupError(f"{program} is in a temporary environment. Give a lasting command.")
    folder = os.getcwd() if _needs_working_folder(server.argv[1:]) else "-"
    paths = os.pathsep.join(_search_path(program)) or "-"
    if not always and folder == paths == "-":
        return command
    return [python(), "-P", "-m", ENTER, folder, paths, *command]


def _needs_working_folder(arguments: Sequence[str]) -> bool:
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
    """Return the folders to add to PATH for a program and its interpreter, such as `node`."""
    try:
        with open(program, "rb") as file:
            first = file.readline(200).decode("ascii", "replace")
    except OSError:
        first = ""
    shebang = re.match(r"#! ?\S*/env +(?:-\S+ +)*(\S+)", first)
    interpreter = shebang[1] if shebang else "node" if program.lower().endswith(".cmd") else None
    found = (stdio.which(interpreter) if interpreter else None, program)
    folders = dict.fromkeys(os.path.dirname(os.path.abspath(one)) for one in found if one)
    usual = os.defpath.split(os.pathsep)
    return [one for one in folders if one not in usual and not _is_temporary(Path(one))]


def references(text: str) -> list[str]:
    """Return the names of the variables that the text refers to as ${NAME} or ${env:NAME}."""
    return _REFERENCE.findall(text)


def rewrite_references(text: str, syntax: str) -> str:
    return _REFERENCE.sub(lambda found: syntax % found[1], text)


def secrets_among(words: Sequence[str]) -> set[str]:
    """Return the words of a command line that seem to hold a password or a token."""
    if not words:
        return set()
    literals = list(map(without_references, words))
    named, shell = Secrets(in_words(literals)), Secrets.of(Command("", ()))
    return {
        word
        for word, plain in zip(words, literals, strict=True)
        if named.hide(plain) != plain
        # A folder may well have the name that a test database has for a password.
        or (shell.hide(plain) != plain and not os.path.exists(word.split("=", 1)[-1]))
    }


def without_references(text: str) -> str:
    """Remove variable references such as ${NAME} from the text, keeping their default values."""
    return re.sub(r"\$\{(?:\w+:-([^}]*)|[\w:/-]+)\}|\{env:\w+\}|\$\{\{[ \w.]+\}\}", r"\1", text)
