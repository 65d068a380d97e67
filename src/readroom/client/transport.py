"""The interface of a transport, which carries JSON-RPC messages over one server connection."""

from typing import Any, Protocol

from readroom.core.errors import Unreadable
from readroom.core.json import Json


class Unreachable(Unreadable):
    """The server cannot be reached, has disconnected, or sent an unusable reply."""


class TimedOut(Unreachable):
    """The server did not answer in time."""


class Events(Protocol):
    """The callbacks that a transport calls from its own thread, in the order that events occur."""

    def received(self, message: Any) -> None: ...

    def noise(self, line: str) -> None:
        """Handle output of the server that is not a protocol message."""

    def failed(self, request_id: int | str | None, reason: str) -> None:
        """Fail one request, or every pending request if the id is None. Keep the connection."""

    def closed(self, reason: str) -> None:
        """Handle the unexpected end of the connection. The reason is safe to show."""


class Transport(Protocol):
    @property
    def waits_for_user(self) -> bool:
        """Return True while the user is signing in, during which no timeout runs."""

    def send(self, message: Json) -> None:
        """Queue a message from any thread. Never blocks or raises: failures go to `Events`."""

    def close(self) -> None:
        """Close the connection, and stop its threads and processes. Safe to call twice."""
