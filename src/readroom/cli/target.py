"""Turn a command's arguments into what it works on. Every command does it through here."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from readroom.core.errors import SetupError
from readroom.sources.folder.directory import from_system
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.source import Mount, mount

Command = TypeVar("Command", bound=Callable[..., Any])

_NAMED = re.compile(r"([^=/\\:]+)=(.*)", re.DOTALL)


def source_options(command: Command) -> Command:
    options = (
        click.option(
            "--include",
            multiple=True,
            metavar="GLOB",
            help="Serve these although ignore rules hide them. A dotfile or a credential is "
            "served only if the glob spells out its name.",
        ),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Hide these too."),
        click.option(
            "--encoding",
            metavar="NAME",
            help="Read text that is not UTF-8 as this, such as shift_jis, instead of guessing.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def open_sources(
    given: Sequence[str], include: Sequence[str], exclude: Sequence[str], encoding: str | None
) -> list[Mount]:
    policy = Policy(include, exclude)
    mounts: dict[str, tuple[str, Mount]] = {}
    for argument in given:
        named = None if os.path.exists(argument) else _NAMED.fullmatch(argument)
        name, path = named.groups() if named else (None, argument)
        source = mount(path, name and from_system(name), policy, encoding)
        if source.name in mounts:
            raise SetupError(
                f"{mounts[source.name][0]} and {path} would both be named {source.name!r}. "
                f"Give one another name, as in {source.name}2={path}"
            )
        mounts[source.name] = path, source
    return [source for _, source in mounts.values()]
