"""Create the source for a location that the user gave: a path, a database URL or `env:VAR`."""

import os
from collections.abc import Sequence

from readroom.core.errors import SetupError
from readroom.sources.database import urls
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.source import mount
from readroom.sources.mount import Mount


def is_database_url(location: str) -> bool:
    """Return whether a location is a database's URL, and not also a path that exists."""
    return urls.is_url(location) and not os.path.exists(location)


def source_for(
    location: str,
    name: str | None,
    policy: Policy,
    encoding: str | None,
    rows: Sequence[str],
    show_secrets: bool = False,
) -> Mount:
    if is_database_url(location):
        url = urls.parse(location)
        if url.driver != "sqlite":
            from readroom.sources.database.source import DatabaseServer

            return DatabaseServer(url, name, rows, masks=not show_secrets)
        location = url.database
    is_missing = not os.path.exists(os.path.expanduser(location))
    if is_missing and urls.is_connection_string(location, (name or "").strip()):
        raise SetupError(
            "A source is not a path that exists, and looks like a connection string, so it is not "
            "shown. Give a database as postgresql://USER:PASSWORD@HOST/DATABASE, mysql://..., "
            "mariadb://... or sqlite:///PATH, or as env:VAR with such a URL in the variable."
        )
    source = mount(location, name, policy, encoding, rows)
    source.show_secrets = show_secrets
    return source
