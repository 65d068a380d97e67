"""Whose handlers answer a request: one set for everybody, or a bridge for each tenant."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from typing import Protocol

from readroom.core import limits
from readroom.core.json import Json
from readroom.core.threads import try_start
from readroom.server.handlers import RequestHandler
from readroom.wire.messages import RpcError
from readroom.wire.revisions import INTERNAL_ERROR


class Tenancy(Protocol):
    is_stateless: bool  # Any process can answer any request.
    most_sessions: int
    idle_seconds: float

    def acquire(self, tenant: Hashable, *, is_session: bool) -> RequestHandler: ...

    def release(self, tenant: Hashable) -> None: ...

    def tool_schema(self, name: str) -> Json | None: ...

    def close(self) -> None: ...


class Shared:
    is_stateless = True
    most_sessions = limits.HTTP_SESSIONS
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


class _Seat:
    def __init__(self, bridge: RequestHandler, is_session: bool) -> None:
        self.bridge, self.is_session = bridge, is_session
        self.users = 0
        self.expiry: asyncio.TimerHandle | None = None


class Separate:
    """A server may hold its user's state, so no two sessions or principals share one."""

    is_stateless = False
    most_sessions = limits.HTTP_SESSIONS

    def __init__(
        self, make: Callable[[bool], RequestHandler], most: int, idle_seconds: float
    ) -> None:
        self._make, self._most, self.idle_seconds = make, most, idle_seconds
        self._seats: dict[Hashable, _Seat] = {}

    def acquire(self, tenant: Hashable, *, is_session: bool) -> RequestHandler:
        if tenant not in self._seats:
            if len(self._seats) >= self._most:
                raise RpcError(
                    INTERNAL_ERROR,
                    f"All {self._most} copies of the server are in use. "
                    "Try later, or raise --max-servers.",
                )
            self._seats[tenant] = _Seat(self._make(not is_session), is_session)
        seat = self._seats[tenant]
        seat.users += 1
        if seat.expiry:
            seat.expiry.cancel()
        return seat.bridge

    def release(self, tenant: Hashable) -> None:
        if seat := self._seats.get(tenant):
            seat.users -= 1
            if not seat.users and seat.is_session:
                self._end(tenant)
            elif not seat.users:
                loop = asyncio.get_running_loop()
                seat.expiry = loop.call_later(self.idle_seconds, self._end, tenant)

    def tool_schema(self, name: str) -> Json | None:
        known = (seat.bridge.tool_schemas.get(name) for seat in self._seats.values())
        return next(filter(None, known), None)

    def close(self) -> None:
        for closing in [self._end(tenant) for tenant in list(self._seats)]:
            closing.wait()

    def _end(self, tenant: Hashable) -> threading.Event:
        seat = self._seats.pop(tenant)
        if seat.expiry:
            seat.expiry.cancel()
        closed = threading.Event()

        def close() -> None:
            try:
                seat.bridge.close()
            finally:
                closed.set()

        if not try_start(close):
            close()
        return closed
