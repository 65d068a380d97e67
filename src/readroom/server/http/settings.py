"""The address and the access rules of the HTTP server."""

import ipaddress
import os
import re
import secrets
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from readroom.core.errors import SetupError

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


class Settings(NamedTuple):
    host: str
    port: int
    public_hosts: tuple[str, ...]
    token: str | None
    is_token_new: bool
    issuer: str | None
    audience: str | None
    scopes: tuple[str, ...]

    @property
    def host_in_urls(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def hosts(self) -> list[str]:
        """The values of the Host header that are accepted."""
        own = () if self.host in ("0.0.0.0", "::") else (self.host_in_urls,)
        names = (*_LOOPBACK_NAMES, *own, *self.public_hosts)
        return [pattern for name in names for pattern in (name, f"{name}:*")]


def parse_settings(
    address: str,
    allow_host: Sequence[str] = (),
    no_auth: bool = False,
    issuer: str | None = None,
    audience: str | None = None,
    scope: Sequence[str] = (),
) -> Settings:
    """Build settings from the --http options, refusing any combination that would expose data."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    if not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65_535:
        raise SetupError(
            f"--http takes [HOST:]PORT, such as 8000 or 0.0.0.0:8000, not {address!r}."
        )
    for name in allow_host:
        if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]+)?", name, re.ASCII):
            raise SetupError(f"--allow-host takes a name such as mcp.example.com, not {name!r}.")
    if no_auth and (allow_host or issuer or not is_loopback(host)):
        raise SetupError(
            "--no-auth is only for loopback, without --allow-host or --issuer. "
            "Leave it out, and give clients the token."
        )
    if bool(issuer) != bool(audience) or (scope and not issuer):
        raise SetupError("OAuth needs both --issuer URL and --audience, this server's public URL.")
    for url in filter(None, (issuer, audience)):
        if not is_secure(url):
            raise SetupError(f"{url} must be an https:// URL, or an http:// one on loopback.")
    token = None if no_auth else os.environ.get("READROOM_TOKEN", "").strip() or None
    is_new = not (token or no_auth or issuer)
    token = secrets.token_urlsafe(32) if is_new else token
    return Settings(
        host, int(port), tuple(allow_host), token, is_new, issuer, audience, tuple(scope)
    )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_secure(url: str) -> bool:
    """Return whether a URL is https, or http on loopback."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    host, scheme = parts.hostname or "", parts.scheme
    return bool(host) and (scheme == "https" or (scheme == "http" and is_loopback(host)))
