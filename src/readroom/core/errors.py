"""The exception types for failures that readroom explains to a client or a user.

A message names the thing, the cause and the next step. It is shown to clients as it is, so it
never holds an absolute path or a secret.
"""

from collections.abc import Callable
from typing import NamedTuple, Self


class Argument(NamedTuple):
    """The name of a tool argument in an error message. The CLI prints its option name instead."""

    name: str

    def __str__(self) -> str:
        return f"`{self.name}`"


class ToolName(NamedTuple):
    """The name of a readroom tool in an error message. The CLI prints its command name instead."""

    name: str
    offered_as: str  # With the server's tool prefix.

    def __str__(self) -> str:
        return self.offered_as


class ReadroomError(Exception):
    """A failure whose message is safe to show.

    The arguments are the parts of the message: texts, `Argument`s and `ToolName`s.
    """

    def __str__(self) -> str:
        return self.message(str)

    def message(self, spell: Callable[[Argument | ToolName], str]) -> str:
        """Return the message, calling `spell` to format each argument name and tool name."""
        return "".join(
            spell(part) if isinstance(part, Argument | ToolName) else str(part)
            for part in self.args
        )

    def prefixed(self, text: str) -> Self:
        """Return an error of the same type whose message starts with `text`."""
        copy = self.__new__(type(self), text, *self.args)  # A subclass may take other arguments.
        copy.__dict__.update(self.__dict__)
        return copy


class NotFound(ReadroomError):
    """The resource does not exist. A hidden resource raises the same error."""


class BadRequest(ReadroomError):
    """The caller's argument, cursor or pattern is wrong."""


class Unreadable(ReadroomError):
    """The resource exists, but its content cannot be read."""


class Changed(Unreadable):
    """The content was rewritten during a read or between pages, so the parts would not match."""


class TransientError(Unreadable):
    """A temporary failure, such as a lack of memory, which must not be cached."""


class SetupError(ReadroomError):
    """A command cannot start. The message is for the person who ran it, never for an MCP client."""


class Interruption(Exception):
    """Aborts a request to pass a source's own reply, such as an input request, to the client."""

    def __init__(self, answer: object) -> None:
        self.answer = answer


class NotReady(Exception):
    """The request's deadline passed during a file conversion, which continues in the background."""


class Cancelled(Exception):
    """The client cancelled the request."""
