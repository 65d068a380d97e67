"""An MCP client that starts its server on demand, and restarts or reconnects after a failure.

A request is sent once. If the connection is lost before the reply, the request fails with no retry.
"""

import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from readroom.client.address import Address, Command
from readroom.client.session import ClientSession, Handshake, Identity, Observer
from readroom.client.transport import Unreachable
from readroom.core import limits, log
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_HEALTHY_SECONDS = 30
_LONGEST_BACKOFF = 30
_LONGEST_WAIT = 2
_MOST_PAGES = 100_000
_MOST_EMPTY_PAGES = 100
_NOT_FOUND = re.compile(r"unknown resource|resource\b.*\bnot found|no such resource", re.IGNORECASE)
LIST_FIELDS = {
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "tools/list": "tools",
    "prompts/list": "prompts",
}


class EndlessList(Unreachable):
    """A server's paged list never reaches a last page. The pages received so far are valid."""


class Page(NamedTuple):
    rows: list[Json]
    raw: Json


def is_not_found(error: RpcError) -> bool:
    """Return True if a read's error may mean that there is no such resource, by code or text."""
    by_code = error.code in (revisions.RESOURCE_NOT_FOUND, revisions.INVALID_PARAMS)
    return by_code or bool(_NOT_FOUND.search(str(error)[:500]))


class Client:
    """Sends requests to one server, which it starts or connects to on demand."""

    def __init__(
        self,
        address: Address,
        timeout: float | None = None,
        observer: Observer | None = None,
        identity: Identity | None = None,
    ) -> None:
        self.address, self.name = address, address.name
        self.list_seconds = timeout or limits.LIST_SECONDS
        self.read_seconds = timeout or limits.READ_SECONDS
        self.start_seconds = max(timeout or 0, limits.START_SECONDS)
        self._observer, self._identity = observer or Observer(), identity or Identity()
        self.notification_listeners: list[Callable[[str, Json], object]] = []
        # Each is called with the new session whenever the server (re)starts.
        self.session_listeners: list[Callable[[ClientSession], object]] = []
        self._session: ClientSession | None = None
        self._ready: ClientSession | None = None
        self._lock = threading.RLock()
        self._may_probe = True
        self._losses, self._not_before, self._last_loss = 0, 0.0, ""
        self._warnings: set[str] = set()
        self._closed = False

    def handshake(self) -> Handshake:
        """Return the handshake, starting the server if need be. Sends no `initialized` yet."""
        ready = self._ready
        return (ready if ready and not ready.ended else self._negotiated()).handshake

    def session(self) -> ClientSession:
        """Return a session that is ready for requests, starting the server if need be."""
        ready = self._ready
        if ready and not ready.ended:
            return ready
        with self._lock:
            session = self._negotiated()
            if self._ready is not session:
                if not session.handshake.revision.stateless:
                    session.notify("notifications/initialized", {})
                self._ready = session
                for listener in self.session_listeners:
                    listener(session)
            return session

    def request(self, method: str, params: Json, call: Call) -> Json:
        """Send a request and return its raw result. Raises `RpcError` or `Unreachable`."""
        seconds: float | None = None
        if method in LIST_FIELDS or method.endswith(("subscribe", "/complete", "/setLevel")):
            seconds = self.list_seconds
        elif method == "resources/read":
            seconds = self.read_seconds
        return self.session().send_and_wait(method, params, call, seconds)

    def pages(self, method: str, call: Call, extra: Json | None = None) -> Iterator[Page]:
        """Yield every page of a list. Raises `EndlessList` if its cursors repeat or never end."""
        params = dict(extra or {})
        seen: set[str] = set()
        empty = 0
        while True:
            raw = self.request(method, params, call)
            rows = raw.get(LIST_FIELDS[method])
            rows = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
            yield Page(rows, raw)
            cursor, empty = raw.get("nextCursor"), 0 if rows else empty + 1
            if cursor is None:
                return
            if str(cursor) in seen or len(seen) >= _MOST_PAGES or empty >= _MOST_EMPTY_PAGES:
                raise EndlessList(f"{self.name} gives {method} a cursor that never ends.")
            seen.add(str(cursor))
            params = {**params, "cursor": cursor}

    def set_identity(self, identity: Identity) -> None:
        """Set the client's info and capabilities, closing the session if a handshake is needed."""
        with self._lock:
            session, self._identity = self._session, identity
            if session and session.handshake.revision.stateless:
                session.identity = identity
            elif session and _callbacks(session.identity) != _callbacks(identity):
                session.close()

    def warn_once(self, message: str) -> None:
        if message not in self._warnings and len(self._warnings) < 100:
            self._warnings.add(message)
            log.warn(message)

    def close(self) -> None:
        self._closed = True
        if self._session:
            self._session.close()

    def _negotiated(self) -> ClientSession:
        with self._lock:
            if self._session is None or self._session.ended:
                self._back_off()
                try:
                    self._start()
                except Unreachable as error:
                    self._record_loss(0, str(error))
                    raise
            assert self._session is not None
            return self._session

    def _start(self) -> None:
        if self._session:
            self._session.close()
        if self._closed:
            raise Unreachable(f"The connection to {self.name} was closed.")
        session = self._session = ClientSession(
            self.address, self._identity, self._observer, self.notification_listeners, self._lost
        )
        try:
            session.negotiate(self.start_seconds, may_probe=self._may_probe)
        except BaseException as error:
            died = type(error) is Unreachable and session.ended
            session.close()
            probed = self._may_probe and self._identity.revision.stateless
            if not (died and probed and isinstance(self.address, Command)):
                raise
            # Some older servers die of a first request that is not `initialize`.
            self._may_probe = False
            try:
                self._start()
            except Unreachable:
                self._may_probe = True
                raise

    def _back_off(self) -> None:
        """Sleep until a restart is allowed, or raise `Unreachable` if the wait would be long."""
        wait = self._not_before - time.monotonic()
        if wait > _LONGEST_WAIT:
            raise Unreachable(
                f"It keeps failing, and is next tried in {wait:.0f} s. {self._last_loss}"
            )
        time.sleep(max(wait, 0))

    def _record_loss(self, age: float, reason: str) -> None:
        self._losses = 1 if age > _HEALTHY_SECONDS else self._losses + 1
        delay = min(2 ** min(self._losses, 10) / 16, _LONGEST_BACKOFF) if self._losses > 1 else 0
        self._not_before, self._last_loss = time.monotonic() + delay, reason

    def _lost(self, session: ClientSession, reason: str) -> None:
        if session.handshake.seconds:  # A failed start is recorded where it is raised.
            self._record_loss(time.monotonic() - session.started_at, reason)
            self._observer.lost(reason)


def _callbacks(identity: Identity) -> Json:
    """Return the declared capabilities that let a server send requests to the client."""
    return {name: identity.capabilities.get(name) for name in revisions.CALLBACKS}
