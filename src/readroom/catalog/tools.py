"""The three tools: their definitions, their arguments, and their answers on the wire.

Schemas are flat and results carry no `structuredContent`, because clients drop the rest.
"""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from readroom.catalog import listing, reading, searching
from readroom.catalog.catalog import Catalog
from readroom.catalog.contents import to_base64
from readroom.catalog.results import Result
from readroom.core import words
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.source import Json

_SERVED_BYTES = 200
_CURSOR = ("string", "From a result's more: line.")
_FILTER = ("string", "A URI prefix, a glob such as *.md, or a substring.")


class Tool(NamedTuple):
    run: Callable[..., Result]  # Takes the catalog, the call and the arguments by name.
    description: str
    arguments: Mapping[str, tuple[str, str]]  # Each one's JSON type and description.
    required: tuple[str, ...] = ()

    def define(self, name: str, served: str) -> Json:
        properties = {
            argument: {"type": kind, "description": about}
            for argument, (kind, about) in self.arguments.items()
        }
        schema: Json = {"type": "object", "properties": properties}
        if self.required:
            schema["required"] = list(self.required)
        return {
            "name": name,
            "description": self.description.replace("{served}", served),
            "inputSchema": schema,
            "annotations": {"readOnlyHint": True},
        }


_TOOLS = {
    "list_resources": Tool(
        listing.list_entries,
        "List the files and other resources in {served}, with URIs and sizes.",
        {"filter": _FILTER, "cursor": _CURSOR},
    ),
    "read_resource": Tool(
        reading.read,
        "Read a file or other resource in {served} by its URI. Gives text in pages, any range of "
        "lines, the tail of a log, or a picture.",
        {
            "uri": ("string", "As listed or found by search."),
            "line": ("integer", "First line, from 1. -100 gives the last 100."),
            "lines": ("integer", "How many lines."),
            "cursor": _CURSOR,
        },
        ("uri",),
    ),
    "search_resources": Tool(
        searching.search,
        "Search the names and text of the files and other resources in {served}. Gives URIs and "
        "line numbers.",
        {
            "query": ("string", "Literal text. Case is ignored."),
            "filter": _FILTER,
            "regex": ("boolean", "Treat query as an RE2 regex."),
            "cursor": _CURSOR,
        },
        ("query",),
    ),
}


@functools.lru_cache(maxsize=8)
def offered(catalog: Catalog) -> dict[str, Tool]:
    return {catalog.tool_name(name): tool for name, tool in _TOOLS.items()}


def definitions(catalog: Catalog) -> list[Json]:
    served = catalog.summary()[: _SERVED_BYTES + 1] or "this server"
    while len(json.dumps(served)) > _SERVED_BYTES:
        served = served[:-2] + "…"
    return [tool.define(name, served) for name, tool in offered(catalog).items()]


def call_tool(catalog: Catalog, tool: Tool, arguments: Json, call: Call) -> Json:
    try:
        result = tool.run(catalog, call, **_checked(tool, arguments))
    except ReadroomError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    images = [
        {"type": "image", "mimeType": image.mime, "data": to_base64(image.data)}
        for image in result.images
    ]
    return {"content": [{"type": "text", "text": result.text}, *images]}


def _checked(tool: Tool, arguments: Json) -> Json:
    """Models send numbers as strings, and null or "" for what they do not use."""
    given = {}
    for name, value in arguments.items():
        if value is None or value == "":
            continue
        if name not in tool.arguments:
            known = ", ".join(tool.arguments)
            raise BadRequest(f"There is no argument `{words.one_line(name, 60)}`. Use: {known}.")
        given[name] = _converted(name, value, tool.arguments[name][0])
    for name in tool.required:
        if name not in given:
            raise BadRequest(f"`{name}` is missing. {tool.arguments[name][1]}")
    return given


def _converted(name: str, value: Any, kind: str) -> object:
    if kind == "string" and isinstance(value, str):
        return value
    text = json.dumps(value) if isinstance(value, int | float) else value
    if isinstance(text, str):
        word = text.strip().lower().removesuffix(".0")
        if kind == "string":
            return text
        if kind == "boolean" and word in ("true", "false", "1", "0"):
            return word in ("true", "1")
        if kind == "integer" and word.removeprefix("-").isdecimal() and len(word) < 19:
            return int(word)
    wanted = {"string": "text", "integer": "a whole number", "boolean": "true or false"}[kind]
    raise BadRequest(f"`{name}` must be {wanted}, not {words.one_line(json.dumps(value), 60)}.")
