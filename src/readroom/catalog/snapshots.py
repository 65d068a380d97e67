"""Bodies that may differ on every read, kept so that their pages join."""

import os
import time

from readroom.core import limits, uris
from readroom.core.call import Call
from readroom.core.lru import LruCache
from readroom.core.source import Body

_OVERHEAD_BYTES = 1024


class Snapshots:
    """A snapshot's number cannot be guessed, and opens it only for the principal who read it."""

    def __init__(self) -> None:
        self._kept: LruCache[tuple[Body, float]] = LruCache(limits.SNAPSHOT_BYTES)

    def keep(self, body: Body, uri: str, call: Call) -> int:
        number = int.from_bytes(os.urandom(7)) | 1  # A cursor holds numbers of 63 bits.
        # A body that is larger than the store replaces all the others.
        weight = min(body.size + _OVERHEAD_BYTES, limits.SNAPSHOT_BYTES)
        self._kept.put(
            (number, uris.canonical(uri), call.principal), (body, time.monotonic()), weight
        )
        return number

    def get(self, number: int, uri: str, call: Call) -> Body | None:
        kept = self._kept.get((number, uris.canonical(uri), call.principal)) if number else None
        return kept[0] if kept and time.monotonic() - kept[1] < limits.SNAPSHOT_SECONDS else None
