"""Every failure that readroom explains.

A message names the thing, the cause and the next step. It is shown to clients as it is, so it
never holds an absolute path or a secret.
"""


class ReadroomError(Exception):
    """A failure with a message that is safe to show."""


class NotFound(ReadroomError):
    """No such resource. A hidden one looks the same."""


class BadRequest(ReadroomError):
    """The caller's argument, cursor or pattern is wrong."""


class Unreadable(ReadroomError):
    """The resource exists, but its content cannot be given."""


class Changed(Unreadable):
    """The content was rewritten, so what follows would not match what came before."""


class Passing(Unreadable):
    """The system lacks something for now, so the failure must not be remembered."""


class SetupError(ReadroomError):
    """A command cannot start. The message is for its user alone."""


class Interruption(Exception):
    """A source's own answer or error, such as a request for input, to be sent on as it is."""

    def __init__(self, answer: object) -> None:
        self.answer = answer


class NotReady(Exception):
    """The caller's deadline came while its content was being prepared. That goes on."""


class Cancelled(Exception):
    """The caller no longer wants the answer."""
