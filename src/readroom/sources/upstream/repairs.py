"""Mend what a server sent, where it can have only one meaning. All else stays as it was."""

import base64
import binascii
import re
from collections.abc import Callable

from readroom.core.json import Json, as_object
from readroom.core.source import Body, MemoryBody
from readroom.formats import mime

type Say = Callable[[str], object]

_FIELD_TYPES = {
    **dict.fromkeys(("name", "title", "description", "mimeType"), str),
    **dict.fromkeys(("annotations", "_meta"), dict),
    "size": int,
    "icons": list,
}
_STANDARD = bytes.maketrans(b"-_", b"+/")


def row(sent: Json, key: str, say: Say) -> Json | None:
    """A listed resource or template. One bad field makes strict clients drop the whole page."""
    if not isinstance(sent.get(key), str) or not sent[key]:
        say(f"an entry with no {key} is left out")
        return None
    mended = {k: v for k, v in sent.items() if isinstance(v, _FIELD_TYPES.get(k, object))}
    if len(mended) < len(sent):
        say("fields that are null or of the wrong type are left out")
    if not mended.get("name"):
        say("an entry with no name gets its URI as one")
        mended["name"] = sent[key]
    return mended


def tool(sent: Json, say: Say) -> Json:
    schema = sent.get("inputSchema")
    if isinstance(schema, dict) and "type" in schema:
        return sent
    say('a tool schema gets its missing "type": "object"')
    return {
        **sent,
        "inputSchema": {**as_object(schema), "type": "object"},
    }


def item(sent: Json, uri: str, say: Say) -> Json:
    """One of a read's `contents`."""
    if not isinstance(sent.get("uri"), str):
        say("content with no URI gets the one that was asked for")
        sent = {**sent, "uri": uri}
    blob = sent.get("blob")
    if isinstance(blob, str) and strict_base64(blob) is None and (data := any_base64(blob)):
        say("base64 with the wrong alphabet, padding, line breaks or prefix is rewritten")
        sent = {**sent, "blob": base64.b64encode(data).decode()}
    return sent


def body(sent: Json) -> Body | None:
    """A content item as the tools use it, with a picture that hides in base64 brought out."""
    declared = sent["mimeType"] if isinstance(sent.get("mimeType"), str) else None
    text, blob = sent.get("text"), sent.get("blob")
    if isinstance(text, str) and (text or not blob):
        is_binary = declared is not None and not mime.is_textual(declared)
        hidden = encoded_file(text) if is_binary or text.startswith("data:") else None
        return MemoryBody(hidden or text, None if is_binary and not hidden else declared)
    data = any_base64(blob) if isinstance(blob, str) else None
    if data is None:
        return None
    hidden = encoded_file(data.decode()) if data.isascii() else None
    return MemoryBody(hidden or data, declared, name=str(sent.get("uri")))


def strict_base64(text: str) -> bytes | None:
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return None


def any_base64(text: str) -> bytes | None:
    if (data := strict_base64(text)) is not None:
        return data
    plain = re.sub(r"^data:[^,]*;base64,|\s+", "", text).rstrip("=")
    standard = plain.encode("ascii", "replace").translate(_STANDARD).decode()
    return strict_base64(standard + "=" * (-len(standard) % 4))


def encoded_file(text: str) -> bytes | None:
    """The bytes, if the text is base64 of a file in a known binary format."""
    data = any_base64(text) if len(text) >= 24 else None
    return data if data and mime.signature(data[: mime.HEAD_BYTES]) else None
