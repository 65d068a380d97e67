"""Convert a resource function's return value to a `Body`, checking it against the MIME type."""

import dataclasses
import enum
import json
import os
import time
import types
import typing
from collections.abc import Iterable

import pydantic
import pydantic_core

from readroom.core import descriptors, humanize
from readroom.core.errors import Unreadable
from readroom.core.files import READ_FLAGS, FileBody
from readroom.core.source import Body, BodyView, MemoryBody
from readroom.formats import mime

JSON = "application/json"
_STAMPS = {
    "text/plain": "generated_at: {now}\n\n{text}",
    "text/markdown": "generated_at: {now}\n\n{text}",
    "text/html": "{text}\n<!-- generated_at: {now} -->\n",
    "application/xml": "{text}\n<!-- generated_at: {now} -->\n",
    "application/yaml": "# generated_at: {now}\n{text}",
    "application/toml": "# generated_at: {now}\n{text}",
}


class Form(enum.Enum):
    TEXT = "a str"
    BYTES = "bytes"
    FILE = "a Path"
    DATA = "data that becomes JSON"


class TypeMismatch(Unreadable):
    """A function's return value conflicts with its declaration. The message is for its author."""


def forms_of(annotation: object) -> set[Form]:
    """Return the value kinds (text, bytes, file, data) that an annotation allows, if clear."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        each = [forms_of(one) for one in typing.get_args(annotation) if one is not type(None)]
        return set().union(*each) if all(each) else set()
    kind = typing.get_origin(annotation) or annotation
    if not isinstance(kind, type):
        return set()
    is_data = issubclass(kind, (Iterable, pydantic.BaseModel)) or dataclasses.is_dataclass(kind)
    form = _form(kind)
    is_sdk_type = kind.__module__.startswith("mcp")
    return {form} if form is not Form.DATA or (is_data and not is_sdk_type) else set()


def mime_type_for(form: Form, declared: str | None, stamp: bool, uri: str) -> str | None:
    """Return the MIME type for this kind of return value, or None if it depends on the bytes."""
    if form is Form.TEXT and declared and not mime.is_textual(declared):
        raise TypeMismatch(
            f"it returns a str, but its mime_type is {declared}. "
            "Return the bytes themselves, not base64, or declare a text type."
        )
    if form is Form.DATA and declared and declared != mime.PLAIN and not mime.is_json(declared):
        raise TypeMismatch(
            f"it returns {form.value}, but its mime_type is {declared}. "
            "Leave mime_type out, or return a str or bytes in that format."
        )
    found = declared
    if form is Form.DATA:
        found = declared if declared and mime.is_json(declared) else JSON
    elif form is Form.TEXT:
        found = declared or mime.by_name(uri) or mime.PLAIN
    can_stamp = found and (mime.is_json(found) or mime.essence(found) in _STAMPS)
    if stamp and (form in (Form.BYTES, Form.FILE) or not can_stamp):
        what = found if form is Form.TEXT else form.value
        raise TypeMismatch(f"stamp=True has no place to write in {what}. Leave it out.")
    return found


def to_body(value: typing.Any, declared: str | None, stamp: bool, uri: str) -> Body:
    form = _form(type(value))
    kind = mime_type_for(form, declared, stamp, uri)
    if form is Form.FILE:
        descriptor = descriptors.open_file(value, READ_FLAGS)
        if not kind and mime.by_name(os.fspath(value)) == "text/html":
            kind = "text/html"  # HTML whose type is declared is not converted.
        return BodyView(FileBody(descriptor, os.path.basename(value)), mime=kind)
    if form is Form.BYTES:
        is_blob = not (kind and mime.is_textual(kind))
        return MemoryBody(bytes(value), kind, name=uri, is_blob=is_blob)
    if form is Form.DATA:
        return MemoryBody(_json(value, stamp), kind)
    return MemoryBody(_text(value, kind or mime.PLAIN, stamp), kind)


def _form(kind: type) -> Form:
    if issubclass(kind, str):
        return Form.TEXT
    if issubclass(kind, (bytes, bytearray, memoryview)):
        return Form.BYTES
    return Form.FILE if issubclass(kind, os.PathLike) else Form.DATA


def _text(text: str, kind: str, stamp: bool) -> str:
    """Return text with any `generated_at` stamp added, checking that JSON text parses."""
    if mime.is_json(kind):
        try:
            parsed = json.loads(text)
        except ValueError:
            raise TypeMismatch(
                f"it returns a str that is not JSON, but its type is {kind}. "
                "Return the dict or list itself."
            ) from None
        if not stamp:
            return text
        # As text, since parsing it would round its numbers.
        fields = text.lstrip()[1:] if isinstance(parsed, dict) else f' "data": {text}}}'
        return f'{{"generated_at": "{_now()}"{"" if parsed == {} else ","}{fields}'
    return _STAMPS[mime.essence(kind)].format(now=_now(), text=text) if stamp else text


def _json(value: object, stamp: bool) -> str:
    opaque: list[object] = []

    def fallback(one: typing.Any) -> object:
        if hasattr(one, "keys"):  # A database's row.
            return dict(one)
        if str(one) == object.__repr__(one):
            opaque.append(one)
        return str(one)

    plain = pydantic_core.to_jsonable_python(value, inf_nan_mode="null", fallback=fallback)
    if opaque:
        raise TypeMismatch(
            f"it returns an object of the class {type(opaque[0]).__name__}, which is not data. "
            "Return bytes, a str, a dict or a dataclass in its place."
        )
    if stamp:
        plain = {"generated_at": _now(), **(plain if isinstance(plain, dict) else {"data": plain})}
    try:
        # Indented, so that a page ends at a line and a search hit shows one field.
        return pydantic_core.to_json(plain, indent=2, inf_nan_mode="null").decode()
    except pydantic_core.PydanticSerializationError:  # A file name that is not UTF-8.
        return json.dumps(plain, indent=2, ensure_ascii=False, allow_nan=False)


def _now() -> str:
    return humanize.iso_time(int(time.time()))
