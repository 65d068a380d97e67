"""Preview a resource: its metadata, its text or pictures, and any range of its lines."""

import itertools
from collections.abc import Iterator

from readroom.catalog import streaming
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Unreadable
from readroom.core.json import Json, to_base64
from readroom.core.source import Body
from readroom.formats import mime, pictures
from readroom.formats.tables import headers, records
from readroom.formats.tables.reading import DELIMITED
from readroom.formats.text import Text
from readroom.tools import resource_read
from readroom.ui import markdown
from readroom.ui.targets import BrowseTarget

_WHOLE_BYTES = limits.MIB  # A longer text is shown only as windows of lines.
_TABLE_ROWS, _TABLE_COLUMNS = 1000, 100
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


def _masked(body: Body) -> Json:
    return {"masked": True} if body.has_masked else {}


def _text(target: BrowseTarget, uri: str, text: Text, declared: str, call: Call) -> Json:
    kind, is_whole = mime.essence(declared), text.body.size <= _WHOLE_BYTES
    found: Json = {"total": target.lines.total(uri, text, call)}
    if is_whole or kind in DELIMITED:
        pieces = streaming.text_pieces(text, text.start, min(text.body.size, _WHOLE_BYTES))
        content = "".join(pieces).replace("\r\n", "\n").replace(text.line_end, "\n")
        if kind in DELIMITED:
            found |= _table(content, is_whole)
        elif kind == "text/markdown":
            found["markdown"] = markdown.elements(content)
        if is_whole:
            found |= {"text": content, "isJson": mime.is_json(kind)}
    return {**found, "encoding": text.foreign_encoding}


def _table(content: str, is_whole: bool) -> Json:
    """Parse the start of a CSV or TSV text into a row of names and the rows under it."""
    *whole_lines, last = content.split("\n")
    source = [*(line + "\n" for line in whole_lines), last if is_whole else ""]
    delimiter, header = headers.of_csv(source)
    below = (row for line, row in records.of_csv(source, delimiter) if row and line >= header.start)
    rows = [header.names, *itertools.islice(below, _TABLE_ROWS + 1)] if header.names else []
    is_cut = not is_whole or len(rows) > _TABLE_ROWS + 1
    is_cut |= any(len(row) > _TABLE_COLUMNS for row in rows)
    cells = [row[:_TABLE_COLUMNS] for row in rows[: _TABLE_ROWS + 1]]
    return {"table": cells, "isCut": is_cut} if rows else {}


def _picture(body: Body) -> Json | None:
    kind = mime.kind_of(body)
    label = mime.essence(kind.mime)
    if label in _BROWSER_PICTURES and body.size <= limits.WHOLE_READ_BYTES:
        return {"mimeType": label, "data": to_base64(body.read(0, body.size))}
    if not kind.is_picture:
        return None
    fitted = pictures.fit(body)
    return {"mimeType": fitted.mime, "data": to_base64(fitted.data)}
