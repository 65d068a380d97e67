"""Put the bridge in front of an existing entry, in a way that can be undone from the entry alone.

    python -X readroom.wrapped=NOTE -P -m readroom bridge [OPTIONS] -- COMMAND...
    python -X readroom.wrapped=NOTE -P -m readroom bridge URL [OPTIONS] [--header=NAME: ...]

Python ignores the -X option. NOTE is percent-encoded JSON, `{"v": 1, ...}`, with what the rest does
not show: "added" keys, and for a URL its "key", the entry's key "order", the fields that were
"moved" and the key path of its "headers". It holds no secret: header values move to variables of
the entry. It is in people's files, so every later release must read it.
"""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from readroom.client.config.files import URL_KEYS
from readroom.core.errors import SetupError
from readroom.install import entries, launch
from readroom.install.clients import App
from readroom.install.config_file import ConfigFile
from readroom.install.editing.base import KeyPath

_MARK = "readroom.wrapped="
_MOVED = ("type", "bearer_token_env_var", "env_http_headers")
_HEADERS = (("headers",), ("http_headers",), ("requestOptions", "headers"))
_CLIENT_ONLY = ("oauth", "auth", "headersHelper", "authProviderType", "apiKey", "oauth_resource")


def transport_path(config: ConfigFile, key_path: KeyPath) -> KeyPath:
    """Return the key path of an entry's command or URL, which Cline may nest in `transport`."""
    nested = (*key_path, "transport")
    return nested if isinstance(config.get(nested), dict) else key_path


def is_wrapped(fields: Any) -> bool:
    argv = entries.argv_of(fields)
    return len(argv) > 2 and argv[1] == "-X" and str(argv[2]).startswith(_MARK)


def _bridge_prefix(note: dict[str, Any]) -> list[str]:
    python, *rest = launch.readroom_command("bridge")
    written = quote(json.dumps({"v": 1, **note}, separators=(",", ":")), safe="")
    return [python, "-X", _MARK + written, *rest]


def wrap(app: App, config: ConfigFile, key_path: KeyPath, options: Sequence[str]) -> None:
    """Edit a server's entry so that it starts through `readroom bridge`."""
    fields = config.get(key_path)
    command = fields.get("command") if isinstance(fields, dict) else None
    if isinstance(command, list):
        for at, word in enumerate([*_bridge_prefix({}), *options, "--"]):
            config.put((*key_path, "command", at), word)
    elif isinstance(command, str):
        python, *prefix = _bridge_prefix({} if "args" in fields else {"added": ["args"]})
        config.put((*key_path, "command"), python)
        for at, word in enumerate([*prefix, *options, "--", command]):
            config.put((*key_path, "args", at), word)
    elif isinstance(fields, dict) and not command and any(key in fields for key in URL_KEYS):
        _wrap_url(app, config, key_path, options)
    else:
        raise SetupError('That entry has no plain "command" or "url" to wrap. Correct it.')


def _wrap_url(app: App, config: ConfigFile, key_path: KeyPath, options: Sequence[str]) -> None:
    fields = config.get(key_path)
    taken = (app.env_key, "args", "env_vars")
    if blocker := next((key for key in (*_CLIENT_ONLY, *taken) if key in fields), None):
        raise SetupError(f'The bridge cannot take over that entry\'s "{blocker}". Remove it first.')
    key = next(key for key in URL_KEYS if key in fields)
    subpath = next((one for one in _HEADERS if config.get((*key_path, *one))), ())
    headers = config.get((*key_path, *subpath)) if subpath else {}
    env = {launch.HEADER_VARIABLE % at: value for at, value in enumerate(headers.values(), 1)}
    passed = dict(fields.get("env_http_headers", {}))
    variables = dict(zip(headers, env, strict=True)) | passed
    sent = {name: app.bridge_variable(variable) for name, variable in variables.items()}
    if variable := fields.get("bearer_token_env_var"):
        passed["Authorization"] = variable
        sent["Authorization"] = f"Bearer {app.bridge_variable(variable)}"
    kept = {name: fields[name] for name in _MOVED if name in fields}
    note = {"key": key, "order": list(fields), "moved": kept, "headers": subpath}
    argv = [*_bridge_prefix(note), fields[key], *options]
    argv += [f"--header={name}: {value}" for name, value in sent.items()]
    new = entries.command_fields(app, argv, env, list(passed.values()))
    if "type" in fields:
        new["type"] = app.extra.get("type", "stdio")
    for name, value in new.items():
        config.put((*key_path, name), value)
    if subpath and len(subpath) > 1 and len(fields[subpath[0]]) == 1:
        subpath = subpath[:1]
    moved = [(name,) for name in kept if name != "type"]
    for replaced in filter(None, [(key,), subpath, *moved]):
        config.drop((*key_path, *replaced))


def unwrap(app: App, config: ConfigFile, key_path: KeyPath) -> None:
    """Restore a wrapped entry to what it was before `wrap`."""
    fields = config.get(key_path)
    argv = entries.argv_of(fields)
    try:
        note = json.loads(unquote(argv[2].removeprefix(_MARK)))
        if note["v"] != 1:
            raise SetupError("A newer readroom wrapped that entry. Upgrade, and try again.")
        if "key" in note:
            _unwrap_url(app, config, key_path, note)
            return
        count = argv.index("--") + 1  # The words that wrapping added.
        key = "command" if isinstance(fields["command"], list) else "args"
        if key == "args":
            config.put((*key_path, "command"), argv[count])
        if note.get("added") and len(argv) == count + 1:
            config.drop((*key_path, key))
            return
        for _ in range(count):
            config.drop((*key_path, key, 0))
    except (LookupError, ValueError, TypeError):
        raise SetupError(
            f"The wrapped entry in {config.path} was changed too much to restore. Edit it there."
        ) from None


def _unwrap_url(app: App, config: ConfigFile, key_path: KeyPath, note: dict[str, Any]) -> None:
    fields = config.get(key_path)
    argv, env = entries.argv_of(fields), fields.get(app.env_key, {})
    restored = {(note["key"],): argv[argv.index("bridge") + 1]}
    restored |= {(name,): value for name, value in note["moved"].items()}
    if note["headers"]:
        values = {app.bridge_variable(variable): value for variable, value in env.items()}
        options = (word for word in argv if word.startswith("--header="))
        sent = (option.removeprefix("--header=").split(": ", 1) for option in options)
        restored[tuple(note["headers"])] = {name: values[v] for name, v in sent if v in values}
    for subpath in sorted(restored, key=lambda subpath: note["order"].index(subpath[0])):
        value, at = restored[subpath], note["order"].index(subpath[0])
        if len(subpath) > 1 and subpath[0] not in fields:
            subpath, value = subpath[:1], {subpath[-1]: value}
        config.put((*key_path, *subpath), value, at)
    for name in ("command", "args", app.env_key, "env_vars"):
        if name in fields:
            config.drop((*key_path, name))
