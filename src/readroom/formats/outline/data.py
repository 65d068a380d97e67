"""Outlines and sections of JSON and YAML: keys and sizes, and the value at a JSON pointer."""

from collections.abc import Callable

from readroom.core import humanize
from readroom.core.source import Body
from readroom.formats.outline import openapi, parts
from readroom.formats.outline.nodes import Node, parse_json
from readroom.formats.outline.parts import Document, View
from readroom.formats.outline.pointers import Value


def view(
    parse: Callable[[Document], Node],
    document: Document,
    body: Body,
    section: str | None,
    is_outline: bool,
) -> View:
    """Return a JSON or YAML outline, or the value or OpenAPI operation that `section` names."""
    root = Value("", parse(document))
    value, missing = root.follow(section or "")
    is_pointer = section and (missing is None or value.pointer)
    if not is_pointer and (api := openapi.Api.of(document, root, parse is parse_json)):
        return api.view(section, is_outline)
    if missing is not None:
        members = value.members() or [value]
        choices = ((parts.key(one.pointer.rpartition("/")[2]), one.pointer) for one in members)
        raise parts.unknown(section or "", parts.nearest(missing, choices))
    label = f'section "{humanize.one_line(value.pointer or "/")}"'
    if is_outline:
        return View(value.outline(document), f"outline of {label}" if section else "outline")
    node, text = value.node, document.text
    written = node.indent(text) + text[node.start : node.end].removesuffix("\n")
    return View(written + "\n", label, document.line(node.start))
