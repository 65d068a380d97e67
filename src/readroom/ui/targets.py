"""What the page browses: a server, or the user's own paths."""

from collections.abc import Callable, Sequence

from readroom.catalog.catalog import Catalog
from readroom.catalog.watch import Watcher
from readroom.client.address import Address
from readroom.connections import ServerConnection
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.json import Json
from readroom.core.lru import LruCache
from readroom.core.source import Body, Source
from readroom.tools import resource_read
from readroom.tools.registry import ToolRegistry
from readroom.ui.line_windows import LineWindows
from readroom.ui.supervisor import State, Supervisor


class BrowseTarget:
    """A supervised server, or sources that are read in this process."""

    def __init__(
        self,
        name: str,
        find_address: Callable[[], Address],
        sources: Sequence[Source] = (),
        supervisor: Supervisor | None = None,
    ) -> None:
        """`find_address` says where a check connects."""
        self.name, self.find_address, self.supervisor = name, find_address, supervisor
        self._catalog = Catalog(sources)
        self._watcher = Watcher(self._catalog)
        self.lines = LineWindows()
        # What a server last sent, so that scrolling does not ask it again.
        self.cached_bodies: LruCache[Body] = LruCache(limits.CACHE_BYTES)
        self.listed: dict[Source, dict[str, str]] = {}  # Names by URI, for sources without folders.

    @property
    def server(self) -> ServerConnection | None:
        return self.supervisor.connection if self.supervisor else None

    @property
    def catalog(self) -> Catalog:
        return server.catalog if (server := self.server) else self._catalog

    @property
    def watcher(self) -> Watcher:
        return server.watcher if (server := self.server) else self._watcher

    @property
    def state(self) -> State:
        return self.supervisor.state if self.supervisor else State("live")

    def describe(self) -> Json:
        return {"name": self.name, "isServer": bool(self.supervisor), **self.state._asdict()}

    def require_whole(self, kind: str) -> None:
        """Raise the error that cut short the latest list of "tools" or "templates", if any."""
        if self.server and (problem := self.server.upstream.problems.get(kind)):
            raise Unreadable(problem)

    def tools(self, call: Call) -> list[Json]:
        if self.server:
            return self.server.upstream.tools(call)
        return ToolRegistry(self.catalog.served).definitions(call)

    def read_natively(self, uri: str, call: Call) -> Json:
        if self.server:
            return self.server.client.request("resources/read", {"uri": uri}, call)
        return resource_read.read(self.catalog, uri, call)
