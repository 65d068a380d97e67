"""Judge from their definitions whether a server's tools can list and read its resources."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from readroom.check.transcript import Transcript
from readroom.core import uri_templates, uris
from readroom.core.json import Json, as_object

_URI = re.compile(r"(resource_?)?uris?", re.IGNORECASE)
_PART = re.compile(r"cursor|offset|page|(start_?)?line|start(_?index)?", re.IGNORECASE)
_LISTER = re.compile(r"list.?resources|resources.?list", re.IGNORECASE)
_WRITER = re.compile(r"(?<![a-z])(write|delete|remove|update|create|(un)?subscribe)", re.IGNORECASE)


class ToolRoutes(NamedTuple):
    reads: bool  # A tool takes a URI.
    lists: bool  # Another lists resources.
    pages: bool  # A tool that reads also takes a cursor or an offset.
    is_readroom: bool  # Its tools are known to give pictures, templates and the time of reading.
    arguments: list[set[str]]  # Each tool's argument names.

    def covers(self, pattern: str) -> bool:
        """Return whether some tool takes a URI, or takes all the variables of this template."""
        names = set(uri_templates.names(pattern))
        return self.reads or any(names and names <= arguments for arguments in self.arguments)


def tool_routes(server: Transcript, tools: Sequence[Json] | None = None) -> ToolRoutes:
    """Return whether the server's tools let a model list, read and page through its resources."""
    named = [
        (name, set(as_object(as_object(tool.get("inputSchema")).get("properties"))))
        for tool in (server.tools if tools is None else tools)
        if not _WRITER.search(name := str(tool.get("name")))
    ]
    readers = [arguments for _, arguments in named if any(map(_URI.fullmatch, arguments))]
    lists = bool(readers) and any(_LISTER.search(name) for name, _ in named)
    pages = any(_PART.fullmatch(name) for arguments in readers for name in arguments)
    is_readroom = lists and pages and any(one.uri == uris.INDEX for one in server.entries[:1])
    return ToolRoutes(bool(readers), lists, pages, is_readroom, [names for _, names in named])


def lacks_object_schema(tool: Json) -> bool:
    return as_object(tool.get("inputSchema")).get("type") != "object"
