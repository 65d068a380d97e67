"""Add, find and remove a server's entry in a client's file."""

from pathlib import Path
from typing import Any

from readroom.core.errors import SetupError
from readroom.core.humanize import one_line
from readroom.core.json import Json
from readroom.install import launch
from readroom.install.clients import App
from readroom.install.config_file import ConfigFile
from readroom.install.editing.base import KeyPath

_COMMAND_KEYS = ("command", "args", "env", "environment", "env_vars")


def build(app: App, plan: launch.Launch) -> Json:
    """Return the fields of a server's entry, in this client's format."""
    argv, env, variables = list(plan.argv), {**plan.env, **plan.secret_env}, list(plan.variables)
    for number, header in enumerate(plan.headers, 1):
        name, _, value = header.partition(":")
        if needed := launch.references(value):
            variables += needed
            value = launch.rewrite_references(value.strip(), app.bridge_variable("%s"))
        else:  # Anyone on the machine can see a command line.
            env[launch.HEADER_VARIABLE % number] = value.strip()
            value = app.bridge_variable(launch.HEADER_VARIABLE % number)
        argv.append(f"--header={name}: {value}")
    return {**app.extra, **command_fields(app, argv, env, variables)}


def command_fields(app: App, argv: list[str], env: dict[str, str], passed: list[str]) -> Json:
    """Return the fields that hold an entry's command and environment, in this client's format."""
    fields: Json = {"command": argv[0], "args": argv[1:]}
    if app.args_in_command:
        fields = {"command": argv}
    if app.reference:
        env = env | {variable: app.reference % variable for variable in passed}
    elif app.passthrough_key and passed:
        fields[app.passthrough_key] = list(dict.fromkeys(passed))
    return fields | {app.env_key: env} if env else fields


def argv_of(fields: Any) -> list[Any]:
    """Return a config entry's program and arguments as one list, or [] if it has no command."""
    if not isinstance(fields, dict):
        return []
    command, arguments = fields.get("command"), fields.get("args")
    found = command if isinstance(command, list) else [command] if command else []
    return [*found, *(arguments if isinstance(arguments, list) else ())]


def is_ours(fields: Any) -> bool:
    """Return whether the entry starts readroom, or a script that builds a Room."""
    argv = argv_of(fields)
    is_module = argv[1:3] == ["-P", "-m"] and argv[3:4] in (["readroom"], [launch.ENTER])
    return is_module or (len(argv) == 2 and launch.builds_room(str(argv[1])))


def _paths_by_name(config: ConfigFile, table: KeyPath) -> dict[str, KeyPath]:
    found = config.get(table)
    if isinstance(found, list):
        rows = ((at, one) for at, one in enumerate(found) if isinstance(one, dict))
        return {str(one.get("name")): (*table, at) for at, one in rows}
    return {str(name): (*table, name) for name in found} if isinstance(found, dict) else {}


def find(app: App, config: ConfigFile, name: str) -> KeyPath:
    """Return the key path of the named server, or raise EntryNotFound."""
    paths = _paths_by_name(config, (app.table,))
    for folder in reversed((Path.cwd(), *Path.cwd().parents)):  # Claude Code's local scope.
        paths |= _paths_by_name(config, ("projects", folder.as_posix(), app.table))
    if name not in paths:
        others = f"Use one of: {one_line(', '.join(paths), 1000)}. " if paths else ""
        raise EntryNotFound(
            f"{config.path} has no server {name!r}. {others}--project picks a project's file."
        )
    return paths[name]


class EntryNotFound(SetupError):
    """The file has no entry of that name."""


def add(app: App, config: ConfigFile, name: str, fields: Json, force: bool) -> None:
    """Add a server's entry. A different entry with the same name is replaced only with `force`."""
    entry = {"name": name, **fields} if app.preamble else fields
    if key_path := _paths_by_name(config, (app.table,)).get(name):
        old = config.get(key_path)
        # What the user or the client has added since, such as approvals, is no difference.
        if isinstance(old, dict) and all(old.get(k) == fields.get(k) for k in _COMMAND_KEYS):
            return
        if not force:
            raise SetupError(
                f"{config.path} has a different server named {name!r}. "
                "Give another --name, or replace it with --force."
            )
        siblings = config.get(key_path[:-1])
        at = key_path[-1] if isinstance(key_path[-1], int) else list(siblings).index(name)
        config.drop(key_path)
        config.put(key_path, entry, at)
    elif app.preamble:
        for key, value in ({} if config.get(()) else app.preamble).items():
            config.put((key,), value)
        table = config.get((app.table,))
        at = len(table) if isinstance(table, list) else 0
        config.put((app.table, at), entry)
    else:
        config.put((app.table, name), entry)
