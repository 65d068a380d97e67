"""The ways to a server's resources that its tools give, judged from their definitions."""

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


class Routes(NamedTuple):
    reads: bool  # A tool takes a URI.
    lists: bool
    pages: bool
    is_readroom: bool  # Its tools are known to give pictures, templates and the time of reading.
    arguments: list[set[str]]

    def fills(self, pattern: str) -> bool:
        """Whether some tool can stand in for this template."""
        names = set(uri_templates.names(pattern))
        return self.reads or any(names and names <= taken for taken in self.arguments)


def routes(seen: Transcript, tools: Sequence[Json] | None = None) -> Routes:
    named = [
        (
            str(tool.get("name")),
            set(as_object(as_object(tool.get("inputSchema")).get("properties"))),
        )
        for tool in (seen.tools if tools is None else tools)
    ]
    named = [(name, taken) for name, taken in named if not _WRITER.search(name)]
    readers = [taken for _, taken in named if any(map(_URI.fullmatch, taken))]
    lists = bool(readers) and any(_LISTER.search(name) for name, _ in named)
    pages = any(_PART.fullmatch(name) for taken in readers for name in taken)
    is_readroom = lists and pages and any(one.uri == uris.INDEX for one in seen.entries[:1])
    return Routes(bool(readers), lists, pages, is_readroom, [taken for _, taken in named])


def lacks_object_schema(tool: Json) -> bool:
    return as_object(tool.get("inputSchema")).get("type") != "object"
