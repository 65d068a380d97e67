"""Answer `resources/read` with the exact content, or with a labelled overview if it is huge."""

from readroom.catalog import paging, ranges
from readroom.catalog.catalog import Catalog, Convert
from readroom.core import humanize, limits, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.json import Json, to_base64
from readroom.core.selectors import WHOLE, Selector
from readroom.core.source import META_OVERVIEW, Body, IsFolder
from readroom.formats import masking, mime
from readroom.formats.text import Position, Text
from readroom.tools.large_reads import LargeReadLimiter
from readroom.tools.list import list_folder

META_ENCODING = "readroom/encoding"
META_NOTE = "readroom/note"

_LIMIT = humanize.size(limits.WHOLE_READ_BYTES)
_TOO_MANY = f"This is a summary: one read holds {_LIMIT}. For the entries, give a shorter range."
_OVERVIEW_PART = Budget(2500, 7000, 40)
_FOLDER = Budget(1_000_000, 1_000_000, 5000)


def read(catalog: Catalog, uri: str, call: Call) -> Json:
    try:
        body, (_, base, selector) = catalog.open(uri, call, Convert.FILES)
        with body:
            parts = [body] if selector.needs_outline else body.parts or [body]
            items = [
                _with_meta(uri, part, _content_item(part, base, selector, call)) for part in parts
            ]
        ttl = {} if body.info.ttl_ms is None else {"ttlMs": body.info.ttl_ms}
        return {"contents": items, **ttl}
    except IsFolder as folder:
        text = list_folder(catalog, folder.prefix, _FOLDER, call).text
        return {"contents": [{"uri": uri, "mimeType": mime.PLAIN, "text": text}]}
    except Unreadable as error:
        raise about(uri, error) from None


def about(uri: str, error: Unreadable) -> Unreadable:
    """Return the error with "Cannot read URI: " before its message."""
    return error.prefixed(f"Cannot read {humanize.one_line(uris.readable(uri), 300)}: ")


def _with_meta(uri: str, body: Body, item: Json) -> Json:
    meta = {"_meta": {**body.info.meta, **item.get("_meta", {})}} if body.info.meta else {}
    return {"uri": uri, **item, **meta}


def _content_item(body: Body, base: str, selector: Selector, call: Call) -> Json:
    kind = mime.kind_of(body)
    if selector.raw or not kind.is_text or (body.info.is_blob and selector == WHOLE):
        if body.size > limits.WHOLE_READ_BYTES:
            raise Unreadable(
                f"it is {humanize.size(body.size)} of binary data, and one read holds {_LIMIT}. "
                "The read tool can show a picture; open anything else where it is stored."
            )
        _wait_if_large(body.size, call)
        label = mime.BINARY if kind.is_text and not selector.raw else kind.mime
        blob = {"mimeType": label, "blob": to_base64(body.read(0, body.size))}
        return {**blob, "_meta": {META_NOTE: masking.NOTE}} if body.has_masked else blob
    text = Text(body, call)
    part = ranges.resolve(text, selector)
    content = _read_text(part.text, part.start, part.lines, call)
    if content is None:
        overview = part.summarise and f"{_TOO_MANY}\n\n{part.summarise()}"
        overview = overview or _overview(part.text, part.start, base)
        item: Json = {"mimeType": mime.PLAIN, "text": overview, "_meta": {META_OVERVIEW: True}}
    else:
        item = {"mimeType": mime.PLAIN if selector.selects_lines else kind.mime, "text": content}
        if text.foreign_encoding or text.start.offset:
            item["_meta"] = {META_ENCODING: text.foreign_encoding or "utf-8 with a byte-order mark"}
    if notes := [*text.notes, *part.notes, *masking.notes(body, item["text"])]:
        item.setdefault("_meta", {})[META_NOTE] = "; ".join(notes)
    return item


def _wait_if_large(length: int, call: Call) -> None:
    if length > limits.LARGE_READ_BYTES and (limiter := call.attached(LargeReadLimiter)):
        limiter.acquire(call)


def _read_text(text: Text, start: Position, lines: int | None, call: Call) -> str | None:
    """Return `lines` lines from `start`, or all the rest. Returns None if that is too large."""
    left = text.body.size - start.offset
    for length in (64 * limits.KIB, limits.WHOLE_READ_BYTES) if lines else ():
        _wait_if_large(min(length, left), call)
        data = text.body.read(start.offset, length)
        if (end := text.after_lines(data, lines or 0)) is not None:
            return text.decode(data[:end], start)[0]
    if left > limits.WHOLE_READ_BYTES:
        return None
    _wait_if_large(left, call)
    return text.decode(text.body.read(start.offset, left), start)[0]


def _overview(text: Text, start: Position, base: str) -> str:
    from readroom.formats.outline import syntaxes

    uri = uris.readable(base)
    head = paging.cut(text, start, _OVERVIEW_PART)
    has_outline = syntaxes.is_worth_offering(text.body, head.content) or syntaxes.is_log(text)
    lines = [
        f"This is an overview, not the content: {uri} is {humanize.size(text.body.size)}, "
        f"and one read holds {_LIMIT}.",
        "Read a part by one of these URIs, or use the read and search tools:",
        f"  head:   {uri}?line=1&lines=200",
        f"  tail:   {uri}?line=-200",
        f"  window: {uri}?line=1000&lines=200",
        *([f"  outline: {uri}?outline=1"] if has_outline else []),
        "",
        "--- how it starts ---" if start == text.start else "--- how the asked part starts ---",
        head.content.removesuffix("\n"),
    ]
    for count in (20, 5, 1):
        tail = paging.cut(text, text.find_tail(count)[0], _OVERVIEW_PART)
        if tail.at_end:
            lines += [f"--- last {humanize.counted(tail.lines, 'line')} ---", tail.content]
            break
    return "\n".join(lines)
