"""Offer tools to a model, and run the calls that it makes."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from readroom.chat import tool_results
from readroom.chat.history import ToolOutput
from readroom.chat.server_state import READ_TOOLS, ServerState
from readroom.client.transport import Unreachable
from readroom.core import humanize, log
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Interruption, ReadroomError
from readroom.core.json import Json
from readroom.tools.result import NextCall
from readroom.wire.messages import RpcError

_MOST_TOOLS = 128 - len(READ_TOOLS)  # OpenAI's API takes no more.
_TOO_MANY = f"only the first {_MOST_TOOLS} tools are offered. Choose with --server."
_NAME_CHARACTERS = 60
_INCOMPLETE = "The list may be incomplete"
_NEXT_CALL = re.compile(rf"([\w ]+): (?:readroom_)*({'|'.join(READ_TOOLS)}) (\{{.*\}})")


type Approval = Literal["no", "once", "always"]
type Ask = Callable[[str, str, Json], Approval]  # Takes the server, the tool and the arguments.


class ServerTool(NamedTuple):
    server: ServerState
    tool: Json


class Toolbox:
    def __init__(self, servers: Sequence[ServerState], ask: Ask | None) -> None:
        self.servers, self._ask = servers, ask
        self._always_allowed: set[tuple[str, str]] = set()
        self.server_tools: dict[str, ServerTool] = {}  # By the name that the model sees.

    def refresh(self) -> None:
        self.server_tools = {}
        for server in self.servers:
            server.refresh()
            for tool in server.lists.tools:
                if len(self.server_tools) == _MOST_TOOLS:
                    server.connection.client.warn_once(_TOO_MANY)
                    break
                name = self._unique_name(server, tool["name"])
                self.server_tools[name] = ServerTool(server, tool)

    def definitions(self) -> list[Json]:
        """Return every tool's definition, in the format of OpenAI's function calling."""
        found = {name: tool.define(name, "a server") for name, tool in READ_TOOLS.items()}
        if len(self.servers) > 1:
            for read in found.values():
                schema = read["inputSchema"]
                names = [server.name for server in self.servers]
                schema["properties"]["server"] = {"type": "string", "enum": names}
                schema["required"] = ["server", *schema.get("required", ())]
        found |= {name: own.tool for name, own in self.server_tools.items()}
        functions = (
            {
                "name": name,
                "description": str(tool.get("description") or "")[:1024],
                "parameters": {"properties": {}, **tool["inputSchema"]},
            }
            for name, tool in found.items()
        )
        return [{"type": "function", "function": function} for function in functions]

    def server_named(self, name: object) -> ServerState:
        for server in self.servers:
            if server.name == name or (not name and len(self.servers) == 1):
                return server
        shown = humanize.one_line(str(name))
        fault = f"There is no server {shown}" if name else "`server` is missing"
        raise BadRequest(f"{fault}. Use one of: {', '.join(one.name for one in self.servers)}.")

    def run(self, server_name: str | None, name: str, arguments: Json) -> ToolOutput:
        """Run a tool and return its result or error. Only Cline-style tags pass `server_name`."""
        try:
            if name in READ_TOOLS:
                given = dict(arguments)
                named = given.pop("server", None)
                return self.read(self.server_named(server_name or named), name, given)
            server, tool = self._find(server_name, name)
            self._require_approval(server, tool["name"], arguments)
            return _errors_as_output(
                server, lambda call: _call_tool(server, tool["name"], arguments, call)
            )
        except ReadroomError as error:
            return ToolOutput(str(error), is_error=True)

    def read(self, server: ServerState, name: str, arguments: Json) -> ToolOutput:
        """Run one of readroom's tools, and track the resource that is read for changes."""
        given = READ_TOOLS[name].parse_arguments(arguments)
        uri = given.get("uri", "") if name == "read_resource" else ""
        was_tracked = server.is_tracked(uri)
        # A later page does not make the earlier ones current.
        if uri and not (was_tracked and "cursor" in given):
            server.track(uri)
        output = _errors_as_output(server, lambda call: _run_read_tool(server, name, given, call))
        if not output.is_error:
            return output._replace(text=self._rewrite_header(output.text, server))
        if uri and not was_tracked:
            server.untrack(uri)
        return output

    def _require_approval(self, server: ServerState, tool: str, arguments: Json) -> None:
        """Raise BadRequest unless the config or the user approves the tool. Ignores annotations."""
        key = server.name, tool
        if tool in server.connection.address.auto_approve or key in self._always_allowed:
            return
        if self._ask is None:
            raise BadRequest(
                f"{tool} was not run: it needs approval, and nobody can be asked. The user can "
                "allow it under autoApprove in a --config file."
            )
        approval = self._ask(server.name, tool, arguments)
        if approval == "no":
            raise BadRequest(f"{tool} was not run: the user said no.")
        if approval == "always":
            self._always_allowed.add(key)

    def _rewrite_header(self, text: str, server: ServerState) -> str:
        """Adapt a result's header to this chat's tool names, and remove server diagnostics.

        This is the only place that parses a result: a readroom server sends nothing but text.
        """
        header, gap, content = text.partition("\n\n")
        lines = header.split("\n")
        named = {"server": server.name} if len(self.servers) > 1 else {}
        for at, line in enumerate(lines):
            if line.startswith(_INCOMPLETE):
                lines[at] = f"{_INCOMPLETE}."  # The reason may quote the server's stderr.
            elif found := _NEXT_CALL.fullmatch(line):
                label, tool, arguments = found.groups()
                with contextlib.suppress(ValueError, RecursionError):
                    lines[at] = str(NextCall(tool, named | json.loads(arguments), label))
        return "\n".join(lines) + gap + content

    def _find(self, server_name: str | None, name: str) -> ServerTool:
        server = None if server_name is None else self.server_named(server_name)
        known = {key: own for key, own in self.server_tools.items() if server in (None, own.server)}
        by_own_name = {own.tool["name"]: own for own in known.values()} if server else {}
        if found := by_own_name.get(name) or known.get(name):
            return found
        names = humanize.one_line(", ".join([*READ_TOOLS, *known]), 2000)
        raise BadRequest(f"There is no tool {humanize.one_line(name)}. Use one of: {names}.")

    def _unique_name(self, server: ServerState, name: str) -> str:
        if len(self.servers) > 1 or name in READ_TOOLS:
            name = f"{server.name[:20]}__{name}"
        name = stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_NAME_CHARACTERS] or "tool"
        count = 1
        while name in self.server_tools or name in READ_TOOLS:
            count += 1
            name = f"{stem}_{count}"
        return name


def _run_read_tool(server: ServerState, name: str, given: Json, call: Call) -> ToolOutput:
    if remote_name := server.lists.read_tool_names.get(name):
        return _call_tool(server, remote_name, given, call)
    result = READ_TOOLS[name].run(server.connection.catalog, call, given)
    return ToolOutput(result.text, list(map(tool_results.data_url, result.images)))


def _call_tool(server: ServerState, name: str, arguments: Json, call: Call) -> ToolOutput:
    params = {"name": name, "arguments": arguments}
    return tool_results.to_output(server.connection.client.request("tools/call", params, call))


def _errors_as_output(server: ServerState, action: Callable[[Call], ToolOutput]) -> ToolOutput:
    call = Call()
    try:
        return action(call)
    except KeyboardInterrupt:
        call.cancel()
        raise
    except (ReadroomError, RpcError, Interruption) as error:
        message = humanize.one_line(str(error), 2000)
        if isinstance(error, Unreachable) or isinstance(error.__context__, Unreachable):
            # That message may quote the server's command or its stderr, so only the user gets it.
            log.warn(str(error))
            message = f"{server.name} did not answer. It is tried again at the next request."
        return ToolOutput(message, is_error=True)
