"""The tools that a server offers: which there are, what they are named, and how they are called.

To add a tool, write a module with a `Tool` and add it to `BUILT_IN`.
"""

import json
from collections.abc import Sequence

from readroom.catalog.catalog import Catalog
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.json import Json, to_base64
from readroom.core.source import Source
from readroom.tools.definition import TEMPLATE_TOOL_START, Tool
from readroom.tools.list import LIST_TOOL
from readroom.tools.query import QUERY_TOOL
from readroom.tools.read import READ_TOOL
from readroom.tools.search import SEARCH_TOOL

BUILT_IN = {tool.name: tool for tool in (LIST_TOOL, READ_TOOL, SEARCH_TOOL, QUERY_TOOL)}

_CLASH_PREFIX = "readroom_"
_SUMMARY_BYTES = 200


class ToolRegistry:
    """readroom's tools over a set of sources, named so as not to clash with the server's own."""

    def __init__(self, sources: Sequence[Source], prefix: str = "") -> None:
        self._prefix = prefix
        self.taken_names: set[str] = set()  # The names of the server's own tools.
        self.catalog = Catalog(sources, self.offered_name)

    def offered_name(self, name: str) -> str:
        """Return the name under which clients see one of readroom's tools."""
        name = self._prefix + name
        while name in self.taken_names:
            name = _CLASH_PREFIX + name
        return name

    def offered(self, call: Call) -> dict[str, Tool]:
        """Return the built-in tools and a tool per URI template, by the names that clients see."""
        found = {self.offered_name(name): tool for name, tool in BUILT_IN.items()}
        if any(template.schemas for template in self.catalog.templates(call)):
            from readroom.tools import templates

            found |= templates.offered(self.catalog, call)
        return found

    def find(self, name: str, call: Call) -> Tool | None:
        """Return the tool with this name, or None. Only finding a template's tool needs I/O."""
        for tool in BUILT_IN.values():
            if name == self.offered_name(tool.name):
                return tool
        return self.offered(call).get(name) if self.could_offer(name) else None

    def could_offer(self, name: str) -> bool:
        """Return False if the name cannot be one of readroom's tools. Does no I/O."""
        prefix = self._prefix.replace(_CLASH_PREFIX, "")
        stem = name.replace(_CLASH_PREFIX, "").removeprefix(prefix)
        is_like_ours = stem in BUILT_IN or stem.startswith(TEMPLATE_TOOL_START)
        return is_like_ours and name not in self.taken_names

    def definitions(self, call: Call) -> list[Json]:
        """Return the tool definitions for a `tools/list` result."""
        tools = self.offered(call)
        served = self.catalog.summary()[: _SUMMARY_BYTES + 1] or "this server"
        while len(json.dumps(served)) > _SUMMARY_BYTES:
            served = served[:-2] + "…"
        return [tool.define(name, served) for name, tool in tools.items()]

    def run(self, tool: Tool, arguments: Json, call: Call) -> Json:
        """Run a tool and return its `tools/call` result, with `isError` set if the tool failed."""
        try:
            result = tool.run(self.catalog, call, tool.parse_arguments(arguments))
        except ReadroomError as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
        images = [
            {"type": "image", "mimeType": image.mime, "data": to_base64(image.data)}
            for image in result.images
        ]
        return {"content": [{"type": "text", "text": result.text}, *images]}
