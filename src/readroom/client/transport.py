"""A transport: carries messages to one run of a server and back, as they were sent."""

from typing import Any, Protocol

from readroom.core.errors import Unreadable
from readroom.core.json import Json


class Unreachable(Unreadable):
    """The server cannot be reached, has gone, or sent what cannot be used."""


class TimedOut(Unreachable):
    """The server did not answer in time."""


class Events(Protocol):
    """Called from the link's own thread, in the order of arrival."""

    def received(self, message: Any) -> None: ...

    def noise(self, line: str) -> None:
        """Something that is not a protocol message."""

    def failed(self, request_id: int | str | None, reason: str) -> None:
        """That request will get no answer, but the link goes on. None is every one in flight."""

    def closed(self, reason: str) -> None:
        """The link has ended by itself. The reason is a sentence that is safe to show."""


class Transport(Protocol):
    @property
    def waits_for_user(self) -> bool:
        """A sign-in is under way, during which no deadline runs."""

    def send(self, message: Json) -> None:
        """From any thread. Never blocks and never raises: trouble comes as an event."""

    def close(self) -> None:
        """Leaves nothing running. May be called twice."""
