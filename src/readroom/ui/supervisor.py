"""Own one server's state: start it, notice when it goes or its list changes, and restart it."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from readroom.client.address import Address
from readroom.client.session import ClientSession
from readroom.client.transport import Unreachable
from readroom.connections import ServerConnection
from readroom.core import log
from readroom.core.call import Call
from readroom.core.errors import SetupError
from readroom.core.json import Json
from readroom.wire.messages import RpcError

_POLL_SECONDS = 2
_PAUSE_FACTOR = 10  # A list that is slow to fetch is polled less often.


class State(NamedTuple):
    """A server is "polled" until it has sent a notification of a change, and then "live"."""

    status: Literal["starting", "live", "polled", "failed"]
    failure: str | None = None
    started: float = 0  # When its session began, which tells one run from the next.


class Supervisor:
    """`find_address` is called for each restart, so that a mended config takes effect."""

    def __init__(self, find_address: Callable[[], Address], timeout: float | None) -> None:
        self._find_address, self._timeout = find_address, timeout
        self.state = State("starting")
        self.connection: ServerConnection | None = None
        self.listeners: set[Callable[[], object]] = set()  # Each is called on a change of state.
        self._lock = threading.Lock()

    def restart(self) -> None:
        """Close any connection, and start a new one in the background, with no back-off."""
        with self._lock:
            self.close()
            try:
                server = self.connection = ServerConnection(self._find_address(), self._timeout)
            except SetupError as error:
                self._set(None, State("failed", str(error)))
                return
            server.upstream.subscriptions.polls_until_notified = True
            server.client.notification_listeners.append(lambda *sent: self._notified(server, *sent))
            threading.Thread(target=self._run, args=[server], daemon=True).start()

    def close(self) -> None:
        server, self.connection = self.connection, None
        self._set(None, State("starting"))
        if server:
            server.close()

    def _set(self, server: ServerConnection | None, state: State) -> None:
        if server is self.connection and state != self.state:
            if state.failure and not self.state.failure:
                log.warn(state.failure)
            self.state = state
            for listener in self.listeners.copy():
                listener()

    def _notified(self, server: ServerConnection, method: str, params: Json) -> None:
        if method == "notifications/resources/updated" and self.state.status == "polled":
            self._set(server, self.state._replace(status="live"))

    def _run(self, server: ServerConnection) -> None:
        server.start()
        if server.error:  # Trying again unasked could open one sign-in page after another.
            self._set(server, State("failed", server.error))
            return
        session, listed, list_due = None, None, 0.0
        while server is self.connection:
            if self.listeners or self.state.status == "starting":
                if session and session.ended:  # Said first, because a restart may be slow.
                    self._set(server, State("failed", session.ended))
                session = self._probe(server)
                if session and self.listeners and (began := time.monotonic()) >= list_due:
                    digest = _list_digest(server)
                    list_due = began + (time.monotonic() - began) * _PAUSE_FACTOR
                    if digest != listed:
                        listed = digest
                        server.upstream.expire_lists()
                        server.watcher.announce_list("resources")
            time.sleep(_POLL_SECONDS)

    def _probe(self, server: ServerConnection) -> ClientSession | None:
        """Record whether the server answers, starting it if it has gone. Return its session."""
        try:
            session = server.client.session()
            if self.state.status != "starting":
                method = "server/discover" if session.handshake.revision.stateless else "ping"
                with contextlib.suppress(RpcError):
                    session.send_and_wait(method, {}, Call(), server.client.read_seconds)
        except Unreachable as error:
            # During back-off, the error is the last cause after a countdown.
            if not (self.state.failure and str(error).endswith(self.state.failure)):
                self._set(server, State("failed", str(error)))
            return None
        if session.started_at != self.state.started:
            self._set(server, State("polled", started=session.started_at))
        return session


def _list_digest(server: ServerConnection) -> int | None:
    """Return a hash of the listed URIs and names, or None if the list fails."""
    try:
        pages = server.client.pages("resources/list", Call())
        return sum(hash(f"{row.get('uri')} {row.get('name')}") for p in pages for row in p.rows)
    except (RpcError, Unreachable):
        return None
