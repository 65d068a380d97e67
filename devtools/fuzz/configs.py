"""Clients' config files: reading them, and editing them in place."""

import contextlib
import json
from pathlib import Path
from random import Random
from unittest import mock

from devtools.fuzz.mutation import mutated, retyped, text
from readroom.client.config import files, jsonc
from readroom.core.errors import SetupError
from readroom.install.config_file import ConfigFile

_SERVERS = {
    "a": {"command": "x", "args": ["-y", "${userHome}"], "env": {"K": "v"}, "cwd": "~/w"},
    "b": {"type": "http", "url": "https://example.invalid/", "headers": {"H": "${env:PATH}"}},
}
_FILES = [
    (".json", json.dumps({"mcpServers": _SERVERS}, indent=2)),
    (".json", '// c\n{"n": 1, "mcpServers": { /* c */ "a": {"command": "x",}, // c\n},}\n'),
    (".toml", '# c\nn = 1\n[mcpServers.a] # c\ncommand = "x"\nargs = ["y"]\n\n[other]\nk = 1\n'),
    (".toml", 'mcpServers = { a = { command = "x" } }\nt.u = """\n[v]\n"""\n[[w]]\nk = 1\n'),
    (".yaml", "# c\nn: 1\nmcpServers:\n  a: # c\n    command: x\n    args:\n      - y\nz: |\n t\n"),
    (".yaml", "k: &k {command: x}\nmcpServers: {a: *k, b: {url: u}}\n"),
]
_WORDS = (
    *("//", "/*", "*/", "null", "NaN", "${", "${env:", "[mcpServers]\n", "[[", '"""', "'''", "\n"),
    *("&k ", "*k", "<<: ", "? ", "- ", ": ", "---\n", "!!set ", "!!binary ", "2025-13-01", "0x"),
    *("2025-01-01", "~", "  ", "[" * 400),
)


def configs(folder: Path):
    def attempt(chance: Random) -> None:
        suffix, good = chance.choice(_FILES)
        written = mutated(chance, good, _WORDS)
        if chance.random() < 0.2:
            suffix, written = ".json", json.dumps(retyped(chance, {"mcpServers": _SERVERS}))
            assert jsonc.parse(written).value == json.loads(written), written
        written = written.replace("\n", chance.choice(["\n", "\r\n"]))
        path = folder / f"config{suffix}"
        codec = chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp932"])
        path.write_bytes(written.encode(codec, "replace"))
        try:
            with contextlib.suppress(SetupError):
                for entry in files.entries(str(path)).values():
                    entry.address()
            with contextlib.suppress(SetupError):
                _edit(chance, path)
        except Exception as error:
            error.add_note(f"in {suffix} {written!r:.400}")
            raise

    # Backups would pile up, and syncing would take most of the time.
    with mock.patch(
        "readroom.install.backup.store", lambda path, _, new, __: path.write_bytes(new)
    ):
        yield attempt


def _edit(chance: Random, path: Path) -> None:
    """What is put is read back from the saved file, and dropping it leaves the rest as it was."""
    document = ConfigFile(path)
    route = ("mcpServers", chance.choice(["a", "new", text(chance)]))
    entry = {"command": text(chance), "args": [text(chance, _WORDS)], "env": {"K": text(chance)}}
    before = _without(document.get(()), route)
    document.put(route, entry)
    document.diff()
    document.save()
    document = ConfigFile(path)
    assert document.get(route) == entry, entry
    document.drop(route)
    assert document.get(route) is None and _without(document.get(()), route) == before, route


def _without(data: dict, route: tuple[str, str]) -> tuple[dict, object]:
    servers = data.pop(route[0], None) or {}
    if isinstance(servers, dict):
        servers.pop(route[1], None)
    return data, servers
