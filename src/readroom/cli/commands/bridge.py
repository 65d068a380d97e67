"""`readroom bridge`."""

import contextlib
from typing import Any

import click

from readroom.cli.commands.serve import tool_prefix_option
from readroom.cli.http_options import http_options, pop_http_options
from readroom.cli.target import Target, TargetCommand, locations_argument, server_options
from readroom.client.address import Command
from readroom.client.stdio import locate
from readroom.core.errors import SetupError
from readroom.server import stdio
from readroom.server.bridge.handlers import Bridge


@click.command("bridge", cls=TargetCommand)
@locations_argument("[URL | -- COMMAND...]")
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
    serve_http, target = pop_http_options(given), Target(**given)
    if not target.is_server:
        raise SetupError("Give a URL, -- COMMAND..., or --config FILE. For paths, use `serve`.")
    address = target.address()
    if isinstance(address, Command):
        locate(address)

    def make(is_shared: bool) -> Bridge:
        return Bridge(address, target.timeout, tool_prefix, is_shared=is_shared)

    if serve_http:
        from readroom.server.http.tenancy import Separate

        serve_http(Separate(make, max_servers, idle))
        return
    with contextlib.closing(make(False)) as bridge:
        stdio.serve(bridge)
