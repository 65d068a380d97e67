"""Recognise and parse database URLs. No error message repeats a password."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from readroom.core import lazy_re
from readroom.core.errors import SetupError

_DRIVERS = {
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_SCHEME = lazy_re.compile(r"([a-z][a-z0-9]+)(?:[+:][\w+]+)?://", re.IGNORECASE)
_KINDS = "Use postgresql://, mysql://, mariadb:// or sqlite:///PATH."
# KEY=VALUE pairs, USER:PASSWORD@HOST, USER/PASSWORD@HOST, jdbc:KIND:..., or JSON. A path's own
# `year=2024` and `@scope` follow a slash.
_CONNECTION = lazy_re.compile(
    r"""(?:^|[^\w./\\-])[\w.-]+\s*=|(?<![/\\])@|:.*[:@]|["']\s*:""", re.DOTALL
)
_KEYWORD = lazy_re.compile(
    r"host|server|port|user(name| id)?|uid|pwd|dbname|data source", re.IGNORECASE
)


class Url(NamedTuple):
    driver: str  # As SQLAlchemy names it, or "sqlite".
    rest: str  # What follows the two slashes.

    def __repr__(self) -> str:
        return f"Url({self.driver})"

    @property
    def database(self) -> str:
        """Return the database's name, or for SQLite its path."""
        rest = self.rest if self.driver == "sqlite" else self.rest.rpartition("@")[2]
        return unquote(rest.partition("?")[0].partition("/")[2])

    @property
    def passwords(self) -> list[str]:
        """Return the URL's passwords, both encoded and decoded, longest first."""
        written = [self.rest.rpartition("@")[0].partition(":")[2]]
        written += re.findall(r"[?&;]\w*(?:pass|pwd)\w*=([^&]*)", self.rest, re.IGNORECASE)
        forms = {form(one) for one in written if one for form in (str, unquote, unquote_plus)}
        return sorted(forms, key=len, reverse=True)


def is_url(location: str) -> bool:
    return location.startswith("env:") or bool(_SCHEME.match(location))


def is_connection_string(text: str, name: str = "") -> bool:
    """Return whether text, given as `name=text` if it has a name, may hold a credential."""
    from readroom.core import secrets  # Only a failure needs its rules.

    is_setting = secrets.is_secret_name(name) or (_KEYWORD.fullmatch(name) and text[:1] not in "./")
    return bool(is_setting or _CONNECTION.search(text)) or secrets.redact(text) != text


def parse(location: str) -> Url:
    """Parse a database URL, or the one in the variable named by `env:VAR`."""
    text, what = location, "A URL among the sources"
    if location.startswith("env:"):
        variable = location.removeprefix("env:")
        if not re.fullmatch(r"\w+", variable):
            raise SetupError("env: takes the name of a variable, as in env:DATABASE_URL.")
        text, what = os.environ.get(variable, "").strip(), f"The value of {variable}"
        if not text:
            raise SetupError(f"The variable {variable} is not set. Set it to the database's URL.")
    found = _SCHEME.match(text)
    scheme, rest = (found[1].lower(), text[found.end() :]) if found else ("", "")
    if scheme == "sqlite" and rest.startswith("/"):
        return Url(scheme, rest)
    if scheme not in _DRIVERS:
        raise SetupError(f"{what} is not that of a database which readroom serves. {_KINDS}")
    # Read wrongly, part of a password would be taken for a host, and be sent out and shown.
    user, _, address = rest.rpartition("@")
    host = address.partition("?")[0].partition("/")[0]
    has_pairs = "=" in address.partition("?")[0]
    if (
        has_pairs
        or set(user) & set("@?")
        or not re.fullmatch(r"(\[[^\]]+\]|[^:]*)(:[0-9]{1,5})?", host)
    ):
        raise SetupError(
            f"{what} is not of the form {scheme}://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Inside a part, write @ as %40 and ? as %3F."
        )
    return Url(_DRIVERS[scheme], rest)
