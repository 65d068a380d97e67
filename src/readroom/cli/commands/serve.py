"""`readroom serve`."""

import re
import sys
import threading
from typing import Any

import click

from readroom.cli import banner
from readroom.cli.http_options import http_options, pop_http_options
from readroom.cli.target import Target, locations_argument, source_options
from readroom.core.errors import SetupError
from readroom.server import stdio
from readroom.server.handlers import Handlers
from readroom.tools.registry import ToolRegistry

_NOTICE_DELAY_SECONDS = 0.5


def _check_prefix(context: click.Context, option: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"[a-z0-9_]{0,24}", value):
        raise click.BadParameter("use up to 24 of a-z, 0-9 and _, which every client accepts.")
    return value if value.endswith("_") or not value else value + "_"


tool_prefix_option = click.option(
    "--tool-prefix",
    default="",
    metavar="TEXT",
    callback=_check_prefix,
    help="Start readroom's tool names with this, for clients that add no server prefix.",
)


@click.command("serve")
@locations_argument("SOURCE...")
@source_options
@tool_prefix_option
@http_options
def command(tool_prefix: str, **given: Any) -> None:
    """Serve folders, files and databases as MCP Resources.

    SOURCE is [NAME=]PATH, [NAME=]DATABASE_URL or [NAME=]env:VAR, and is served as room://NAME/.
    """
    serve_http, target = pop_http_options(given), Target(**given)
    if not target.locations or target.is_server:
        raise SetupError("Give the folders or files to serve. For a server, use `readroom bridge`.")
    sources, at_terminal = target.sources(), sys.stdin.isatty()
    handlers = Handlers(ToolRegistry(sources, tool_prefix))
    if serve_http:
        from readroom.server.http.tenancy import Shared

        banner.print_hidden_notice(sources)
        serve_http(Shared(handlers))
        return
    if at_terminal:
        prefix = [f"--tool-prefix={tool_prefix}"] if tool_prefix else []
        arguments = [*target.serve_arguments(), *prefix]
        banner.print_setup_help(sources, arguments, list(target.serve_environment()))
    # The notice needs a walk of each folder, which must not delay a client's first request.
    ended = threading.Event()

    def print_later() -> None:
        ended.wait(0 if at_terminal else _NOTICE_DELAY_SECONDS)
        banner.print_hidden_notice(sources)

    thread = threading.Thread(target=print_later)
    thread.start()
    try:
        stdio.serve(handlers)
    finally:
        ended.set()
        thread.join()
