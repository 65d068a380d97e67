"""`readroom ui`."""

import contextlib
import threading
from typing import Any

import click

from readroom.catalog.catalog import Catalog
from readroom.cli.session import unwind_on_sigterm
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
    from readroom.ui.targets import BrowseTarget

    target = Target(**given)
    addresses = target.addresses()
    # The SDK's guard would quote the headers of each request that it refuses.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    unwind_on_sigterm()
    with uvicorn_server.bind("127.0.0.1", port) as listener, contextlib.ExitStack() as stack:
        if target.is_server:
            servers = stack.enter_context(connect_all(addresses, target.timeout))
            browsed = [BrowseTarget(one.address, one.catalog, one) for one in servers]
        else:
            browsed = [BrowseTarget(addresses[0], Catalog(target.sources()))]
        for failure in filter(None, (one.error for one in browsed)):
            output.inform(failure)
        app = App(Api(browsed, target.timeout), listener.getsockname()[1])
        click.echo(app.url)
        output.inform("the page is at that link. Ctrl+C stops it.")
        if not no_open:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[app.one_time_url()], daemon=True).start()
        asyncio.run(uvicorn_server.serve(app, listener, app.stop))
