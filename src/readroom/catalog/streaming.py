"""Stream a whole resource, or a range of it, in chunks and in constant memory."""

from collections.abc import Iterator

from readroom.catalog.catalog import Catalog, Convert, ListPosition
from readroom.core import uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Body, IsFolder, MemoryBody
from readroom.formats import mime
from readroom.formats.text import CHUNK, Position, Text


def open_or_list(catalog: Catalog, uri: str, call: Call, convert: Convert = Convert.ALL) -> Body:
    """Open a resource. For a folder, return a text of its children's URIs, one on each line."""
    try:
        return catalog.open(uri, call, convert)[0]
    except IsFolder as folder:
        found = catalog.entries(Filter(folder.prefix, shallow=True), ListPosition(), call)
        return MemoryBody("".join(f"{uris.readable(one.uri)}\n" for _, one in found), mime.PLAIN)


def byte_pieces(body: Body, length: int = CHUNK) -> Iterator[bytes]:
    return (body.read(offset, length) for offset in range(0, body.size, length))


def text_pieces(text: Text, at: Position, end: int, lines: int | None = None) -> Iterator[str]:
    """Yield the text from `at` to the offset `end`, cut at line breaks where possible."""
    while at.offset < end and lines != 0:
        data = text.body.read(at.offset, min(CHUNK, end - at.offset))
        if lines and (enough := text.after_lines(data, lines)):
            data = data[:enough]
        elif at.offset + len(data) < end:
            data = data[: text.whole_lines(data) or None]
        content, after = text.decode(data, at)
        if after.offset == at.offset:  # All that is left is half a character.
            yield "\ufffd"
            return
        yield content
        at, lines = after, lines and lines - content.count(text.line_end)
