"""`--http` and its options, for `serve` and `bridge`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from readroom.cli.target import together
from readroom.cli.terminal.output import tell
from readroom.core.errors import SetupError

if TYPE_CHECKING:
    from readroom.server.http.tenancy import Tenancy

_NAMES = ("allow_host", "no_auth", "issuer", "audience", "scope")

http_options = together(
    click.option("--http", metavar="[HOST:]PORT", help="Serve Streamable HTTP at /mcp, not stdio."),
    click.option("--allow-host", multiple=True, metavar="NAME", help="A public name for it."),
    click.option("--no-auth", is_flag=True, help="Ask for no token. Only on loopback."),
    click.option("--issuer", metavar="URL", help="Accept JWTs from this OAuth issuer."),
    click.option("--audience", metavar="URL", help="This server's public URL, as JWTs name it."),
    click.option("--scope", multiple=True, metavar="NAME", help="A scope that each JWT must have."),
)


def take_http(given: dict[str, Any]) -> "Callable[[Tenancy], None] | None":
    """Takes those options out of `given`. With --http, gives the function that serves."""
    address, options = given.pop("http"), {name: given.pop(name) for name in _NAMES}
    if address is None:
        for name in filter(options.get, _NAMES):
            raise SetupError(f"--{name.replace('_', '-')} needs --http PORT.")
        return None
    from readroom.server.http.settings import settle

    settings = settle(address, **options)

    def serve(tenancy: "Tenancy") -> None:
        from readroom.server.http import run, uvicorn_server

        with uvicorn_server.bind(settings.host, settings.port) as listener:
            if settings.is_token_new:
                tell(f"token for this run: {settings.token} (set READROOM_TOKEN to choose one)")
            tell(f"serving http://{settings.host_in_urls}:{listener.getsockname()[1]}/mcp")
            run.run(settings, listener, tenancy)

    return serve
