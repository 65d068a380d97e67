"""The interface that carries messages to one run of a server and back, unchanged."""

from typing import Any, Protocol

from readroom.core.errors import Unreadable
from readroom.core.json import Json


class Unreachable(Unreadable):
    """The server cannot be reached, has gone, or sent what cannot be used."""


class TimedOut(Unreachable):
    """The server did not answer in time."""


class Events(Protocol):
    """What a transport reports, from its own thread and in the order of arrival."""

    def received(self, message: Any) -> None: ...

    def noise(self, line: str) -> None:
        """Handle output of the server that is not a protocol message."""

    def failed(self, request_id: int | str | None, reason: str) -> None:
        """Fail a request, or all in flight if the id is None. The connection stays open."""

    def closed(self, reason: str) -> None:
        """Handle the unexpected end of the connection. The reason is safe to show."""


class Transport(Protocol):
    @property
    def waits_for_user(self) -> bool:
        """Return True while the user is signing in, during which no timeout runs."""

    def send(self, message: Json) -> None:
        """Queue a message, from any thread. Never blocks or raises: a failure is an event."""

    def close(self) -> None:
        """End the connection and all that it started. May be called twice."""
