"""What the page browses: a server, or the user's own paths."""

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
    """A server, or sources that are read in this process. A check connects to `address`."""

    def __init__(
        self, address: Address, catalog: Catalog, server: ServerConnection | None = None
    ) -> None:
        self.name, self.address, self.catalog, self.server = address.name, address, catalog, server
        self.watcher = server.watcher if server else Watcher(catalog)
        self.lines = LineWindows()
        # What a server last sent, so that scrolling does not ask it again.
        self.cached_bodies: LruCache[Body] = LruCache(limits.CACHE_BYTES)
        self.listed: dict[Source, dict[str, str]] = {}  # Names by URI, for sources without folders.

    @property
    def error(self) -> str | None:
        return self.server.error if self.server else None

    def tools(self, call: Call) -> list[Json]:
        if self.server:
            return self.server.upstream.tools(call)
        return ToolRegistry(self.catalog.served).definitions(call)

    def read_natively(self, uri: str, call: Call) -> Json:
        if self.server:
            return self.server.client.request("resources/read", {"uri": uri}, call)
        return resource_read.read(self.catalog, uri, call)
