"""What the page browses: a server, or the user's own paths."""

from collections.abc import Sequence

from readroom.catalog.catalog import Catalog
from readroom.catalog.watch import Watcher
from readroom.client.address import Address
from readroom.connections import ServerConnection
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.core.lru import LruCache
from readroom.core.source import Body, Source
from readroom.tools import resource_read
from readroom.tools.registry import ToolRegistry
from readroom.ui.line_windows import LineWindows


class BrowseTarget:
    """Sources that the page reads in this process. `address` serves them for a check."""

    def __init__(self, address: Address, catalog: Catalog, watcher: Watcher) -> None:
        self.name, self.address = address.name, address
        self.catalog, self.watcher = catalog, watcher
        self.lines = LineWindows()
        # What a server last sent, so that scrolling does not ask it again.
        self.cached_bodies: LruCache[Body] = LruCache(limits.CACHE_BYTES)
        self.listed: dict[Source, dict[str, str]] = {}  # Names by URI, for sources without folders.

    @classmethod
    def of_sources(cls, address: Address, sources: Sequence[Source]) -> "BrowseTarget":
        catalog = Catalog(sources)
        return cls(address, catalog, Watcher(catalog))

    @property
    def error(self) -> str | None:
        return None

    def reconnect(self) -> None:
        """Start a server again after a failure. Does nothing for local paths."""

    def tools(self, call: Call) -> list[Json]:
        return ToolRegistry(self.catalog.served).definitions(call)

    def read_natively(self, uri: str, call: Call) -> Json:
        return resource_read.read(self.catalog, uri, call)


class ServerTarget(BrowseTarget):
    def __init__(self, server: ServerConnection) -> None:
        super().__init__(server.address, server.catalog, server.watcher)
        self._server = server

    @property
    def error(self) -> str | None:
        return self._server.error

    def reconnect(self) -> None:
        self._server.start()

    def tools(self, call: Call) -> list[Json]:
        return self._server.tools(call)

    def read_natively(self, uri: str, call: Call) -> Json:
        return self._server.client.request("resources/read", {"uri": uri}, call)
