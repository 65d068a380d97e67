"""Fetch an upstream server's resource list lazily, one page at a time."""

import threading
import time
from collections.abc import Callable, Iterator

from readroom.client.client import Client
from readroom.client.transport import Unreachable
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.sources.upstream import repairs
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_MOST_REPEATED_PAGES = 100


def fresh_until(result: Json) -> float:
    """Return the monotonic time until which a result may be cached, by its `ttlMs`."""
    ttl = result.get("ttlMs")
    return time.monotonic() + (min(ttl, 1 << 40) / 1000 if isinstance(ttl, int) else 0)


class Listing:
    def __init__(
        self, client: Client, report: repairs.Report, instances: Callable[[], Iterator[Json]]
    ) -> None:
        self._client, self._report, self._instances = client, report, instances
        self._rows: list[Json] = []
        self._positions: dict[str, int] = {}
        self._batches = self._fetch()
        self._lock = threading.Lock()
        self.fresh_until = 0.0
        self.problem = ""  # Why the list is incomplete, if it is.
        self.has_index = False  # The server is readroom.

    def holds(self, uri: str) -> bool:
        return uri in self._positions

    def first(self, count: int) -> list[Json]:
        """Return up to `count` resources, fetching at most the first page."""
        if not self._rows:
            self._extend(0)
        return self._rows[:count]

    def after(self, uri: str, call: Call) -> Iterator[Json] | None:
        """Return the resources that follow a URI in the list, or None if it is not listed."""
        while uri and uri not in self._positions:
            call.check()
            if not self._extend(len(self._rows)):
                return None
        return self._rows_from(self._positions[uri] + 1 if uri else 0, call)

    def _rows_from(self, at: int, call: Call) -> Iterator[Json]:
        while at < len(self._rows) or self._extend(at):
            call.check()
            if at < len(self._rows):
                yield self._rows[at]
                at += 1

    def _extend(self, known: int) -> bool:
        """Fetch the next page unless over `known` rows are loaded. Return False if none is left."""
        with self._lock:
            if len(self._rows) > known:
                return True
            batch = next(self._batches, None)
            for sent in batch or ():
                row = repairs.row(sent, "uri", self._report)
                if row and row["uri"] == uris.INDEX:
                    self.has_index = True
                elif row and row["uri"] not in self._positions:
                    self._positions[row["uri"]] = len(self._rows)
                    self._rows.append(row)
            return batch is not None

    def _fetch(self) -> Iterator[list[Json]]:
        name, repeats, size = self._client.name, 0, 0
        try:
            # Not the caller's Call: others may go on with this listing after it is cancelled.
            for number, page in enumerate(self._client.pages("resources/list", Call())):
                until, before = fresh_until(page.raw), len(self._rows)
                self.fresh_until = min(until, self.fresh_until) if number else until
                yield page.rows
                repeats = repeats + 1 if len(self._rows) == before else 0
                if repeats > _MOST_REPEATED_PAGES or before > limits.UPSTREAM_ENTRIES:
                    count = len(self._rows)
                    raise Unreachable(f"{name} goes on past {count:,} different resources.")
                size += sum(len(v) for row in page.rows for v in row.values() if type(v) is str)
                if size > limits.UPSTREAM_LIST_BYTES and page.raw.get("nextCursor"):
                    limit = humanize.size(limits.UPSTREAM_LIST_BYTES)
                    raise Unreachable(f"{name} lists over {limit}.")
        except (RpcError, Unreachable) as error:
            if getattr(error, "code", None) != revisions.METHOD_NOT_FOUND:
                self.fresh_until = 0
                self.problem = f"The list may be incomplete: {humanize.one_line(str(error), 400)}"
        if not self.has_index:
            yield list(self._instances())
