"""Repair malformed replies from an upstream server, only where the intended meaning is clear."""

import base64
import binascii
import re
from collections.abc import Callable

from readroom.core.json import Json, as_object
from readroom.core.source import META_OVERVIEW, Body, MemoryBody
from readroom.formats import mime

type Report = Callable[[str], object]  # Receives a description of each repair.

_FIELD_TYPES = {
    **dict.fromkeys(("name", "title", "description", "mimeType"), str),
    **dict.fromkeys(("annotations", "_meta"), dict),
    "size": int,
    "icons": list,
}
_STANDARD = bytes.maketrans(b"-_", b"+/")


def row(sent: Json, key: str, report: Report) -> Json | None:
    """Return a listed resource or template without invalid fields, or None if it has no `key`."""
    if not isinstance(sent.get(key), str) or not sent[key]:
        report(f"an entry with no {key} is left out")
        return None
    repaired = {k: v for k, v in sent.items() if isinstance(v, _FIELD_TYPES.get(k, object))}
    if len(repaired) < len(sent):
        report("fields that are null or of the wrong type are left out")
    if not repaired.get("name"):
        report("an entry with no name gets its URI as one")
        repaired["name"] = sent[key]
    return repaired


def tool(sent: Json, report: Report) -> Json:
    schema = sent.get("inputSchema")
    if isinstance(schema, dict) and "type" in schema:
        return sent
    report('a tool schema gets its missing "type": "object"')
    return {**sent, "inputSchema": {**as_object(schema), "type": "object"}}


def item(sent: Json, uri: str, report: Report) -> Json:
    """Return an item of a read's `contents`, with a URI and with standard base64."""
    if not isinstance(sent.get("uri"), str):
        report("content with no URI gets the one that was asked for")
        sent = {**sent, "uri": uri}
    blob = sent.get("blob")
    if isinstance(blob, str) and strict_base64(blob) is None and (data := any_base64(blob)):
        report("base64 with the wrong alphabet, padding, line breaks or prefix is rewritten")
        sent = {**sent, "blob": base64.b64encode(data).decode()}
    return sent


def body(sent: Json) -> Body | None:
    """Return a content item as a `Body`, decoding any base64 file, or None if it has no data."""
    declared = sent["mimeType"] if isinstance(sent.get("mimeType"), str) else None
    text, blob = sent.get("text"), sent.get("blob")
    if isinstance(text, str) and (text or not blob):
        is_binary = declared is not None and not mime.is_textual(declared)
        embedded = encoded_file(text) if is_binary or text.startswith("data:") else None
        meta = {META_OVERVIEW: True} if META_OVERVIEW in as_object(sent.get("_meta")) else None
        declared = None if is_binary and not embedded else declared
        return MemoryBody(embedded or text, declared, meta=meta)
    data = any_base64(blob) if isinstance(blob, str) else None
    if data is None:
        return None
    embedded = encoded_file(data.decode()) if data.isascii() else None
    return MemoryBody(embedded or data, declared, name=str(sent.get("uri")))


def strict_base64(text: str) -> bytes | None:
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return None


def any_base64(text: str) -> bytes | None:
    """Decode base64 with any alphabet, padding, line breaks or `data:` prefix, or return None."""
    if (data := strict_base64(text)) is not None:
        return data
    plain = re.sub(r"^data:[^,]*;base64,|\s+", "", text).rstrip("=")
    standard = plain.encode("ascii", "replace").translate(_STANDARD).decode()
    return strict_base64(standard + "=" * (-len(standard) % 4))


def encoded_file(text: str) -> bytes | None:
    """Return the bytes if the text is base64 of a file in a known binary format, or else None."""
    data = any_base64(text) if len(text) >= 24 else None
    return data if data and mime.signature(data[: mime.HEAD_BYTES]) else None
