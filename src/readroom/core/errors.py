"""Every failure that readroom explains.

A message names the thing, the cause and the next step. It is shown to clients as it is, so it
never holds an absolute path or a secret.
"""

from collections.abc import Callable
from typing import NamedTuple, Self


class Argument(NamedTuple):
    """A tool's argument in a message. The terminal shows its own option instead."""

    name: str

    def __str__(self) -> str:
        return f"`{self.name}`"


class ToolName(NamedTuple):
    """One of readroom's tools in a message. The terminal shows its own command instead."""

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
        """Return the message, with `spell` writing each argument's and tool's name."""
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
    """No such resource. A hidden one looks the same."""


class BadRequest(ReadroomError):
    """The caller's argument, cursor or pattern is wrong."""


class Unreadable(ReadroomError):
    """The resource exists, but its content cannot be given."""


class Changed(Unreadable):
    """The content was rewritten, so what follows would not match what came before."""


class TransientError(Unreadable):
    """The system lacks something for now, such as memory, so the failure must not be cached."""


class SetupError(ReadroomError):
    """A command cannot start. The message is for its user alone."""


class Interruption(Exception):
    """A source's own answer or error, such as a request for input, to be sent on as it is."""

    def __init__(self, answer: object) -> None:
        self.answer = answer


class NotReady(Exception):
    """The caller's deadline came during a conversion, which goes on in the background."""


class Cancelled(Exception):
    """The caller no longer wants the answer."""
