"""Ask the user before a server's own tool runs. The server's annotations are not trusted."""

import enum
from collections.abc import Callable

from readroom.client.address import Address
from readroom.core.errors import BadRequest
from readroom.core.json import Json


class Approval(enum.Enum):
    NO = enum.auto()
    ONCE = enum.auto()
    ALWAYS = enum.auto()


type Ask = Callable[[str, str, Json], Approval]  # Takes the server, the tool and the arguments.


class Approvals:
    def __init__(self, ask: Ask | None) -> None:
        self._ask = ask
        self._always: set[tuple[str, str]] = set()

    def require(self, server: Address, tool: str, arguments: Json) -> None:
        """Raise BadRequest unless the config or the user allows this tool call."""
        if tool in server.auto_approve or (server.name, tool) in self._always:
            return
        if self._ask is None:
            raise BadRequest(
                f"{tool} was not run: it needs approval, and nobody can be asked. The user can "
                "allow it under autoApprove in a --config file."
            )
        approval = self._ask(server.name, tool, arguments)
        if approval is Approval.NO:
            raise BadRequest(f"{tool} was not run: the user said no.")
        if approval is Approval.ALWAYS:
            self._always.add((server.name, tool))
