"""A cheap look at many subscribed files.

A full look judges each name by the rules, and costs ten times a `stat`. Among many subscriptions,
a file whose stamp is unchanged gets one only every minute or two, to see whether it is now hidden.
"""

import os
import time
from collections.abc import Hashable

from readroom.core import limits
from readroom.core.files import settled_stamp, stamp

_MANY = 200
_TRUSTED_SECONDS = 60


class Glances:
    def __init__(self) -> None:
        self._seen: dict[str, tuple[str, Hashable, float]] = {}

    def unchanged(self, uri: str) -> Hashable:
        """The version that the last full look gave, or None if another is needed."""
        if len(self._seen) < _MANY or not (seen := self._seen.get(uri)):
            return None
        path, version, until = seen
        try:
            return version if time.monotonic() < until and stamp(os.stat(path)) == version else None
        except OSError:
            return None

    def remember(self, uri: str, path: str, status: os.stat_result) -> None:
        if len(self._seen) > 2 * limits.SUBSCRIPTIONS:  # Other spellings are never released.
            self._seen.clear()
        # Spread out, so that no one sweep takes every full look.
        until = time.monotonic() + _TRUSTED_SECONDS * (1 + hash(uri) % 1000 / 1000)
        self._seen[uri] = path, settled_stamp(status), until

    def forget(self, uri: str) -> None:
        self._seen.pop(uri, None)
