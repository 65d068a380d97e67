"""`--http` and its options, for `serve` and `bridge`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from readroom.cli.target import combine
from readroom.cli.terminal.output import inform
from readroom.core.errors import SetupError

if TYPE_CHECKING:
    from readroom.server.http.tenancy import Tenancy

_NAMES = ("allow_host", "no_auth", "issuer", "audience", "scope")

http_options = combine(
    click.option("--http", metavar="[HOST:]PORT", help="Serve Streamable HTTP at /mcp, not stdio."),
    click.option("--allow-host", multiple=True, metavar="NAME", help="A public name for it."),
    click.option("--no-auth", is_flag=True, help="Ask for no token. Only on loopback."),
    click.option("--issuer", metavar="URL", help="Accept JWTs from this OAuth issuer."),
    click.option("--audience", metavar="URL", help="This server's public URL, as JWTs name it."),
    click.option("--scope", multiple=True, metavar="NAME", help="A scope that each JWT must have."),
)


def pop_http_options(given: dict[str, Any]) -> "Callable[[Tenancy], None] | None":
    """Remove the HTTP options from `given`. Return a function that serves, or None for stdio."""
    address, options = given.pop("http"), {name: given.pop(name) for name in _NAMES}
    if address is None:
        if name := next(filter(options.get, _NAMES), None):
            raise SetupError(f"--{name.replace('_', '-')} needs --http PORT.")
        return None
    from readroom.server.http.settings import parse_settings

    settings = parse_settings(address, **options)

    def serve(tenancy: "Tenancy") -> None:
        from readroom.server.http import app, uvicorn_server

        with uvicorn_server.bind(settings.host, settings.port) as listener:
            if settings.is_token_new:
                inform(f"token for this run: {settings.token} (set READROOM_TOKEN to choose one)")
            inform(f"serving http://{settings.host_in_urls}:{listener.getsockname()[1]}/mcp")
            app.run(settings, listener, tenancy)

    return serve
