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
from readroom.install.config_file import Document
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
    apps, target = clients.chosen(client, project), Target(**given)
    options = [f"--tool-prefix={tool_prefix}"] if tool_prefix else []
    options += [f"--timeout={target.timeout:g}"] if target.timeout else []
    if wrap is not None:
        if name or env or any(target._replace(timeout=None)):
            raise SetupError("--wrap takes its server from the client. Give no target or option.")
        for_each(apps, lambda app: _wrap(app, wrap, options, target.timeout, project, dry_run))
        return
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", name):
        raise SetupError("Not every client accepts that --name. Use up to 32 of a-z, 0-9, _ and -.")
    values, passed = _variables(env)
    plan = _plan(target, options, values, passed)
    plan = dataclasses.replace(plan, env=values, variables=[*plan.variables, *passed])
    derived = re.sub(r"[^A-Za-z0-9_]+", "-", plan.name)[:32].strip("-_")
    plan = dataclasses.replace(plan, name=name or derived or "readroom")
    has_secrets = bool(place := _place_of_secret(plan))
    if project and has_secrets:
        raise SetupError(
            f"A project's file is shared, and {place} may hold a password or a token. Name a "
            "variable, as in --env NAME, env:DATABASE_URL or --header 'NAME: ${VAR}', or leave "
            "--project out."
        )
    examples: list[str | None] = []

    def add(app: App) -> None:
        document, fields = Document(app.file(project)), entries.spell(app, plan)
        is_source = target.config and os.path.realpath(target.config) == os.path.realpath(
            document.path
        )
        if is_source and plan.name == target.address().name:
            raise SetupError(f"That entry would start itself. Use --wrap {plan.name}.")
        entries.add(app, document, plan.name, fields, force)
        needed = [*plan.variables, *(v for one in plan.headers for v in launch.references(one))]
        if not dry_run and not examples:
            address = trial_run.address_of(plan.name, fields, document.path)
            examples.append(trial_run.prove(address, target.timeout, needed))
        finish(app, document, f"Added {plan.name!r} to", dry_run, has_secrets)
        if dry_run:
            return
        if needed:
            output.tell(f"{app.facts.title} must have {', '.join(needed)} in its environment.")
        if has_secrets and sys.platform != "win32" and document.path.stat().st_mode & 0o044:
            output.tell(f"{document.path} holds a secret, and others can read it. Use chmod 600.")
        _suggest(app, plan.name, examples[0])

    for_each(apps, add)


def _plan(target: Target, options: list[str], values: dict[str, str], passed: list[str]) -> Launch:
    if not target.is_server:
        if target.timeout:
            raise SetupError("--timeout applies to a server, not to paths.")
        if len(target.places) == 1 and launch.builds_room(script := target.places[0]):
            if options or any(target._replace(places=())):
                raise SetupError(f"{script} builds a Room. Set its options in its code.")
            name = os.path.basename(script).removesuffix(".py")
            return Launch(name, [launch.python(), os.path.abspath(script)])
        first, *others = target.sources()
        named = (re.fullmatch(r"(?:[^=/\\:]+=)?env:(\w+)", place) for place in target.places)
        return Launch(
            "readroom" if others else str(getattr(first, "name", "")),
            launch.readroom("serve", *target.serve_arguments(), *options),
            target.serve_environment(),
            variables=[found[1] for found in named if found],
        )
    address, bridge = target.address(), launch.readroom("bridge", *options)
    is_readroom = trial_run.is_readroom(
        trial_run.with_only(passed, address, values), target.timeout
    )
    if target.argv and isinstance(address, Command):
        if is_readroom and any(option.startswith("--tool-prefix") for option in options):
            raise SetupError("That server is readroom already. Give the tool prefix to it instead.")
        return Launch(
            address.name, launch.anchored(address, [] if is_readroom else [*bridge, "--"])
        )
    where = list(target.places)
    if target.config:
        file = os.path.abspath(os.path.expanduser(target.config))
        where = [f"--config={file}", f"--server={target.server or address.name}"]
    if isinstance(address, Command):
        return Launch(address.name, launch.for_entry(address, [*bridge, *where]))
    return Launch(address.name, [*bridge, *where], headers=target.headers)


def _variables(given: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Those with a value, and those without."""
    parts = [one.partition("=") for one in given]
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name, _, _ in parts):
        raise SetupError("--env takes NAME or NAME=VALUE, with a name of A-Z, 0-9 and _.")
    values = {name: value for name, equals, value in parts if equals}
    if any(launch.without_references(value) != value for value in values.values()):
        raise SetupError("Not every client fills in a variable in an --env value. Use --env NAME.")
    return values, [name for name, equals, _ in parts if not equals]


def _place_of_secret(plan: Launch) -> str | None:
    """Any header's value may be one, unless it comes from a variable."""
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
    document = Document(app.file(project))
    route = wrapping.core(document, entries.find(app, document, name))
    before, example = document.get(route), None
    if not wrapping.is_wrapped(before) and not entries.is_ours(before):
        wrapping.wrap(app, document, route, options)
    if document.is_changed and not dry_run:
        try:
            old, new = (
                trial_run.address_of(name, f, document.path) for f in (before, document.get(route))
            )
        except SetupError:
            if not re.search(r"\$\{|\{env:|bearer_token_env_var", str(before)):
                raise
            output.tell(f"{name!r} was not tried, since it needs a value that only the client has.")
        else:
            trial_run.is_readroom(old, timeout)  # A bridge starts even when its server does not.
            example = trial_run.prove(new, timeout, None)
    finish(app, document, f"Wrapped {name!r} in", dry_run)
    if not dry_run:
        _suggest(app, name, example)


def for_each(apps: Sequence[App], act: Callable[[App], None]) -> None:
    """One client's failure does not stop the others. Among several, some may lack the entry."""
    failures, absences = 0, []
    for app in apps:
        try:
            act(app)
        except entries.Absent as error:
            absences.append(str(error))
        except SetupError as error:
            failures += 1
            output.tell(str(error))
    if len(absences) == len(apps):
        raise SetupError("\n".join(absences))
    if failures:
        raise click.exceptions.Exit(2)


def finish(app: App, document: Document, did: str, dry_run: bool, is_private: bool = False) -> None:
    if not document.is_changed:
        output.tell(f"{document.path} is already up to date.")
    elif dry_run:
        output.write(escape_controls(document.diff()))
    else:
        backup = document.save(is_private)
        kept = f"\nThe file as it was: {backup}" if backup else ""
        output.tell(f"{did} {document.path}. Restart {app.facts.title}.{kept}")


def _suggest(app: App, name: str, uri: str | None) -> None:
    question = (
        f"Read {one_line(readable(uri))} from {name}."
        if uri
        else f"What resources does {name} have?"
    )
    output.tell(f'In {app.facts.title}, ask: "{question}"')
