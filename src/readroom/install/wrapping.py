"""Put the bridge in front of an existing entry, in a way that can be undone from the entry alone.

    python -X readroom.wrapped=NOTE -P -m readroom bridge [OPTIONS] -- COMMAND...
    python -X readroom.wrapped=NOTE -P -m readroom bridge URL [OPTIONS] [--header=NAME: ...]

Python ignores the -X option. NOTE is percent-encoded JSON, `{"v": 1, ...}`, with what the rest does
not show: "added" keys, and for a URL its "key", the entry's key "order", the fields that were
"moved" and the route of its "headers". It holds no secret: header values move to variables of the
entry. It is in people's files, so every later release must read it.
"""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from readroom.client.config.files import URL_KEYS
from readroom.core.errors import SetupError
from readroom.install import entries, launch
from readroom.install.clients import App
from readroom.install.config_file import Document
from readroom.install.editing.base import Route

_MARK = "readroom.wrapped="
_MOVED = ("type", "bearer_token_env_var", "env_http_headers")
_HEADERS = (("headers",), ("http_headers",), ("requestOptions", "headers"))
_CLIENT_ONLY = ("oauth", "auth", "headersHelper", "authProviderType", "apiKey", "oauth_resource")


def core(document: Document, route: Route) -> Route:
    """Cline can keep the command or the URL one level down."""
    nested = (*route, "transport")
    return nested if isinstance(document.get(nested), dict) else route


def is_wrapped(fields: Any) -> bool:
    argv = entries.words(fields)
    return len(argv) > 2 and argv[1] == "-X" and str(argv[2]).startswith(_MARK)


def _front(note: dict[str, Any]) -> list[str]:
    python, *rest = launch.readroom("bridge")
    written = quote(json.dumps({"v": 1, **note}, separators=(",", ":")), safe="")
    return [python, "-X", _MARK + written, *rest]


def wrap(app: App, document: Document, route: Route, options: Sequence[str]) -> None:
    fields = document.get(route)
    command = fields.get("command") if isinstance(fields, dict) else None
    if isinstance(command, list):
        for at, word in enumerate([*_front({}), *options, "--"]):
            document.put((*route, "command", at), word)
    elif isinstance(command, str):
        python, *front = _front({} if "args" in fields else {"added": ["args"]})
        document.put((*route, "command"), python)
        for at, word in enumerate([*front, *options, "--", command]):
            document.put((*route, "args", at), word)
    elif isinstance(fields, dict) and not command and any(key in fields for key in URL_KEYS):
        _wrap_url(app, document, route, options)
    else:
        raise SetupError('That entry has no plain "command" or "url" to wrap. Correct it.')


def _wrap_url(app: App, document: Document, route: Route, options: Sequence[str]) -> None:
    fields = document.get(route)
    taken = (app.env_key, "args", "env_vars")
    if blocker := next((key for key in (*_CLIENT_ONLY, *taken) if key in fields), None):
        raise SetupError(f'The bridge cannot take over that entry\'s "{blocker}". Remove it first.')
    key = next(key for key in URL_KEYS if key in fields)
    place = next((one for one in _HEADERS if document.get((*route, *one))), ())
    headers = document.get((*route, *place)) if place else {}
    env = {launch.HEADER_VARIABLE % at: value for at, value in enumerate(headers.values(), 1)}
    sent = {name: app.late(variable) for name, variable in zip(headers, env, strict=True)}
    passed = dict(fields.get("env_http_headers", {}))
    sent |= {name: app.late(variable) for name, variable in passed.items()}
    if variable := fields.get("bearer_token_env_var"):
        passed["Authorization"], sent["Authorization"] = variable, f"Bearer {app.late(variable)}"
    note = {
        "key": key,
        "order": list(fields),
        "moved": {name: fields[name] for name in _MOVED if name in fields},
        "headers": place,
    }
    argv = [*_front(note), fields[key], *options, *(f"--header={k}: {v}" for k, v in sent.items())]
    new = entries.starting(app, argv, env, list(passed.values()))
    if "type" in fields:
        new["type"] = app.extra.get("type", "stdio")
    for name, value in new.items():
        document.put((*route, name), value)
    if place and len(place) > 1 and len(fields[place[0]]) == 1:
        place = place[:1]
    for gone in ((key,), place, *((name,) for name in _MOVED[1:] if name in fields)):
        if gone:
            document.drop((*route, *gone))


def unwrap(app: App, document: Document, route: Route) -> None:
    fields = document.get(route)
    argv = entries.words(fields)
    try:
        note = json.loads(unquote(argv[2].removeprefix(_MARK)))
        if note["v"] != 1:
            raise SetupError("A newer readroom wrapped that entry. Upgrade, and try again.")
        if "key" in note:
            _unwrap_url(app, document, route, note)
            return
        count, key = (
            argv.index("--") + 1,
            "command" if isinstance(fields["command"], list) else "args",
        )
        if key == "args":
            document.put((*route, "command"), argv[count])
        if note.get("added") and len(argv) == count + 1:
            document.drop((*route, key))
            return
        for _ in range(count):
            document.drop((*route, key, 0))
    except (LookupError, ValueError, TypeError):
        raise SetupError(
            f"The wrapped entry in {document.path} was changed too much to restore. Edit it there."
        ) from None


def _unwrap_url(app: App, document: Document, route: Route, note: dict[str, Any]) -> None:
    fields = document.get(route)
    argv, env = entries.words(fields), fields.get(app.env_key, {})
    restored = {(note["key"],): argv[argv.index("bridge") + 1]}
    restored |= {(name,): value for name, value in note["moved"].items()}
    if note["headers"]:
        values = {app.late(variable): value for variable, value in env.items()}
        sent = (
            w.removeprefix("--header=").split(": ", 1) for w in argv if w.startswith("--header=")
        )
        restored[tuple(note["headers"])] = {name: values[v] for name, v in sent if v in values}
    for place in sorted(restored, key=lambda place: note["order"].index(place[0])):
        value, at = restored[place], note["order"].index(place[0])
        if len(place) > 1 and place[0] not in fields:
            place, value = place[:1], {place[-1]: value}
        document.put((*route, *place), value, at)
    for name in ("command", "args", app.env_key, "env_vars"):
        if name in fields:
            document.drop((*route, name))
