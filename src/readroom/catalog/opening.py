"""Open a resource in the form that a reader can use: a document or a compressed log as its text."""

import enum

from readroom.core.call import Call
from readroom.core.source import Body, Entry, Source
from readroom.core.uris import View
from readroom.formats import detect


class Convert(enum.Enum):
    ALL = enum.auto()
    FILES = enum.auto()  # Not a blob that a function or a server gave as such.
    NOTHING = enum.auto()


def open_in(
    source: Source, uri: str, view: View, convert: Convert, call: Call, entry: Entry | None = None
) -> Body:
    body = (entry and entry.open_directly(call)) or source.open(uri, call)
    if view.raw or convert is Convert.NOTHING:
        return body
    if view.page is not None:
        from readroom.formats.conversion import convert as texts

        return texts.page_of(body, view.page)
    if body.is_fleeting and convert is Convert.FILES and view == View():
        return body
    if body.parts and any(map(detect.kind_of, body.parts)):
        from readroom.formats import multipart

        return multipart.join([_as_text(part, call) or part for part in body.parts])
    return _as_text(body, call) or (body if body.is_fleeting else source.open(uri, call))


def _as_text(body: Body, call: Call) -> Body | None:
    """None, with the body closed, for compressed data that is not text."""
    try:
        kind = detect.kind_of(body)
    except BaseException:
        body.close()
        raise
    if kind is None:
        return body
    from readroom.formats.conversion import convert as texts

    return texts.text_of(body, kind, call)
