"""The tools that a model is offered, and the running of them."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from readroom.chat import tool_results
from readroom.chat.approvals import Approvals
from readroom.chat.history import Material
from readroom.chat.server_state import READS, Shelf
from readroom.client.transport import Unreachable
from readroom.core import humanize, log
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Interruption, ReadroomError
from readroom.core.json import Json
from readroom.tools import result as results
from readroom.wire.messages import RpcError

_MOST_TOOLS = 128 - len(READS)  # OpenAI's API takes no more.
_NAME_CHARACTERS = 60


class Own(NamedTuple):
    shelf: Shelf
    tool: Json


class Toolbox:
    def __init__(self, shelves: Sequence[Shelf], approvals: Approvals) -> None:
        self.shelves, self._approvals = shelves, approvals
        self.own: dict[str, Own] = {}  # By a name that is unique, and that a model's API takes.

    def refresh(self) -> None:
        self.own = {}
        for shelf in self.shelves:
            shelf.refresh()
            for tool in shelf.lists.tools:
                if len(self.own) == _MOST_TOOLS:
                    said = f"only the first {_MOST_TOOLS} tools are offered. Choose with --server."
                    shelf.server.client.say_once(said)
                    break
                self.own[self._free_name(shelf, tool["name"])] = Own(shelf, tool)

    def definitions(self) -> list[Json]:
        """For native tool calls."""
        found = {name: tool.define(name, "a server") for name, tool in READS.items()}
        if len(self.shelves) > 1:
            for read in found.values():
                schema = read["inputSchema"]
                names = [shelf.name for shelf in self.shelves]
                schema["properties"]["server"] = {"type": "string", "enum": names}
                schema["required"] = ["server", *schema.get("required", ())]
        found |= {name: own.tool for name, own in self.own.items()}
        return [
            {
                "type": "function",
                "function": {
                    "name": name,
                    "description": str(tool.get("description") or "")[:1024],
                    "parameters": {"properties": {}, **tool["inputSchema"]},
                },
            }
            for name, tool in found.items()
        ]

    def shelf(self, name: object) -> Shelf:
        for shelf in self.shelves:
            if shelf.name == name or (not name and len(self.shelves) == 1):
                return shelf
        fault = (
            f"There is no server {humanize.one_line(str(name))}" if name else "`server` is missing"
        )
        raise BadRequest(f"{fault}. Use one of: {', '.join(one.name for one in self.shelves)}.")

    def run(self, server: str | None, name: str, arguments: Json) -> Material:
        """`server` is None for a native call. A failure is a result too, for the model to mend."""
        try:
            if name in READS:
                given = dict(arguments)
                named = given.pop("server", None)
                return self.read(self.shelf(server or named), name, given)
            shelf, tool = self._find(server, name)
            self._approvals.require(shelf.server.address, tool["name"], arguments)
            return _guarded(shelf, lambda call: _call(shelf, tool["name"], arguments, call))
        except ReadroomError as error:
            return Material(str(error), is_error=True)

    def read(self, shelf: Shelf, name: str, arguments: Json) -> Material:
        given = READS[name].checked(arguments)
        uri = given.get("uri", "")
        was_followed = shelf.follows(uri)
        # A later page does not make the earlier ones current.
        if uri and not (was_followed and "cursor" in given):
            shelf.follow(uri)
        material = _guarded(shelf, lambda call: _read(shelf, name, given, call))
        if material.is_error:
            if uri and not was_followed:
                shelf.unfollow(uri)
            return material
        header, gap, content = material.text.partition("\n\n")
        lines = (self._reworded(line, shelf) for line in header.split("\n"))
        return material._replace(text="\n".join(lines) + gap + content)

    def _reworded(self, line: str, shelf: Shelf) -> str:
        if line.startswith("The list may be incomplete"):
            return "The list may be incomplete."  # The reason may quote the server's stderr.
        onward = re.fullmatch(rf"([\w ]+): (?:readroom_)*({'|'.join(READS)}) (\{{.*\}})", line)
        if onward:
            with contextlib.suppress(ValueError, RecursionError):
                server = {"server": shelf.name} if len(self.shelves) > 1 else {}
                return str(results.NextCall(onward[2], server | json.loads(onward[3]), onward[1]))
        return line

    def _find(self, server: str | None, name: str) -> Own:
        shelf = None if server is None else self.shelf(server)
        known = {key: own for key, own in self.own.items() if shelf in (None, own.shelf)}
        by_own_name = {own.tool["name"]: own for own in known.values()} if shelf else {}
        if found := by_own_name.get(name) or known.get(name):
            return found
        names = humanize.one_line(", ".join([*READS, *known]), 2000)
        raise BadRequest(f"There is no tool {humanize.one_line(name)}. Use one of: {names}.")

    def _free_name(self, shelf: Shelf, name: str) -> str:
        if len(self.shelves) > 1 or name in READS:
            name = f"{shelf.name[:20]}__{name}"
        name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_NAME_CHARACTERS] or "tool"
        count = 1
        while name in self.own or name in READS:
            count += 1
            name = f"{stem}_{count}"
        return name


def _read(shelf: Shelf, name: str, given: Json, call: Call) -> Material:
    if theirs := shelf.lists.relayed.get(name):
        return _call(shelf, theirs, given, call)
    result = READS[name].run(shelf.server.catalog, call, given)
    return Material(result.text, list(map(tool_results.data_url, result.images)))


def _call(shelf: Shelf, name: str, arguments: Json, call: Call) -> Material:
    params = {"name": name, "arguments": arguments}
    return tool_results.of_result(shelf.server.client.request("tools/call", params, call))


def _guarded(shelf: Shelf, action: Callable[[Call], Material]) -> Material:
    try:
        with _cancelled_by_ctrl_c() as call:
            return action(call)
    except (ReadroomError, RpcError, Interruption) as error:
        said = humanize.one_line(str(error), 2000)
        if isinstance(error, Unreachable) or isinstance(error.__context__, Unreachable):
            # That message may quote the server's command or its stderr, so only the user gets it.
            log.warn(str(error))
            said = f"{shelf.name} did not answer. It is tried again at the next request."
        return Material(said, is_error=True)


@contextlib.contextmanager
def _cancelled_by_ctrl_c() -> Iterator[Call]:
    call = Call()
    try:
        yield call
    except KeyboardInterrupt:
        call.cancel()
        raise
