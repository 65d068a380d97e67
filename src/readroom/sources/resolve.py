"""The source for whatever a user named: a path, a database's URL or `env:VAR`."""

import os
from collections.abc import Sequence

from readroom.sources.database import urls
from readroom.sources.folder.policy import Policy
from readroom.sources.folder.source import mount
from readroom.sources.mount import Mount


def is_database_url(place: str) -> bool:
    """A path that exists wins, whatever it looks like."""
    return urls.is_url(place) and not os.path.exists(place)


def source_for(
    place: str, name: str | None, policy: Policy, encoding: str | None, rows: Sequence[str]
) -> Mount:
    if is_database_url(place):
        url = urls.parse(place)
        if url.driver != "sqlite":
            from readroom.sources.database.source import DatabaseServer

            return DatabaseServer(url, name, rows)
        place = url.database
    return mount(place, name, policy, encoding, rows)
