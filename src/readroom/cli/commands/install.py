"""`readroom install`."""

import dataclasses
import itertools
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from readroom.cli.commands.serve import tool_prefix_option
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.client.address import Command
from readroom.core.errors import SetupError
from readroom.core.humanize import escape_controls, one_line
from readroom.core.uris import readable
from readroom.install import clients, entries, launch, trial_run, wrapping
from readroom.install.clients import App
from readroom.install.config_file import ConfigFile
from readroom.install.launch import Launch

project_option = click.option(
    "--project", is_flag=True, help="Use the project's file, in this folder, not the user's."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the diff, and write nothing.")


@click.command(
    "install", cls=TargetCommand, epilog=f"CLIENT is all, or one of: {', '.join(clients.known())}."
)
@click.argument("client")
@target_options
@tool_prefix_option
@click.option("--name", help="The server's name in the client.  [default: from the target]")
@click.option("--wrap", metavar="NAME", help="Put the bridge in front of this existing server.")
@click.option(
    "--env",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="A variable for the server. With no value, the client passes on its own.",
)
@project_option
@dry_run_option
@click.option("--force", is_flag=True, help="Replace a different entry of the same name.")
def command(
    client: str,
    tool_prefix: str,
    name: str | None,
    wrap: str | None,
    env: Sequence[str],
    project: bool,
    dry_run: bool,
    force: bool,
    **given: Any,
) -> None:
    """Set a client up to use folders, databases, a Room or another server."""
    apps, target = clients.select(client, project), Target(**given)
    options = [f"--tool-prefix={tool_prefix}"] if tool_prefix else []
    options += [f"--timeout={target.timeout:g}"] if target.timeout else []
    if wrap is not None:
        if name or env or any(target._replace(timeout=None)):
            raise SetupError("--wrap takes its server from the client. Give no target or option.")
        for_each(apps, lambda app: _wrap(app, wrap, options, target.timeout, project, dry_run))
        return
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", name):
        raise SetupError("Not every client accepts that --name. Use up to 32 of a-z, 0-9, _ and -.")
    values, passed = _parse_env(env)
    plan = _plan(target, options, values, passed)
    derived = re.sub(r"[^A-Za-z0-9_]+", "-", plan.name)[:32].strip("-_")
    name = name or derived or "readroom"
    plan = dataclasses.replace(plan, name=name, env=values, variables=[*plan.variables, *passed])
    needed = [*plan.variables, *(v for one in plan.headers for v in launch.references(one))]
    has_secrets = bool(where := _locate_secret(plan))
    if project and has_secrets:
        raise SetupError(
            f"A project's file is shared, and {where} may hold a password or a token. Name a "
            "variable, as in --env NAME, env:DATABASE_URL or --header 'NAME: ${VAR}', or leave "
            "--project out."
        )
    examples: list[str | None] = []  # The server is tried once, for the first client.

    def add(app: App) -> None:
        config, fields = ConfigFile(app.file(project)), entries.build(app, plan)
        source = target.config and os.path.realpath(target.config)
        if source == os.path.realpath(config.path) and plan.name == target.address().name:
            raise SetupError(f"That entry would start itself. Use --wrap {plan.name}.")
        entries.add(app, config, plan.name, fields, force)
        if not dry_run and not examples:
            address = trial_run.address_of(plan.name, fields, config.path)
            examples.append(trial_run.verify(address, target.timeout, needed))
        finish(app, config, f"Added {plan.name!r} to", dry_run, has_secrets)
        if dry_run:
            return
        if needed:
            output.inform(f"{app.title} must have {', '.join(needed)} in its environment.")
        if has_secrets and sys.platform != "win32" and config.path.stat().st_mode & 0o044:
            output.inform(f"{config.path} holds a secret, and others can read it. Use chmod 600.")
        _suggest_question(app, plan.name, examples[0])

    for_each(apps, add)


def _plan(target: Target, options: list[str], values: dict[str, str], passed: list[str]) -> Launch:
    """Return the target's launch plan: `readroom serve`, `readroom bridge` or its own command."""
    if not target.is_server:
        if target.timeout:
            raise SetupError("--timeout applies to a server, not to paths.")
        if len(target.locations) == 1 and launch.builds_room(script := target.locations[0]):
            if options or any(target._replace(locations=())):
                raise SetupError(f"{script} builds a Room. Set its options in its code.")
            name = os.path.basename(script).removesuffix(".py")
            return Launch(name, [launch.python(), os.path.abspath(script)])
        first, *others = target.sources()
        named = (re.fullmatch(r"(?:[^=/\\:]+=)?env:(\w+)", place) for place in target.locations)
        return Launch(
            "readroom" if others else str(getattr(first, "name", "")),
            launch.readroom_command("serve", *target.serve_arguments(), *options),
            target.serve_environment(),
            variables=[found[1] for found in named if found],
        )
    address, bridge = target.address(), launch.readroom_command("bridge", *options)
    trial = trial_run.withhold_secrets(passed, address, values)
    is_readroom = trial_run.is_readroom(trial, target.timeout)
    if target.argv and isinstance(address, Command):
        if is_readroom and any(option.startswith("--tool-prefix") for option in options):
            raise SetupError("That server is readroom already. Give the tool prefix to it instead.")
        prefix = [] if is_readroom else [*bridge, "--"]
        return Launch(address.name, launch.server_command(address, prefix))
    where = list(target.locations)
    if target.config:
        file = os.path.abspath(os.path.expanduser(target.config))
        where = [f"--config={file}", f"--server={target.server or address.name}"]
    if isinstance(address, Command):
        return Launch(address.name, launch.with_launcher(address, [*bridge, *where]))
    return Launch(address.name, [*bridge, *where], headers=target.headers)


def _parse_env(given: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Split --env options into a dict of NAME=VALUE pairs and a list of bare names."""
    parts = [one.partition("=") for one in given]
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name, _, _ in parts):
        raise SetupError("--env takes NAME or NAME=VALUE, with a name of A-Z, 0-9 and _.")
    values = {name: value for name, equals, value in parts if equals}
    if any(launch.without_references(value) != value for value in values.values()):
        raise SetupError("Not every client fills in a variable in an --env value. Use --env NAME.")
    return values, [name for name, equals, _ in parts if not equals]


def _locate_secret(plan: Launch) -> str | None:
    """Return a phrase that locates a secret in the launch plan, or None if there is no secret."""
    words = [*plan.argv, *plan.headers, *map("=".join, plan.env.items())]
    found = launch.secrets_among(words) | {h for h in plan.headers if not launch.references(h)}
    for before, word in itertools.pairwise(["", *words]):
        if word in found:
            named = re.match(r"[\w-]{1,30}(?==[^=]|: )", word) or re.match(r"--?[\w-]+$", before)
            return f"the value of {named[0]}" if named else "an argument"
    return "a database's URL" if plan.secret_env else None


def _wrap(
    app: App, name: str, options: list[str], timeout: float | None, project: bool, dry_run: bool
) -> None:
    config = ConfigFile(app.file(project))
    key_path = wrapping.transport_path(config, entries.find(app, config, name))
    before, example = config.get(key_path), None
    if not wrapping.is_wrapped(before) and not entries.is_ours(before):
        wrapping.wrap(app, config, key_path, options)
    if config.is_changed and not dry_run:
        try:
            old = trial_run.address_of(name, before, config.path)
            new = trial_run.address_of(name, config.get(key_path), config.path)
        except SetupError:
            if not re.search(r"\$\{|\{env:|bearer_token_env_var", str(before)):
                raise
            output.inform(
                f"{name!r} was not tried, since it needs a value that only the client has."
            )
        else:
            trial_run.is_readroom(old, timeout)  # A bridge starts even when its server does not.
            example = trial_run.verify(new, timeout, None)
    finish(app, config, f"Wrapped {name!r} in", dry_run)
    if not dry_run:
        _suggest_question(app, name, example)


def for_each(apps: Sequence[App], act: Callable[[App], None]) -> None:
    """Run `act` on every client, then fail if any run failed or no client had the named server."""
    failures, absences = 0, []
    for app in apps:
        try:
            act(app)
        except entries.EntryNotFound as error:
            absences.append(str(error))
        except SetupError as error:
            failures += 1
            output.inform(str(error))
    if len(absences) == len(apps):
        raise SetupError("\n".join(absences))
    if failures:
        raise click.exceptions.Exit(2)


def finish(
    app: App, config: ConfigFile, action: str, dry_run: bool, is_private: bool = False
) -> None:
    """Save the edited file and say so, or for a dry run print the diff."""
    if not config.is_changed:
        output.inform(f"{config.path} is already up to date.")
    elif dry_run:
        output.write(escape_controls(config.diff()))
    else:
        backup = config.save(is_private)
        kept = f"\nThe file as it was: {backup}" if backup else ""
        output.inform(f"{action} {config.path}. Restart {app.title}.{kept}")


def _suggest_question(app: App, name: str, uri: str | None) -> None:
    question = f"What resources does {name} have?"
    if uri:
        question = f"Read {one_line(readable(uri))} from {name}."
    output.inform(f'In {app.title}, ask: "{question}"')
