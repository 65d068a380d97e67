"""The scripted model: one call a turn, using only what the client's request tells it."""

import json
import re
from collections.abc import Callable, Iterator

from devtools.rig.model_formats import ToolCall, offered_tools
from devtools.rig.recipes import SERVER_NAME
from devtools.rig.trial import Outcome, Received, Step

PROMPT_MARK = "RIGPROMPT"

_CODE_TOOL = "functions::exec"  # Codex reaches tools from JavaScript.
_CODE = """const t = ALL_TOOLS.find(t => new RegExp(%s, "i").test(t.name));
if (!t) { text("No such tool."); exit(); }
const r = await tools[t.name](%s);
for (const c of r?.content ?? []) if (c.type == "image") { image(c); c.data = "(forwarded)"; }
text(r);"""

# Claude Code and Codex begin before the server is up. A harmless call buys a turn.
_IDLE = (ToolCall("ToolSearch", {"query": "select:WebFetch"}), ToolCall(_CODE_TOOL, "text('idle')"))
# The model's own calls come back in each request, and are not something that it received.
_ECHO = re.compile(
    r"/(type|role|\w*[iI]d|status|arguments|input|ttl)$|/(input|args)/[a-z]\w*$|metadata"
)


class Script:
    def __init__(self, steps: dict[str, Step], wait_for_server: Callable[[], None]) -> None:
        self.outcome = Outcome(steps={name: Received() for name in steps})
        self.is_finished = False
        self._left = list(steps.items())
        self._wait_for_server = wait_for_server
        self._awaited, self._receiver = PROMPT_MARK, self.outcome.prompt
        self._seen: set[tuple[str, str]] = set()
        self._searched: set[str] = set()

    def answer(self, request: dict, call_id: str) -> ToolCall | None:
        tools, strings = offered_tools(request), list(_strings(request))
        if not tools or not any(self._awaited in text for _, text in strings):
            return None  # A request on the side, for a title or a summary.
        new = [each for each in strings if each not in self._seen and not _ECHO.search(each[0])]
        self._receiver.strings += new
        self._seen.update(strings)
        is_first = self._awaited == PROMPT_MARK
        self._awaited, self._receiver = call_id, Received()
        if is_first and (idle := next((call for call in _IDLE if call.name in tools), None)):
            self._wait_for_server()
            return idle
        while self._left:
            name, step = self._left[0]
            call = _direct(step, tools)
            hidden = None if call else _announced(step, strings)
            if hidden and hidden not in self._searched:
                self._searched.add(hidden)
                if search := next((n for n in ("ToolSearch", "tool_search") if n in tools), None):
                    return ToolCall(search, {"query": f"select:{hidden}"})
            if hidden and "tool_call" in tools:
                arguments = _arguments(step, ["server_name"])
                call = ToolCall("tool_call", {"name": hidden, "arguments": arguments})
            del self._left[0]
            if call:
                self._receiver = self.outcome.steps[name]
                return call
        self.is_finished = True
        return None


def _direct(step: Step, tools: dict[str, dict]) -> ToolCall | None:
    for name, declared in tools.items():
        if re.search(step.pattern, name, re.I):
            places = ("input_schema", "parameters", "parametersJsonSchema")
            schema = next((declared[place] for place in places if declared.get(place)), {})
            return ToolCall(name, _arguments(step, schema.get("properties", {})))
    if _CODE_TOOL in tools:
        arguments = json.dumps(_arguments(step, ["server"]))
        return ToolCall(_CODE_TOOL, _CODE % (json.dumps(step.pattern), arguments))
    return None


def _arguments(step: Step, accepted) -> dict:
    keys = ("server", "serverName", "server_name") if step.names_server else ()
    return step.arguments | {key: SERVER_NAME for key in keys if key in accepted}


def _announced(step: Step, strings: list[tuple[str, str]]) -> str | None:
    """Claude Code and Qwen Code name a tool, and declare it only after a search."""
    words = (word for _, text in strings for word in re.findall(r"[\w-]*mcp[\w-]*", text, re.I))
    return next((word for word in words if re.search(step.pattern, word, re.I)), None)


def _strings(value: object, place: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(inner, f"{place}/{key}")
