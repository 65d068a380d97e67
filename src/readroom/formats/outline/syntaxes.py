"""Choose the function that builds the outline and sections for each text format.

To add a kind, add an `Outliner` to `_BY_TYPE`, or a test of its content to `outliner_of`.
"""

import re
from collections.abc import Callable
from functools import partial

from readroom.core import humanize, limits
from readroom.core.errors import Unreadable
from readroom.core.selectors import Selector
from readroom.core.source import Body
from readroom.formats import detect, mime
from readroom.formats.outline import data, markup, nodes, prose, tables
from readroom.formats.outline.parts import Document, View
from readroom.formats.tables import reading
from readroom.formats.text import Text

type Outliner = Callable[[Text, Selector], View]
type Viewer = Callable[[Document, Body, str | None, bool], View]

_JSON, _YAML = "application/json", "application/yaml"
_LIKE_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_NOTES = re.compile(r"\.txt$|readme$", re.IGNORECASE)


def _in_memory(viewer: Viewer, most_bytes: int, text: Text, selector: Selector) -> View:
    """Read a whole text into memory, and return the outline or section that `viewer` builds."""
    body = text.body
    if body.size > most_bytes:
        raise Unreadable(
            f"it is {humanize.size(body.size)}, and outlines and sections of its kind stop at "
            f"{humanize.size(most_bytes)}. Search it, or read it by lines."
        )
    content = text.decode(body.read(text.start.offset, body.size), text.start)[0]
    document = Document(content.replace(text.line_end, "\n"), text.call)
    return viewer(document, body, selector.section, selector.outline)


_BY_TYPE: dict[str, Outliner] = {
    **{
        kind: partial(_in_memory, partial(prose.view, scan), limits.OUTLINE_BYTES)
        for kind, scan in markup.SCANNERS.items()
    },
    _JSON: partial(_in_memory, partial(data.view, nodes.parse_json), limits.OUTLINE_BYTES),
    _YAML: partial(_in_memory, partial(data.view, nodes.parse_yaml), limits.OUTLINE_YAML_BYTES),
    **dict.fromkeys(reading.DELIMITED, tables.view),
}


def outliner_of(body: Body) -> Outliner | None:
    """Return the outline function for this body's format, or None. Reads only the body's start."""
    outliner = _BY_TYPE.get(_type_of(body))
    return (
        partial(tables.with_sheet, outliner) if outliner and reading.is_workbook(body) else outliner
    )


def is_log(text: Text) -> bool:
    """Return whether a text is a log of timestamped lines, and so should be outlined as a log."""
    from readroom.formats.logs import detection

    kind = mime.essence(mime.kind_of(text.body).mime)
    if kind not in (mime.PLAIN, _JSON, "application/jsonl"):
        return False
    lines = detection.sample(text)
    if not (log := detection.detect(lines, text.body.info.modified)):
        return False
    # Notes and JSON documents may have a few dated lines too.
    is_mostly_dated = sum(bool(log.match(line)) for line in lines) > max(1, len(lines) // 10)
    return is_mostly_dated or _type_of(text.body) == mime.PLAIN


def is_worth_offering(body: Body, first_page: str) -> bool:
    """Return whether the first page of a long text should suggest requesting its outline."""
    kind = _type_of(body)
    if body.size > (limits.OUTLINE_YAML_BYTES if kind == _YAML else limits.OUTLINE_BYTES):
        return False
    if kind == detect.MARKDOWN and not body.info.sections:
        return bool(markup.headings(first_page, "", kind))
    return kind in _BY_TYPE


def _type_of(body: Body) -> str:
    kind, info = mime.essence(mime.kind_of(body).mime), body.info
    if reading.is_delimited(body):  # Windows calls a CSV file application/vnd.ms-excel.
        return reading.DELIMITED[0]
    if mime.is_json(kind) or info.name.lower().endswith(".jsonc"):
        return _JSON
    if kind.endswith("yaml"):
        return _YAML
    if kind != mime.PLAIN:
        return kind
    if (named := markup.type_by_name(info.name)) in _BY_TYPE:
        return named
    # Functions and servers often call anything plain text.
    if info.is_generated and _LIKE_JSON.match(body.unmasked.read(0, 100)):
        return _JSON
    return detect.MARKDOWN if info.is_generated or _NOTES.search(info.name) else kind
