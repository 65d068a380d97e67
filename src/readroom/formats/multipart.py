"""Join a resource's content items into one body that can be paged and searched."""

from collections.abc import Sequence

from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.source import Body, MemoryBody
from readroom.formats import mime
from readroom.formats.text import Text


def join(parts: Sequence[Body]) -> Body:
    if len(parts) == 1:
        return parts[0]
    pieces = []
    for number, part in enumerate(parts, 1):
        kind = mime.kind_of(part)
        facts = f"{humanize.one_line(kind.mime, 80)}, {humanize.size(part.size)}"
        pieces.append(f"--- part {number} of {len(parts)} ({facts}) ---\n")
        if kind.is_text:
            text = Text(part, Call())
            content, _ = text.decode(part.read(text.start.offset, part.size), text.start)
            pieces.append(content.removesuffix("\n") + "\n")
    joined = MemoryBody("".join(pieces), mime.PLAIN)
    joined.parts = parts
    return joined
