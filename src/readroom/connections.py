"""Connect to several MCP servers in parallel, with a catalog each. A failed server blocks none."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from readroom.catalog.catalog import Catalog
from readroom.catalog.watch import Watcher
from readroom.client.address import Address
from readroom.client.client import Client
from readroom.client.transport import Unreachable
from readroom.core.json import Json
from readroom.sources.upstream.source import Upstream


class ServerConnection:
    """A client for one server, with a catalog and a watcher over its resources."""

    def __init__(self, address: Address, timeout: float | None) -> None:
        self.name, self.address = address.name, address
        self.client = Client(address, timeout)
        self.upstream = Upstream(self.client)
        self.catalog = Catalog([self.upstream])
        self.watcher = Watcher(self.catalog)
        self.error: str | None = None  # Why it did not start. A later request tries again.
        self.client.notification_listeners.append(self._on_notification)

    def start(self) -> None:
        try:
            self.upstream.subscriptions.watch_lists()
            self.error = None
        except Unreachable as error:
            self.error = str(error)

    def close(self) -> None:
        self.client.close()

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "notifications/tools/list_changed":
            self.watcher.announce_list("tools")


@contextlib.contextmanager
def connect_all(
    addresses: Sequence[Address], timeout: float | None
) -> Iterator[list[ServerConnection]]:
    """Start the servers in parallel, yield their connections, and close them all at the end."""
    servers = [ServerConnection(address, timeout) for address in addresses]
    try:
        in_parallel(ServerConnection.start, servers)
        yield servers
    finally:
        in_parallel(ServerConnection.close, servers)


def in_parallel[Item](action: Callable[[Item], None], items: list[Item]) -> None:
    threads = [threading.Thread(target=action, args=[item], daemon=True) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
