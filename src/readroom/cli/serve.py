"""`readroom serve`."""

import functools
import re
import sys
import threading
from collections.abc import Sequence
from typing import Any

import click

from readroom.catalog.catalog import Catalog
from readroom.cli import greeting
from readroom.cli.target import open_sources, source_options
from readroom.server import stdio
from readroom.server.handlers import Handlers
from readroom.server.session import Session

_ADVICE_DELAY_SECONDS = 0.5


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
@click.argument(
    "sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path(readable=False)
)
@source_options
@tool_prefix_option
def command(sources: Sequence[str], tool_prefix: str, **options: Any) -> None:
    """Serve folders and files as MCP Resources, on stdio.

    SOURCE is PATH or NAME=PATH, and is served as room://NAME/.
    """
    mounts = open_sources(sources, **options)
    if sys.stdin.isatty():
        greeting.introduce(mounts)
    # The advice takes a walk, which must not delay a client's first request.
    ended = threading.Event()

    def advise() -> None:
        ended.wait(0 if sys.stdin.isatty() else _ADVICE_DELAY_SECONDS)
        greeting.advise(mounts)

    adviser = threading.Thread(target=advise)
    adviser.start()
    try:
        stdio.serve(functools.partial(Session, Handlers(Catalog(mounts, tool_prefix))))
    finally:
        ended.set()
        adviser.join()
