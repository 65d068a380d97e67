"""`readroom bridge`."""

import contextlib
import functools
import sys
from typing import Any

import click

from readroom.cli.commands.serve import tool_prefix_option
from readroom.cli.http_options import http_options, take_http
from readroom.cli.target import Target, TargetCommand, places_argument, server_options
from readroom.client import stdio as child
from readroom.client.address import Command
from readroom.client.client import Client
from readroom.core.errors import SetupError
from readroom.core.humanize import escape_controls
from readroom.server import stdio
from readroom.server.bridge.handlers import Bridge
from readroom.server.session import Session


@click.command("bridge", cls=TargetCommand)
@places_argument("[URL | -- COMMAND...]")
@server_options
@tool_prefix_option
@http_options
@click.option(
    "--max-servers",
    type=click.IntRange(1),
    default=32,
    show_default=True,
    metavar="N",
    help="With --http: the most copies of the server at once.",
)
@click.option(
    "--idle",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="With --http: end a copy that is idle this long.",
)
def command(tool_prefix: str, max_servers: int, idle: float, **given: Any) -> None:
    """Make an existing server's Resources work in every client."""
    serve_http, target = take_http(given), Target(**given)
    if not target.is_server:
        raise SetupError("Give a URL, -- COMMAND..., or --config FILE. For paths, use `serve`.")
    address = target.address()
    if isinstance(address, Command):
        child.locate(address)

    def make(is_shared: bool) -> Bridge:
        client = Client(address, target.timeout)
        client.echo_stderr = lambda text: sys.stderr.write(
            escape_controls(text.replace("\r\n", "\n"))
        )
        return Bridge(client, tool_prefix, is_shared=is_shared)

    if serve_http:
        from readroom.server.http.tenancy import Separate

        serve_http(Separate(make, max_servers, idle))
        return
    with contextlib.closing(make(False)) as bridge:
        stdio.serve(functools.partial(Session, bridge))
