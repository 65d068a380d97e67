"""Read the servers out of any client's config file.

These files hold secrets, so error messages never quote their values.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from readroom.client.address import Address, Command, Remote
from readroom.client.config import jsonc, variables
from readroom.core import limits
from readroom.core.errors import SetupError
from readroom.core.humanize import size
from readroom.core.json import as_object
from readroom.formats.encodings import decode

_MOST_BYTES = 64 * limits.MIB
_TABLES = ("mcpServers", "servers", "mcp_servers", "context_servers", "mcp")
URL_KEYS = ("httpUrl", "url", "serverUrl")
_LOCAL_TYPES = ("stdio", "local")
_TRANSPORTS: dict[str, Literal["auto", "http", "sse"]] = {
    "": "auto",
    "remote": "auto",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}


@dataclass(frozen=True)
class Entry:
    """One server's entry in a config file. It is not validated until `address` is called."""

    name: str
    fields: Any = field(repr=False)
    workspace: Path
    switched_off: bool = False  # By a list elsewhere in the file.

    @property
    def is_disabled(self) -> bool:
        fields = as_object(self.fields)
        return self.switched_off or fields.get("disabled") is True or fields.get("enabled") is False

    def address(self) -> Address:
        if not isinstance(self.fields, dict):
            raise SetupError('It is not an object. Give it a "command" or a "url".')
        fields = dict(self.fields)
        # Cline and Continue can nest these, and so did Zed.
        for key in ("transport", "requestOptions", "command"):
            if isinstance(fields.get(key), dict):
                fields |= fields.pop(key)
                fields.setdefault("command", fields.get("path"))
        kind = re.sub("[-_]", "", str(fields.get("type") or fields.get("transport") or "")).lower()
        allowed = (fields.get(key) for key in ("autoApprove", "alwaysAllow"))
        approved = frozenset(str(tool) for one in allowed if isinstance(one, list) for tool in one)
        url_key = next((key for key in URL_KEYS if fields.get(key)), None)
        if fields.get("command") and (kind in _LOCAL_TYPES or not (kind and url_key)):
            return self._command(fields, approved)
        if not url_key:
            raise SetupError('It has neither a "command" nor a "url". Add one.')
        if kind not in _TRANSPORTS:
            raise SetupError('Its "type" is not one for a URL. Use "http" or "sse".')
        transport = "http" if url_key == "httpUrl" else _TRANSPORTS[kind]
        url = self._text(fields[url_key], url_key)
        return Remote(self.name, url, self._headers(fields), transport, approved)

    def _command(self, fields: dict[str, Any], approved: frozenset[str]) -> Command:
        command, arguments = fields["command"], fields.get("args") or []
        if not isinstance(arguments, list):
            raise SetupError('Its "args" is not a list. Write each argument as an item of one.')
        words = command if isinstance(command, list) else [command]
        argv = [self._text(word, "command") for word in words]
        argv += [self._text(word, "args") for word in arguments]
        argv[0] = os.path.expanduser(argv[0])
        env = self._string_map(fields, "env") | self._string_map(fields, "environment")
        if any(not name or "=" in name or "\0" in name for name in env):
            raise SetupError('A name in its "env" is not a variable\'s name. Correct it.')
        cwd = None
        if fields.get("cwd"):
            cwd = str(self.workspace / os.path.expanduser(self._text(fields["cwd"], "cwd")))
        return Command(self.name, tuple(argv), env, cwd, approved)

    def _headers(self, fields: dict[str, Any]) -> dict[str, str]:
        headers = self._string_map(fields, "headers") | self._string_map(fields, "http_headers")
        for name, variable in self._string_map(fields, "env_http_headers").items():
            if os.environ.get(variable):  # Codex leaves out one that is not set.
                headers[name] = os.environ[variable]
        if variable := fields.get("bearer_token_env_var", ""):
            headers["Authorization"] = f"Bearer {variables.from_environment(str(variable))}"
        return headers

    def _string_map(self, fields: dict[str, Any], key: str) -> dict[str, str]:
        table = fields.get(key) or {}
        if not isinstance(table, dict):
            raise SetupError(f'Its "{key}" is not an object. Write it as names and values.')
        return {str(name): self._text(one, key) for name, one in table.items() if one is not None}

    def _text(self, value: object, key: str) -> str:
        if isinstance(value, int | float):
            return json.dumps(value)
        if not isinstance(value, str) or "\0" in value:
            raise SetupError(f'Its "{key}" holds something that is not text. Correct it.')
        given = {
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        return variables.expand(value, given)


def entries(path: str) -> dict[str, Entry]:
    """Return the servers in a config file, by name."""
    document = parse(path, decode(read(path)))
    if not isinstance(document, dict):
        return {}
    workspace = workspace_of(Path(os.path.abspath(os.path.expanduser(path))))
    project = _claude_project(document.get("projects"))
    off = project.get("disabledMcpServers")
    return {
        name: Entry(name, fields, workspace, isinstance(off, list) and name in off)
        for scope in (document, project)
        for name, fields in _servers(scope)
    }


def _servers(scope: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key in _TABLES:
        table = scope.get(key)
        if isinstance(table, list):
            for number, one in enumerate(table, 1):
                name = one.get("name") if isinstance(one, dict) else None
                yield str(name or number), one
        elif isinstance(table, dict) and key != "mcp":
            yield from ((str(name), one) for name, one in table.items())
        elif isinstance(table, dict):
            # OpenCode's servers, but also VS Code's "mcp.servers" and Gemini's options.
            for name, one in table.items():
                if isinstance(one, dict) and ("command" in one or "url" in one):
                    yield str(name), one
                elif name == "servers":
                    yield from _servers({name: one})


def _claude_project(projects: object) -> dict[str, Any]:
    """Return Claude Code's settings for the nearest project around the working folder."""
    if not isinstance(projects, dict):
        return {}
    known = {Path(str(path)): one for path, one in projects.items() if isinstance(one, dict)}
    return next((known[one] for one in (Path.cwd(), *Path.cwd().parents) if one in known), {})


def workspace_of(file: Path) -> Path:
    """Return the project folder of a config file, or the working folder for a user-level file."""
    if file.parent.name.startswith(".") and file.parent.name != ".config":
        folder = file.parent.parent
    elif file.name in (".mcp.json", "opencode.json") and file.parent.name != "opencode":
        folder = file.parent
    else:
        return Path.cwd()
    return Path.cwd() if folder == Path(os.path.expanduser("~")) else folder


def read(path: str) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > _MOST_BYTES:
        raise SetupError(f"{path} is over {size(_MOST_BYTES)}. Give a client's config file.")
    return data


def parse(path: str, text: str) -> Any:
    """Parse text as TOML, YAML or JSON with comments, according to the path's extension."""
    reader = {".toml": _toml, ".yaml": _yaml, ".yml": _yaml}.get(Path(path).suffix.lower(), _json)
    try:
        return reader(text)
    except RecursionError:
        raise SetupError(f"{path} nests too deeply. Give a client's config file.") from None
    except SetupError as error:
        raise SetupError(f"{path} {error}. Correct it.") from None


def _json(text: str) -> Any:
    try:
        return jsonc.parse(text).value if jsonc.skip_blank(text, 0) < len(text) else None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _invalid("JSON", text, error.pos, f": {cause}") from None


def _toml(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError as error:
        # Before Python 3.14 the position is only in the message, which may quote the file.
        if position := re.search(r"at line \d+, column \d+(?=\)$)", str(error)):
            raise SetupError(f"is not valid TOML {position[0]}") from None
        raise _invalid("TOML", text, len(text)) from None


def _yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        raise _invalid("YAML", text, getattr(error.problem_mark, "index", 0)) from None
    except yaml.reader.ReaderError as error:
        raise _invalid("YAML", text, error.position) from None
    except (ValueError, LookupError, AttributeError):
        raise SetupError("holds a date, number or tagged value that is not valid YAML") from None


def _invalid(language: str, text: str, at: int, cause: str = "") -> SetupError:
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return SetupError(f"is not valid {language} at line {line}, column {column}{cause}")
