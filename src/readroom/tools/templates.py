"""Offer each URI template as a tool, with its variables as arguments. Clients hide templates."""

import functools
import json
import re

from readroom.catalog.catalog import Catalog
from readroom.core import humanize, limits, uri_templates, uris
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.core.source import Template
from readroom.tools import read
from readroom.tools.definition import TEMPLATE_TOOL_START, Tool
from readroom.tools.result import Result

# Clients put the server's name in front, and allow about 60 characters in all.
_NAME_CHARACTERS = 32


def offered(catalog: Catalog, call: Call) -> dict[str, Tool]:
    """Return a tool for each eligible URI template, keyed by a unique tool name."""
    found: dict[str, Tool] = {}
    taken = {catalog.tool_name("read_resource")}
    for template in catalog.templates(call):
        if len(found) == limits.TYPED_TOOLS:
            break
        stem = _slug(str(template.description.get("name"))) or _slug(template.uri_template)
        if tool := _tool(TEMPLATE_TOOL_START + stem, template):
            name, count = catalog.tool_name(tool.name), 1
            while name in taken:
                count += 1
                name = catalog.tool_name(f"{tool.name}_{count}")
            taken.add(name)
            found[name] = tool
    return found


def _tool(tool_name: str, template: Template) -> Tool | None:
    if template.schemas is None:
        return None
    try:
        variables = uri_templates.variables(template.uri_template)
    except ValueError:
        return None
    if not all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name, _, _ in variables):
        return None  # A model's API would refuse the schema, and every other tool with it.
    schemas = template.schemas()
    list_schema: Json = {"type": "array", "items": {"type": "string"}}
    properties = {
        name: list_schema if is_list else schemas.get(name, {"type": "string"})
        for name, _, is_list in variables
    }
    about = humanize.one_line(str(template.description.get("description") or ""), 400)
    return Tool(
        tool_name,
        functools.partial(_read, template.uri_template),
        f"Read {uris.readable(template.uri_template)}. {about}".rstrip(),
        properties,
        tuple(variable.name for variable in variables if not variable.is_optional),
        template.uri_template,
    )


def _read(template: str, catalog: Catalog, call: Call, arguments: Json) -> Result:
    values = {
        name: value if isinstance(value, (str, list)) else json.dumps(value)
        for name, value in arguments.items()
    }
    return read.read(catalog, call, uri_templates.expand(template, values))


def _slug(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", text).lower()
    return re.sub(r"[^a-z0-9]+", "_", spaced).strip("_")[:_NAME_CHARACTERS].rstrip("_")
