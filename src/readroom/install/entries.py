"""Add, find and remove a server's entry in a client's file."""

from pathlib import Path
from typing import Any

from readroom.core.errors import SetupError
from readroom.core.humanize import one_line
from readroom.install import launch
from readroom.install.clients import App
from readroom.install.config_file import Document
from readroom.install.editing.base import Route

_STARTING_KEYS = ("command", "args", "env", "environment", "env_vars")


def spell(app: App, plan: launch.Launch) -> dict[str, Any]:
    argv, env, variables = list(plan.argv), {**plan.env, **plan.secret_env}, list(plan.variables)
    for number, header in enumerate(plan.headers, 1):
        name, _, value = header.partition(":")
        if needed := launch.references(value):
            variables += needed
            value = launch.respelled(value.strip(), app.late("%s"))
        else:  # Anyone on the machine can see a command line.
            env[launch.HEADER_VARIABLE % number] = value.strip()
            value = app.late(launch.HEADER_VARIABLE % number)
        argv.append(f"--header={name}: {value}")
    return {**app.extra, **starting(app, argv, env, variables)}


def starting(app: App, argv: list[str], env: dict[str, str], passed: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {"command": argv[0], "args": argv[1:]}
    if app.is_one_list:
        fields = {"command": argv}
    if app.reference:
        env = env | {variable: app.reference % variable for variable in passed}
    elif app.passing_key and passed:
        fields[app.passing_key] = list(dict.fromkeys(passed))
    return fields | {app.env_key: env} if env else fields


def words(fields: Any) -> list[Any]:
    """An entry's command line, as it is written."""
    if not isinstance(fields, dict):
        return []
    command, arguments = fields.get("command"), fields.get("args")
    found = command if isinstance(command, list) else [command] if command else []
    return [*found, *(arguments if isinstance(arguments, list) else ())]


def is_ours(fields: Any) -> bool:
    argv = words(fields)
    is_module = argv[1:3] == ["-P", "-m"] and argv[3:4] in (["readroom"], [launch.ENTER])
    return is_module or (len(argv) == 2 and launch.builds_room(str(argv[1])))


def _named(document: Document, table: Route) -> dict[str, Route]:
    found = document.get(table)
    if isinstance(found, list):
        rows = ((at, one) for at, one in enumerate(found) if isinstance(one, dict))
        return {str(one.get("name")): (*table, at) for at, one in rows}
    return {str(name): (*table, name) for name in found} if isinstance(found, dict) else {}


def find(app: App, document: Document, name: str) -> Route:
    routes = _named(document, (app.table,))
    for folder in reversed((Path.cwd(), *Path.cwd().parents)):  # Claude Code's local scope.
        routes |= _named(document, ("projects", folder.as_posix(), app.table))
    if name not in routes:
        others = f"Use one of: {one_line(', '.join(routes), 1000)}. " if routes else ""
        raise Absent(
            f"{document.path} has no server {name!r}. {others}--project picks a project's file."
        )
    return routes[name]


class Absent(SetupError):
    """The file has no entry of that name."""


def add(app: App, document: Document, name: str, fields: dict[str, Any], force: bool) -> None:
    if route := _named(document, (app.table,)).get(name):
        old = document.get(route)
        # What the user or the client has added since, such as approvals, is no difference.
        if isinstance(old, dict) and all(old.get(k) == fields.get(k) for k in _STARTING_KEYS):
            return
        if not force:
            raise SetupError(
                f"{document.path} has a different server named {name!r}. "
                "Give another --name, or replace it with --force."
            )
        siblings = document.get(route[:-1])
        at = route[-1] if isinstance(route[-1], int) else list(siblings).index(name)
        document.drop(route)
        document.put(route, {"name": name, **fields} if app.preamble else fields, at)
    elif app.preamble:
        for key, value in ({} if document.get(()) else app.preamble).items():
            document.put((key,), value)
        table = document.get((app.table,))
        at = len(table) if isinstance(table, list) else 0
        document.put((app.table, at), {"name": name, **fields})
    else:
        document.put((app.table, name), fields)
