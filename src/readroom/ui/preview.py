"""Preview a resource: its metadata, its text or pictures, and any range of its lines."""

import re
from collections.abc import Iterator

from readroom.catalog import streaming
from readroom.catalog.catalog import Convert
from readroom.check.transcript import items_of
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Unreadable
from readroom.core.json import Json, as_object, to_base64
from readroom.core.source import META_CONVERTED, Body
from readroom.formats import detect, mime, pictures
from readroom.formats.conversion.convert import page_of
from readroom.formats.outline import markup
from readroom.formats.tables import reading
from readroom.formats.text import Text
from readroom.tools import resource_read
from readroom.ui import markdown, sql, tables
from readroom.ui.targets import BrowseTarget

_WHOLE_BYTES = limits.MIB  # A longer text is shown only as windows of lines.
_OUTLINE_ENTRIES = 5000
_SECTION = re.compile(r"<!-- (sheet .*|(?:page|slide|cell) \d+.*) -->")
_MOST_LINES = 1000
_BROWSER_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")


def preview(target: BrowseTarget, call: Call, uri: str) -> Iterator[Json]:
    try:
        with streaming.open_or_list(target.catalog, uri, call) as body:
            if body.info.is_generated:
                target.cached_bodies.put(uri, body, body.size + limits.KIB)
            else:
                target.cached_bodies.drop(uri)
            kind = mime.kind_of(body)
            yield {
                "readable": uris.readable(uri),
                "mime": kind.mime,
                "size": humanize.size(body.size),
                "modified": body.info.modified,
                "next": body.info.next_uri,
                "pictures": list(filter(None, map(_picture, body.parts or [body]))),
                **(_text(target, uri, Text(body, call), kind.mime, call) if kind.is_text else {}),
                **_masked(body),
            }
    except Unreadable as error:
        raise resource_read.about(uri, error) from None


def lines(target: BrowseTarget, call: Call, uri: str, line: int, count: int) -> Iterator[Json]:
    if line < 1 or not 0 < count <= _MOST_LINES:
        raise BadRequest(f"`line` starts at 1, and `count` is from 1 to {_MOST_LINES:,}.")
    with target.cached_bodies.get(uri) or streaming.open_or_list(target.catalog, uri, call) as body:
        window = target.lines.window(uri, Text(body, call), line, count, call)
        yield {"lines": window, **_masked(body)}


def pdf_page(target: BrowseTarget, call: Call, uri: str, number: int) -> Iterator[Json]:
    try:
        # A server's URIs take no selectors, so a PDF that it sends as a blob is rendered here.
        stored = target.server and target.catalog.open(uri, call, Convert.NOTHING)[0]
        if stored and detect.kind_of(stored):
            page = page_of(stored, number)
        else:
            page = target.catalog.open(f"{uri}?page={number}", call)[0]
    except Unreadable as error:
        raise resource_read.about(uri, error) from None
    with page:
        yield {"picture": _picture(page)}


def _masked(body: Body) -> Json:
    return {"masked": True} if body.has_masked else {}


def _text(target: BrowseTarget, uri: str, text: Text, declared: str, call: Call) -> Json:
    body, kind = text.body, mime.essence(declared)
    found: Json = {"total": target.lines.total(uri, text, call), "encoding": text.foreign_encoding}
    found |= sql.offers(target, uri, text)
    if reading.is_delimited(body):
        found |= tables.of_csv(text)
    if body.size > (limits.OUTLINE_BYTES if kind in markup.SCANNERS else _WHOLE_BYTES):
        return found
    pieces = streaming.text_pieces(text, text.start, body.size)
    content = "".join(pieces).replace("\r\n", "\n").replace(text.line_end, "\n")
    if kind == detect.MARKDOWN and (origin := _origin(target, uri, body, call)):
        found["converted"] = {"from": origin, "isDocument": origin in detect.CONVERTERS}
        found |= _structure(content, body)
    else:
        found["outline"] = markup.headings(content, body.info.name, kind)[:_OUTLINE_ENTRIES]
        if kind == detect.MARKDOWN and body.size <= _WHOLE_BYTES:
            found["markdown"] = markdown.elements(content)
    if body.size <= _WHOLE_BYTES:
        found |= {"text": content, "isJson": mime.is_json(kind)}
    return found


def _origin(target: BrowseTarget, uri: str, body: Body, call: Call) -> str:
    """Return the kind of thing that readroom made this Markdown from, or "" if someone wrote it."""
    meta = body.info.meta
    if not meta and (server := target.server) and server.upstream.is_readroom(call):
        # A server's body does not keep the `_meta` that it came with.
        items = items_of(uri, target.read_natively(uri, call))
        meta = as_object(items[0].raw.get("_meta")) if items else None
    return "index" if uri == uris.INDEX else str((meta or {}).get(META_CONVERTED, ""))


def _structure(content: str, body: Body) -> Json:
    """Return the outline of a converted text, and the line and label of each page or sheet."""
    # Titles are taken from the text, where they are masked and keep every character.
    lines, known = content.split("\n"), dict(body.info.sections)
    # Another readroom server sends only the text, so there any marker counts.
    numbers = known or range(1, len(lines) + 1)
    sections = [(at, found[1]) for at in numbers if (found := _SECTION.fullmatch(lines[at - 1]))]
    outline = [
        (at, level, lines[at - 1][level + 1 :])
        for at, level, _ in markup.headings(content, "", detect.MARKDOWN)
        if lines[at - 1].startswith("#")
    ] or [(at, 1, label) for at, label in sections]
    return {"sections": sections, "outline": outline[:_OUTLINE_ENTRIES]}


def _picture(body: Body) -> Json | None:
    kind = mime.kind_of(body)
    label = mime.essence(kind.mime)
    if label in _BROWSER_PICTURES and body.size <= limits.WHOLE_READ_BYTES:
        return {"mimeType": label, "data": to_base64(body.read(0, body.size))}
    if not kind.is_picture:
        return None
    fitted = pictures.fit(body)
    return {"mimeType": fitted.mime, "data": to_base64(fitted.data)}
