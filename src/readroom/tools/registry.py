"""The tools that a catalog offers, and their answers on the wire."""

import json

from readroom.catalog.catalog import Catalog
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.json import Json, to_base64
from readroom.tools import list as listing
from readroom.tools import read, search
from readroom.tools.definition import Tool

_SERVED_BYTES = 200


def _argument(kind: str, about: str) -> Json:
    return {"type": kind, "description": about}


_CURSOR = _argument("string", "From a result's more: line.")
_FILTER = _argument("string", "A URI prefix, a glob such as *.md, or a substring.")
_THREE = {
    "list_resources": Tool(
        lambda catalog, call, given: listing.list_entries(catalog, call, **given),
        "List the files and other resources in <served>, with URIs and sizes.",
        {"filter": _FILTER, "cursor": _CURSOR},
    ),
    "read_resource": Tool(
        lambda catalog, call, given: read.read(catalog, call, **given),
        "Read a file or other resource in <served> by its URI. Gives text in pages, any range of "
        "lines, the tail of a log, or a picture.",
        {
            "uri": _argument("string", "As listed or found by search."),
            "line": _argument("integer", "First line, from 1. -100 gives the last 100."),
            "lines": _argument("integer", "How many lines."),
            "cursor": _CURSOR,
        },
        ("uri",),
    ),
    "search_resources": Tool(
        lambda catalog, call, given: search.search(catalog, call, **given),
        "Search the names and text of the files and other resources in <served>. Gives URIs and "
        "line numbers.",
        {
            "query": _argument("string", "Literal text. Case is ignored."),
            "filter": _FILTER,
            "regex": _argument("boolean", "Treat query as an RE2 regex."),
            "cursor": _CURSOR,
        },
        ("query",),
    ),
}


def offered(catalog: Catalog, call: Call) -> dict[str, Tool]:
    found = {catalog.tool_name(name): tool for name, tool in _THREE.items()}
    if any(template.schemas for template in catalog.templates(call)):
        from readroom.tools import templates

        found |= templates.offered(catalog, call)
    return found


def find(catalog: Catalog, name: str, call: Call) -> Tool | None:
    for own, tool in _THREE.items():
        if name.endswith(own) and name == catalog.tool_name(own):
            return tool
    return offered(catalog, call).get(name) if could_be_ours(catalog, name) else None


def could_be_ours(catalog: Catalog, name: str) -> bool:
    """A no that asks no source."""
    stem = name.replace("readroom_", "").removeprefix(catalog.tool_prefix.replace("readroom_", ""))
    return name not in catalog.taken_names and (stem in _THREE or stem.startswith("read_"))


def definitions(catalog: Catalog, call: Call) -> list[Json]:
    tools = offered(catalog, call)
    served = catalog.summary()[: _SERVED_BYTES + 1] or "this server"
    while len(json.dumps(served)) > _SERVED_BYTES:
        served = served[:-2] + "…"
    return [tool.define(name, served) for name, tool in tools.items()]


def call_tool(catalog: Catalog, tool: Tool, arguments: Json, call: Call) -> Json:
    try:
        result = tool.run(catalog, call, tool.checked(arguments))
    except ReadroomError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    images = [
        {"type": "image", "mimeType": image.mime, "data": to_base64(image.data)}
        for image in result.images
    ]
    return {"content": [{"type": "text", "text": result.text}, *images]}
