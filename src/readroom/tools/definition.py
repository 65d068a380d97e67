"""A tool's definition, and the checking of its arguments.

Schemas are flat and results carry no `structuredContent`, because clients drop the rest.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from readroom.catalog.catalog import Catalog
from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.errors import BadRequest
from readroom.core.json import Json
from readroom.tools.result import Result

_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list of texts",
}


TEMPLATE_TOOL_START = "read_"
# A definition's `_meta` marks a template's tool, so that `chat` can tell it from the server's own.
META_TEMPLATE = "readroom/template"


def argument(kind: str, description: str) -> Json:
    """Return the JSON schema of one argument."""
    return {"type": kind, "description": description}


CURSOR = argument("string", "From a result's more: line.")
FILTER = argument("string", "A URI prefix, a glob such as *.md, or a substring.")


class Tool(NamedTuple):
    """A read-only tool. In its description, `<served>` stands for a summary of the sources."""

    name: str
    run: Callable[[Catalog, Call, Json], Result]
    description: str
    properties: Mapping[str, Json]
    required: tuple[str, ...] = ()
    template: str = ""  # The URI template that it reads, if it is a template's tool.

    def define(self, name: str, served: str) -> Json:
        schema: Json = {"type": "object", "properties": dict(self.properties)}
        if self.required:
            schema["required"] = list(self.required)
        return {
            "name": name,
            "description": self.description.replace("<served>", served),
            "inputSchema": schema,
            "annotations": {"readOnlyHint": True},
            **({"_meta": {META_TEMPLATE: self.template}} if self.template else {}),
        }

    def parse_arguments(self, arguments: Json) -> Json:
        """Validate and coerce arguments. Models send numbers as text, and null or "" for unset."""
        given = {}
        for name, value in arguments.items():
            if value is None or value == "":
                continue
            if name not in self.properties:
                quoted, known = humanize.one_line(name, 60), ", ".join(self.properties)
                raise BadRequest(f"There is no argument `{quoted}`. Use: {known}.")
            given[name] = _converted(name, value, self.properties[name]["type"])
        for name in self.required:
            if name not in given:
                about = self.properties[name].get("description", "Give it, and call again.")
                raise BadRequest(f"`{name}` is missing. {about}")
        return given


def _converted(name: str, value: Any, kind: str) -> object:
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [_converted(name, item, "string") for item in items]
    text = json.dumps(value) if isinstance(value, (int, float)) else value
    if isinstance(text, str):
        if kind == "string":
            return text
        word = text.strip().lower().removesuffix(".0")
        if kind == "boolean" and word in ("true", "false", "1", "0"):
            return word in ("true", "1")
        if kind == "integer" and re.fullmatch(r"-?\d{1,40}", word):
            return int(word)
        if kind == "number" and re.fullmatch(r"-?\d*\.?\d+(e[-+]?\d+)?", word):
            return word
    quoted = humanize.one_line(json.dumps(value), 60)
    raise BadRequest(f"`{name}` must be {_TYPE_NAMES[kind]}, not {quoted}.")
