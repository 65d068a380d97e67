"""Turn a location that the user gave into a source: a path, a database's URL or `env:VAR`."""

import os
from collections.abc import Sequence

from readroom.sources.database import urls
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.source import mount
from readroom.sources.mount import Mount


def is_database_url(location: str) -> bool:
    """Return whether a location is a database's URL, and not also a path that exists."""
    return urls.is_url(location) and not os.path.exists(location)


def source_for(
    location: str, name: str | None, policy: Policy, encoding: str | None, rows: Sequence[str]
) -> Mount:
    if is_database_url(location):
        url = urls.parse(location)
        if url.driver != "sqlite":
            from readroom.sources.database.source import DatabaseServer

            return DatabaseServer(url, name, rows)
        location = url.database
    return mount(location, name, policy, encoding, rows)
