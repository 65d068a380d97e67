"""`readroom ui`."""

import contextlib
import functools
import threading
from typing import TYPE_CHECKING, Any

import click

from readroom.cli.session import unwind_on_sigterm
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.core.errors import SetupError

if TYPE_CHECKING:
    from readroom.client.address import Address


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

    from readroom.connections import in_parallel
    from readroom.server.http import uvicorn_server
    from readroom.ui.api import Api
    from readroom.ui.app import App
    from readroom.ui.supervisor import Supervisor
    from readroom.ui.targets import BrowseTarget

    target = Target(**given)
    unusable: dict[str, str] = {}
    names = [*(one.name for one in target.addresses(unusable)), *unusable]
    # The SDK's guard would quote the headers of each request that it refuses.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    unwind_on_sigterm()
    with uvicorn_server.bind("127.0.0.1", port) as listener, contextlib.ExitStack() as stack:
        if target.is_server:
            finders = {name: functools.partial(_current_address, target, name) for name in names}
            browsed = [
                BrowseTarget(name, find, supervisor=Supervisor(find, target.timeout))
                for name, find in finders.items()
            ]
            supervisors = [one.supervisor for one in browsed if one.supervisor]
            stack.callback(in_parallel, Supervisor.close, supervisors)
            in_parallel(Supervisor.restart, supervisors)
        else:
            browsed = [BrowseTarget(names[0], target.address, target.sources())]
        app = App(Api(browsed, target.timeout), listener.getsockname()[1])
        click.echo(app.url)
        output.inform("the page is at that link. Ctrl+C stops it.")
        if not no_open:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[app.one_time_url()], daemon=True).start()
        asyncio.run(uvicorn_server.serve(app, listener, app.stop))


def _current_address(target: Target, name: str) -> "Address":
    """Return a server's address as its config file has it now, or raise why there is none."""
    unusable: dict[str, str] = {}
    for address in target.addresses(unusable):
        if address.name == name:
            return address
    gone = f"{name!r} is no longer enabled in {target.config}. Add it there again."
    raise SetupError(unusable.get(name, gone))
