"""Turn a command's arguments into its target: local sources to serve, or servers to connect to."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from readroom.catalog.catalog import Catalog
from readroom.core.errors import SetupError
from readroom.core.source import Source
from readroom.sources.database import urls as database_urls
from readroom.sources.folder.base import FileSource
from readroom.sources.folder.directory import from_system
from readroom.sources.folder.policy import Policy
from readroom.sources.mount import Mount
from readroom.sources.resolve import is_database_url, source_for

if TYPE_CHECKING:
    from readroom.client.address import Address


_NAMED = re.compile(r"([^=/\\:]+)=(.*)", re.DOTALL)


class TargetCommand(click.Command):
    """A command that passes what follows `--` as `argv`, a server's command line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["argv"] = tuple(args[at + 1 :])
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        # Under an ASCII locale, Python hands over each byte of other text as a surrogate.
        for name in {"query", "filter", "uri"} & ctx.params.keys():
            with contextlib.suppress(UnicodeError):
                ctx.params[name] = ctx.params[name].encode("utf-8", "surrogateescape").decode()
        return super().invoke(ctx)


def combine(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def locations_argument(metavar: str) -> Callable[[Any], Any]:
    return click.argument("locations", nargs=-1, metavar=metavar, type=click.Path(readable=False))


source_options = combine(
    click.option(
        "--include",
        multiple=True,
        metavar="GLOB",
        help="Serve these although ignore rules hide them. A dotfile or a credential is "
        "served only if the glob spells out its name.",
    ),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Hide these too."),
    click.option(
        "--encoding",
        metavar="NAME",
        help="Read text that is not UTF-8 as this, such as shift_jis, instead of guessing.",
    ),
    click.option(
        "--rows",
        multiple=True,
        metavar="TABLE_GLOB",
        help="Serve the rows of these tables, on a database server or in a SQLite file found in "
        "a folder. Otherwise those give only their schema.",
    ),
    click.option(
        "--show-secrets", is_flag=True, help="Do not mask passwords, tokens and keys in files."
    ),
)
server_options = combine(
    click.option("--config", type=click.Path(), help="A client's own config file."),
    click.option("--server", metavar="NAME", help="Which server in that file."),
    click.option(
        "--header",
        "headers",
        multiple=True,
        metavar="'NAME: VALUE'",
        help="For a URL. ${VAR} in the value comes from the environment.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        help="How long a server may take to answer.  [default: 5 for a list, 30 for a read]",
    ),
)
# For a TargetCommand, after its own arguments. Pass their values to `Target`.
target_options = combine(locations_argument("TARGET..."), source_options, server_options)


class Target(NamedTuple):
    """Sources to serve, or servers to talk to, as the user gave them."""

    locations: Sequence[str] = ()
    argv: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    encoding: str | None = None
    config: str | None = None
    server: str | None = None
    headers: Sequence[str] = ()
    timeout: float | None = None
    rows: Sequence[str] = ()
    show_secrets: bool = False

    @property
    def is_server(self) -> bool:
        """Whether the target is a server, not paths. Raises SetupError if it is both or neither."""
        urls = [one for one in self.locations if re.match("https?://", one, re.IGNORECASE)]
        servers = len(urls) + bool(self.argv) + bool(self.config)
        if servers + (len(self.locations) > len(urls)) != 1:
            fault = "One target at a time" if servers else "No target"
            raise SetupError(f"{fault}. Give paths, a URL, -- COMMAND..., or --config FILE.")
        if self.server and not self.config:
            raise SetupError("--server names a server in a config file. Add --config FILE.")
        if servers and self._source_flags():
            raise SetupError(f"{self._source_flags()[0]} applies to paths, not to a server.")
        if self.headers and not (urls or self.config):
            raise SetupError("--header applies to a server with a URL.")
        return bool(servers)

    def sources(self) -> list[Source]:
        return [source for _, source in self._mounts()]

    def serve_arguments(self) -> list[str]:
        """Return `readroom serve` arguments for these sources that work from any folder.

        A database URL with a password is replaced by a variable from `serve_environment`.
        """
        hidden = {url: f"env:{variable}" for variable, url in self.serve_environment().items()}
        locations = (
            f"{one.name}={one.path if isinstance(one, FileSource) else hidden.get(url, url)}"
            for url, one in self._mounts()
        )
        return [*locations, *self._source_flags()]

    def serve_environment(self) -> dict[str, str]:
        """Return the variables that pass database URLs with passwords to `readroom serve`."""
        urls = (location for location, _ in self._mounts() if is_database_url(location))
        written = (url for url in urls if not url.startswith("env:"))
        secret = [location for location in written if database_urls.parse(location).passwords]
        return {f"READROOM_DATABASE_{at}": url for at, url in enumerate(secret, 1)}

    def addresses(self, unusable: dict[str, str] | None = None) -> "list[Address]":
        """Return the servers to connect to. Local paths become a `readroom serve` command."""
        from readroom.client import addresses
        from readroom.client.address import Command

        if not self.is_server:
            argv = (sys.executable, "-P", "-m", "readroom", "serve", *self.serve_arguments())
            return [Command("readroom", argv, self.serve_environment())]
        if self.argv:
            return [addresses.of_command(self.argv)]
        if self.config:
            return addresses.in_config(self.config, self.server, self.headers, unusable)
        return [addresses.of_url(self.locations[0], self.headers)]

    def address(self) -> "Address":
        only, *others = self.addresses()
        if others:
            names = ", ".join(address.name for address in (only, *others))
            raise SetupError(
                f"{self.config} has several servers. Add --server with one of: {names}"
            )
        return only

    @contextlib.contextmanager
    def catalog(self) -> Iterator[Catalog]:
        if not self.is_server:
            yield Catalog(self.sources())
            return
        from readroom.client.client import Client
        from readroom.sources.upstream.source import Upstream

        with contextlib.closing(Client(self.address(), self.timeout)) as client:
            client.handshake()
            yield Catalog([Upstream(client)])

    def _mounts(self) -> list[tuple[str, Mount]]:
        """Return each location, without its `NAME=`, and the source that serves it."""
        policy = Policy(self.include, self.exclude)
        found: dict[str, tuple[str, Mount]] = {}
        for given in self.locations:
            named = None if os.path.exists(given) else _NAMED.fullmatch(given)
            name, location = named.groups() if named else (None, given)
            name = name and from_system(name)
            source = source_for(location, name, policy, self.encoding, self.rows, self.show_secrets)
            if source.name in found:
                both = found[source.name][0], location
                first, second = ("URL" if is_database_url(one) else one for one in both)
                raise SetupError(
                    f"{first} and {second} would both be named {source.name!r}. "
                    f"Give one another name, as in {source.name}2={second}"
                )
            found[source.name] = location, source
        return list(found.values())

    def _source_flags(self) -> list[str]:
        flags = [f"--include={glob}" for glob in self.include]
        flags += [f"--exclude={glob}" for glob in self.exclude]
        flags += [f"--rows={glob}" for glob in self.rows]
        flags += ["--show-secrets"] * self.show_secrets
        return [*flags, f"--encoding={self.encoding}"] if self.encoding else flags
