"""`readroom bridge`."""

import contextlib
import functools
import sys
from typing import Any

import click

from readroom.cli import output
from readroom.cli.serve import tool_prefix_option
from readroom.cli.target import Target, TargetCommand, places_argument, server_options
from readroom.client import child
from readroom.client.address import Command
from readroom.client.client import Client
from readroom.core.errors import SetupError
from readroom.server import stdio
from readroom.server.bridge import Bridge
from readroom.server.session import Session


@click.command("bridge", cls=TargetCommand)
@places_argument("[URL | -- COMMAND...]")
@server_options
@tool_prefix_option
def command(tool_prefix: str, **given: Any) -> None:
    """Make an existing server's Resources work in every client."""
    target = Target(**given)
    if not target.is_server:
        raise SetupError("Give a URL, -- COMMAND..., or --config FILE. For paths, use `serve`.")
    address = target.address()
    if isinstance(address, Command):
        child.locate(address)
    client = Client(address, target.timeout)
    client.echo_stderr = lambda text: sys.stderr.write(output.inert(text.replace("\r\n", "\n")))
    with contextlib.closing(Bridge(client, tool_prefix)) as bridge:
        stdio.serve(functools.partial(Session, bridge))
