"""Whether a server's own tool may run. What the server says of the tool does not count."""

import enum
from collections.abc import Callable

from readroom.client.address import Address
from readroom.core.errors import BadRequest
from readroom.core.json import Json


class Verdict(enum.Enum):
    NO = enum.auto()
    ONCE = enum.auto()
    ALWAYS = enum.auto()


type Ask = Callable[[str, str, Json], Verdict]  # Takes the server, the tool and the arguments.


class Approvals:
    def __init__(self, ask: Ask | None) -> None:
        self._ask = ask
        self._always: set[tuple[str, str]] = set()

    def require(self, server: Address, tool: str, arguments: Json) -> None:
        if tool in server.auto_approve or (server.name, tool) in self._always:
            return
        if self._ask is None:
            raise BadRequest(
                f"{tool} was not run: it needs approval, and nobody can be asked. The user can "
                "allow it under autoApprove in a --config file."
            )
        verdict = self._ask(server.name, tool, arguments)
        if verdict is Verdict.NO:
            raise BadRequest(f"{tool} was not run: the user said no.")
        if verdict is Verdict.ALWAYS:
            self._always.add((server.name, tool))
