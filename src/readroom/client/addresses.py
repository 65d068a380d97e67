"""Build a server address from a command line, a URL or a config file. Errors quote no secrets."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from readroom.client.address import Address, Command, Remote
from readroom.client.config import variables
from readroom.core.errors import SetupError
from readroom.core.humanize import one_line
from readroom.core.log import warn

# A launcher's first plain argument is a package or a script, and no other can be trusted to be.
_LAUNCHER = re.compile(r"npx|bunx|pnpx|uvx|pipx|uv|npm|pnpm|yarn|node|bun|deno|tsx|py(thon[\d.]*)?")
BEFORE_PACKAGE = {"-y", "--yes", "-q", "--quiet", "-u", "-P", "-I", "-m", "run", "exec", "dlx"}
_PACKAGE = re.compile(r"(\w[\w.-]*?)(?:\.(?:exe|cmd|bat|py|[cm]?[jt]s))?(?:[@=\[].*)?", re.I)
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def of_command(argv: Sequence[str]) -> Command:
    """Return the address of a command line, named after its program or the package it runs."""
    if not argv or not argv[0]:
        raise SetupError("The server's command is empty. Give it after --.")
    name = _package_name(argv[0]) or "server"
    if _LAUNCHER.fullmatch(name.lower()):
        package = next((word for word in argv[1:] if word not in BEFORE_PACKAGE), "-")
        if not package.startswith("-") and "://" not in package:
            name = _package_name(package) or name
    return Command(name, tuple(argv))


def of_url(url: str, headers: Sequence[str] = ()) -> Remote:
    return _with_headers(Remote(_host(url), url), _parse_headers(headers))


def in_config(
    path: str,
    server: str | None,
    headers: Sequence[str] = (),
    unusable: dict[str, str] | None = None,
) -> list[Address]:
    """Return the named server of a config file, or else all that are enabled and usable.

    Why a server cannot be used goes into `unusable` by its name, if that is given.
    """
    from readroom.client.config import files

    extra, entries = _parse_headers(headers), files.entries(path)
    if not entries:
        raise SetupError(f"{path} has no MCP servers for this folder. Give another config file.")
    names = one_line(", ".join(entries), 1000)
    if server is not None and server not in entries:
        raise SetupError(f"{path} has no server {server!r}. Use one of: {names}")
    wanted = [one for one in entries.values() if server in (None, one.name)]
    if all(one.is_disabled for one in wanted):
        what = f"Every server in {path} ({names})" if server is None else f"{server!r} in {path}"
        raise SetupError(f"{what} is disabled. Enable it there first.")
    found: list[Address] = []
    problems = {} if unusable is None else unusable
    for entry in (one for one in wanted if not one.is_disabled):
        try:
            address = dataclasses.replace(entry.address(), name=one_line(entry.name))
            found.append(_with_headers(address, extra) if isinstance(address, Remote) else address)
        except SetupError as error:
            problems[one_line(entry.name)] = f"{entry.name!r} in {path} cannot be used. {error}"
    if not found and unusable is None:
        raise SetupError("\n".join(problems.values()))
    if extra and not any(isinstance(one, Remote) for one in found):
        raise SetupError("--header applies to a server with a URL.")
    if extra and sum(isinstance(one, Remote) for one in found) > 1:
        raise SetupError(f"--header would go to several servers. Add --server with one of: {names}")
    for problem in problems.values() if unusable is None else ():
        warn(problem)
    return found


def _package_name(word: str) -> str | None:
    found = _PACKAGE.fullmatch(re.split(r"[/\\]", word)[-1])
    return found[1][:64] if found else None


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.port != 0 and url.isprintable():
            host = parts.hostname or ""
            if host.encode("idna") and " " not in host:
                return host
    except ValueError:
        pass
    raise SetupError("The server's URL is not valid. Write it as https://HOST[:PORT]/PATH.")


def _parse_headers(headers: Sequence[str]) -> dict[str, str]:
    parts = [header.partition(":") for header in headers]
    if not all(colon for _, colon, _ in parts):
        raise SetupError("A --header has no colon. Write it as 'NAME: VALUE'.")
    return {name.strip(): variables.expand(value) for name, _, value in parts}


def _with_headers(remote: Remote, extra: Mapping[str, str]) -> Remote:
    _host(remote.url)
    headers = {}
    for name, value in (*remote.headers.items(), *extra.items()):
        if not _HEADER_NAME.fullmatch(name):
            raise SetupError("A header's name is not valid. Write it as 'NAME: VALUE'.")
        if re.search(r"[^\t -~]", value):
            raise SetupError(
                f"The {name} header holds a line break or another character that is not "
                "printable ASCII. Remove it."
            )
        headers[name.lower()] = name, value.strip()
    return dataclasses.replace(remote, headers=dict(headers.values()))
