"""`readroom ui`."""

import contextlib
import signal
import sys
import threading
from typing import Any

import click

from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output


@click.command("ui", cls=TargetCommand)
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=0,
    metavar="PORT",
    help="The port on 127.0.0.1.  [default: a free one]",
)
@click.option("--no-open", is_flag=True, help="Print the link without opening a browser.")
@target_options
def command(port: int, no_open: bool, **given: Any) -> None:
    """Browse, search and follow resources in a local page.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE for all its servers.
    """
    import asyncio
    import logging
    import webbrowser

    from readroom.connections import connect_all
    from readroom.server.http import uvicorn_server
    from readroom.ui.api import Api
    from readroom.ui.app import App
    from readroom.ui.targets import ServerShelf, Shelf

    target = Target(**given)
    addresses = target.addresses()
    # The SDK's guard would quote the headers of each request that it refuses.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with uvicorn_server.bind("127.0.0.1", port) as listener, contextlib.ExitStack() as ending:
        shelves: list[Shelf]
        if target.is_server:
            servers = ending.enter_context(connect_all(addresses, target.timeout))
            shelves = [ServerShelf(server) for server in servers]
        else:
            shelves = [Shelf.of_sources(addresses[0], target.sources())]
        for failure in filter(None, (shelf.error for shelf in shelves)):
            output.tell(failure)
        app = App(Api(shelves, target.timeout), listener.getsockname()[1])
        click.echo(app.url)
        output.tell("the page is at that link. Ctrl+C stops it.")
        if not no_open:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[app.one_time_url()], daemon=True).start()
        asyncio.run(uvicorn_server.serve(app, listener, app.stop))
