"""Choose the handlers for a request: one set for everybody, or a bridge for each tenant."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from readroom.core import limits
from readroom.core.json import Json
from readroom.core.threads import Workers
from readroom.server.handlers import RequestHandler
from readroom.wire.messages import RpcError
from readroom.wire.revisions import INTERNAL_ERROR

type Tenancy = Shared | Separate


class Shared:
    """Gives every client the same handlers."""

    is_stateless = True  # Any process can answer any request.
    idle_seconds: float = limits.SESSION_IDLE_SECONDS

    def __init__(self, handlers: RequestHandler) -> None:
        self._handlers = handlers

    def acquire(self, tenant: Hashable, *, is_session: bool) -> RequestHandler:
        return self._handlers

    def release(self, tenant: Hashable) -> None:
        pass

    def tool_schema(self, name: str) -> Json | None:
        return None

    def close(self) -> None:
        self._handlers.close()


@dataclass
class _Lease:
    handlers: RequestHandler
    is_session: bool
    users: int = 0
    expiry: asyncio.TimerHandle | None = None


class Separate:
    """Gives each session or user its own bridge, since a bridged server may hold user state."""

    is_stateless = False

    def __init__(
        self, make: Callable[[bool], RequestHandler], limit: int, idle_seconds: float
    ) -> None:
        self._make, self._limit, self.idle_seconds = make, limit, idle_seconds
        self._leases: dict[Hashable, _Lease] = {}
        self._closers = Workers(limit)  # Closing a bridge may wait for its server to exit.

    def acquire(self, tenant: Hashable, *, is_session: bool) -> RequestHandler:
        """Return a tenant's handlers, creating them if needed. Pair each call with `release`."""
        if tenant not in self._leases:
            if len(self._leases) >= self._limit:
                raise RpcError(
                    INTERNAL_ERROR,
                    f"All {self._limit} copies of the server are in use. "
                    "Try later, or raise --max-servers.",
                )
            self._leases[tenant] = _Lease(self._make(not is_session), is_session)
        lease = self._leases[tenant]
        lease.users += 1
        if lease.expiry:
            lease.expiry.cancel()
        return lease.handlers

    def release(self, tenant: Hashable) -> None:
        if lease := self._leases.get(tenant):
            lease.users -= 1
            if not lease.users and lease.is_session:
                self._end(tenant)
            elif not lease.users:
                loop = asyncio.get_running_loop()
                lease.expiry = loop.call_later(self.idle_seconds, self._end, tenant)

    def tool_schema(self, name: str) -> Json | None:
        known = (lease.handlers.tool_schemas.get(name) for lease in self._leases.values())
        return next(filter(None, known), None)

    def close(self) -> None:
        for tenant in list(self._leases):
            self._end(tenant)
        self._closers.finish()

    def _end(self, tenant: Hashable) -> None:
        lease = self._leases.pop(tenant)
        if lease.expiry:
            lease.expiry.cancel()
        self._closers.submit(lease.handlers.close)
