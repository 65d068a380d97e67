"""Convert URI variables to a function's arguments, and describe its parameters as JSON schemas."""

import enum
import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from readroom.core import humanize
from readroom.core.errors import BadRequest
from readroom.core.json import Json

_FORMATS = {"date": "YYYY-MM-DD.", "date-time": "ISO 8601.", "uuid": "A UUID."}


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # A name that is only imported for type checking.
        return {}


def to_text(value: object) -> str:
    """Format a value as a URI variable's text, which `Parameters.convert` can parse back."""
    if isinstance(value, str) and not isinstance(value, enum.Enum):
        return value
    plain = pydantic_core.to_jsonable_python(value, fallback=str)
    return plain if isinstance(plain, str) else pydantic_core.to_json(plain).decode()


class Parameters:
    def __init__(self, function: Callable[..., Any], names: list[str]) -> None:
        self._function, self._names = function, names

    def convert(self, texts: Mapping[str, str | list[str]]) -> dict[str, Any]:
        """Convert a URI's variables to arguments of the annotated types, or raise `BadRequest`."""
        values = {
            name: default.get_default(call_default_factory=True)
            for name, default in self._fields.items()
            if not default.is_required()
        }
        for name, text in texts.items():
            # Enum values are looked up first, because pydantic rejects "1" for Literal[1].
            choices = {to_text(one): one for one in self._plain_schemas[name].get("enum", ())}
            value = choices.get(text, text) if isinstance(text, str) else text
            try:
                values[name] = self._adapters[name].validate_python(value)
            except pydantic.ValidationError as error:
                quoted, why = humanize.one_line(str(text), 60), error.errors()[0]["msg"]
                raise BadRequest(f"`{name}` cannot be {quoted!r}: {why}.") from None
        return values

    @functools.cached_property
    def schemas(self) -> dict[str, Json]:
        """A simple JSON schema for each parameter: a scalar type and a description."""
        flat = {}
        for name, schema in self._plain_schemas.items():
            kind = schema.get("type")
            flat[name] = {"type": kind if kind in ("integer", "number", "boolean") else "string"}
            notes = [schema.get("description"), _FORMATS.get(schema.get("format", ""))]
            if "enum" in schema:
                notes.append(f"One of: {', '.join(map(to_text, schema['enum']))}.")
            if any(notes):
                flat[name]["description"] = humanize.one_line(" ".join(filter(None, notes)), 300)
        return flat

    @functools.cached_property
    def _plain_schemas(self) -> dict[str, Json]:
        """Each parameter's schema, with `$ref` resolved and the null option removed."""
        found = {}
        for name, adapter in self._adapters.items():
            whole = adapter.json_schema()
            options = [one for one in whole.get("anyOf", [whole]) if one.get("type") != "null"]
            own = options[0] if len(options) == 1 else {}
            own = whole.get("$defs", {}).get(own.get("$ref", "").rpartition("/")[2], own)
            found[name] = {**whole, **own}
        return found

    @functools.cached_property
    def _fields(self) -> dict[str, FieldInfo]:
        signature = inspect.signature(self._function).parameters
        defaults = ((name, signature[name].default) for name in self._names)
        return {name: default for name, default in defaults if isinstance(default, FieldInfo)}

    @functools.cached_property
    def _adapters(self) -> dict[str, pydantic.TypeAdapter[Any]]:
        hints = hints_of(self._function)
        adapters: dict[str, pydantic.TypeAdapter[Any]] = {}
        for name in self._names:
            hint = hints.get(name, Any)
            if name in self._fields:
                hint = typing.Annotated[hint, self._fields[name]]
            adapters[name] = pydantic.TypeAdapter(hint)
        return adapters
