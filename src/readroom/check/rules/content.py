"""Rules that check whether a resource's content is usable and matches its declared type."""

import json
import re
from collections.abc import Iterator

from readroom.check import secrets
from readroom.check.prediction import exceeded_limit
from readroom.check.rules.rule import BRIDGE, Group, Hit, Hits, having
from readroom.check.tool_routes import tool_routes
from readroom.check.transcript import Entry, Item, Transcript
from readroom.core import humanize, profiles
from readroom.core.source import MemoryBody
from readroom.formats import mime
from readroom.sources.upstream import repairs

group = Group("Content")

_REPR = re.compile(r"\s*(?:\[?\{'[^'\n]*': |\[\(?'[^'\n]*'[,\])]|\[\(\d+, ')")
# UTF-8 that was read as Windows-1252 or Latin-1: a lead byte, then continuation bytes.
_TRAIL = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_MISREAD = re.compile(f"[ÂÃÐÑ]{_TRAIL}|[â-é]{_TRAIL}{{2}}")
_KANA_LEADS = "縺繧繝"  # What Shift_JIS makes of the first two bytes of a kana in UTF-8.
_ESCAPE = re.compile(r"\\(?:\\|u([0-9a-fA-F]{4}))")
_SNIFFED = {"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}
_SAME_TYPE = {"image/apng": "image/png"}
_LOSING_BLOBS = having("png_resource", "file path", "base64 text", "placeholder", "dropped")
_SCANNED_CHARACTERS = 1_000_000


def _texts(server: Transcript) -> Iterator[tuple[Item, str]]:
    return ((item, item.text) for item in server.items if item.text)


def _blobs(server: Transcript) -> Iterator[tuple[Item, bytes]]:
    return ((item, item.data) for item in server.items if item.data)


def _comparable_reads(server: Transcript) -> Iterator[tuple[Entry, Item]]:
    for read in server.reads:
        is_stable = len(read.items) == 1 and not read.has_changed
        if read.entry and is_stable and not read.items[0].is_altered:
            yield read.entry, read.items[0]


def _json_error(text: str) -> str | None:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        json.loads(text.removeprefix("\ufeff"), parse_constant=refuse, parse_int=len)
    except json.JSONDecodeError as error:
        return f"{error.msg} (line {error.lineno}, column {error.colno})"
    except ValueError as error:
        return str(error)
    except RecursionError:  # Too deeply nested to check.
        pass
    return None


def _is_repr(text: str) -> bool:
    return bool(_REPR.match(text)) and text.rstrip().endswith(("}", "]"))


def _file_in_base64(data: bytes) -> bytes | None:
    return repairs.encoded_file(data.decode()) if data.isascii() else None


@group.rule(
    "error",
    "Content that is labelled as JSON does not parse.",
    "Serialise it with a JSON library, without NaN or comments, or give it another MIME type.",
)
def invalid_json(server: Transcript) -> Hits:
    for item, text in _texts(server):
        if mime.is_json(item.mime) and not _is_repr(text) and (problem := _json_error(text)):
            yield Hit(item.uri, problem)


@group.rule(
    "error",
    "The content is Python's `str()` of a value, which is not JSON. As plain text it is a note.",
    "Use `json.dumps(value)` in place of `str(value)`.",
)
def python_repr(server: Transcript) -> Hits:
    for item, text in _texts(server):
        if _is_repr(text) and mime.is_json(item.mime):
            yield Hit(item.uri, f"it is labelled {item.mime}, and has Python's quotes")
        elif _is_repr(text) and item.mime in ("", mime.PLAIN):
            yield Hit(item.uri, "it has Python's quotes", severity="note")


@group.rule(
    "note",
    "JSON is labelled as plain text, so a client cannot know to parse or highlight it.",
    "Set `mimeType` to `application/json`.",
)
def json_as_plain_text(server: Transcript) -> Hits:
    for item, text in _texts(server):
        is_bracketed = text[:100].lstrip()[:1] in ("{", "[")
        if item.mime == mime.PLAIN and is_bracketed and not _json_error(text):
            yield Hit(item.uri, "it parses as JSON")


@group.rule(
    "warning",
    "JSON spells non-ASCII text as `\\uXXXX` escapes, which a model reads poorly and pays more "
    "tokens for.",
    "Write the characters themselves. In Python, use `json.dumps(value, ensure_ascii=False)`.",
)
def escaped_json(server: Transcript) -> Hits:
    for item, text in _texts(server):
        if "\\u" in text and text[:100].lstrip("\ufeff \t\r\n")[:1] in ("{", "[", '"'):
            escapes = _ESCAPE.findall(text[:_SCANNED_CHARACTERS])
            letters = (chr(int(code, 16)) for code in escapes if code)
            # Libraries escape `<` and invisible characters on purpose.
            count = sum(letter.isalpha() and not letter.isascii() for letter in letters)
            if count and (mime.is_json(item.mime) or not _json_error(text)):
                yield Hit(item.uri, f"escaped letters: {count:,}")


@group.rule(
    "error",
    "A binary file is sent as base64 in `text`, so the model gets the letters, not the file. "
    "Where it is labelled as text, that may be meant, and is a note.",
    "Send it in `blob`.",
)
def base64_in_text(server: Transcript) -> Hits:
    for item, text in _texts(server):
        if data := repairs.encoded_file(text):
            detail = f"it decodes to {mime.signature(data[: mime.HEAD_BYTES])}"
            yield Hit(item.uri, detail, severity="note" if mime.is_textual(item.mime) else None)


@group.rule(
    "error",
    "`blob` is not standard base64, so a strict client rejects it. Line breaks or missing "
    "padding alone are a warning, since most decoders allow them.",
    "Use the standard alphabet with padding, and no line breaks or `data:` prefix.",
)
def invalid_base64(server: Transcript) -> Hits:
    for item in server.items:
        if item.blob and repairs.strict_base64(item.blob) is None:
            if item.data is None:
                yield Hit(item.uri, "it does not decode")
            elif item.blob.startswith("data:"):
                yield Hit(item.uri, "it has a data: prefix")
            elif "-" in item.blob or "_" in item.blob:
                yield Hit(item.uri, "it uses the URL-safe alphabet")
            else:
                yield Hit(item.uri, "it has white space or wrong padding", severity="warning")


@group.rule(
    "error",
    "`blob` was encoded twice, so it decodes to base64 and not to the file.",
    "Hand the SDK the raw bytes: it encodes them itself.",
)
def double_base64(server: Transcript) -> Hits:
    for item, data in _blobs(server):
        if item.mime != mime.BINARY and not mime.is_textual(item.mime) and _file_in_base64(data):
            yield Hit(item.uri, "a second decoding gives the file")


@group.rule(
    "warning",
    "Text is sent in `blob`, which clients drop, save to a file or pass on as base64.",
    f"Send it in `text`, {BRIDGE}.",
)
def text_as_blob(server: Transcript) -> Hits:
    if not tool_routes(server).is_readroom:
        for item, data in _blobs(server):
            is_text = mime.kind_of(MemoryBody(data, None)).is_text
            if is_text and mime.is_textual(item.mime) and not item.text:
                yield Hit(item.uri, f"{humanize.size(len(data))} of text", _LOSING_BLOBS)


@group.rule(
    "error",
    "A content item needs `text` or `blob`. With both, clients differ in which they take, which "
    "is a warning.",
    "Send exactly one of them, as a string.",
)
def text_or_blob(server: Transcript) -> Hits:
    for item in server.items:
        if item.text is None and item.blob is None:
            yield Hit(item.uri, "it has neither")
        elif item.text is not None and item.blob is not None:
            yield Hit(item.uri, "it has both", severity="warning")


@group.rule(
    "warning",
    "Without a MIME type a client cannot tell what a blob is. For text it is a note.",
    "Set `mimeType` on each content item.",
)
def no_mime_type(server: Transcript) -> Hits:
    for item in server.items:
        if not item.mime and (item.text or item.blob):
            yield Hit(item.uri, "the read gives none", severity="note" if item.text else None)


@group.rule(
    "warning",
    "The MIME type contradicts the bytes, so a picture is not shown or is refused by the model.",
    "Set `mimeType` from the content.",
)
def wrong_mime_type(server: Transcript) -> Hits:
    for item, data in _blobs(server):
        found = mime.signature(data[: mime.HEAD_BYTES]) or ""
        found = _SAME_TYPE.get(found, found)
        if found == _SAME_TYPE.get(item.mime, item.mime) or item.mime in ("", mime.BINARY):
            continue
        is_wrong = item.mime in _SNIFFED or (found in _SNIFFED and item.mime.startswith("text/"))
        if is_wrong and not _file_in_base64(data):
            yield Hit(item.uri, f"labelled {item.mime}, but it is {found or 'something else'}")
    for item, text in _texts(server):
        if item.mime in _SNIFFED and not item.is_altered and not repairs.encoded_file(text):
            yield Hit(item.uri, f"labelled {item.mime}, but sent as text")


@group.rule(
    "note",
    "The list and the read give different MIME types.",
    "Give the same type in both.",
)
def mime_type_differs(server: Transcript) -> Hits:
    for entry, item in _comparable_reads(server):
        if entry.mime and item.mime and mime.essence(entry.mime) != item.mime:
            yield Hit(entry.uri, f"listed as {entry.mime}, read as {item.mime}")


@group.rule(
    "warning",
    "The text looks as if it was decoded with the wrong encoding.",
    "Name the encoding when opening the file, instead of relying on the system's.",
)
def mojibake(server: Transcript) -> Hits:
    for item, whole in _texts(server):
        text = whole[:_SCANNED_CHARACTERS]
        if not text.isascii():
            foreign = len(text) - len(text.encode("ascii", "ignore"))
            lost, misread = text.count("\ufffd"), sum(map(len, _MISREAD.findall(text)))
            if lost >= 3 and lost * 4 >= foreign:
                yield Hit(item.uri, f"{lost:,} replacement characters")
            elif misread >= 4 and misread * 2 > foreign:
                yield Hit(item.uri, "UTF-8 was read as a Western encoding")
            elif (kana := sum(map(text.count, _KANA_LEADS))) >= 3 and kana * 8 >= foreign:
                yield Hit(item.uri, "UTF-8 was read as Shift_JIS")


@group.rule(
    "note",
    "The listed `size` is not the content's. Clients use it to judge what fits.",
    "Give the size in bytes before base64, or leave it out.",
)
def wrong_size(server: Transcript) -> Hits:
    for entry, item in _comparable_reads(server):
        data = item.data if item.text is None else item.text.encode("utf-8", "replace")
        if data is not None and entry.size not in (None, len(data)):
            yield Hit(entry.uri, f"listed as {entry.size:,} bytes, read as {len(data):,}")


@group.rule(
    "warning",
    "The text is longer than some clients give a model in one result, so it is cut or set aside.",
    f"Split it, add a tool that reads by `uri` and `cursor`, {BRIDGE}.",
)
def over_limit(server: Transcript) -> Hits:
    routes = tool_routes(server)
    if routes.pages:
        return
    readers = [one for one in profiles.known() if one.fact("result_limit").value]
    readers = [one for one in readers if routes.reads or one.fact("model_reads").value != "none"]
    for item, text in _texts(server):
        affected = frozenset(one.id for one in readers if exceeded_limit(one, text))
        if affected and not item.uri.startswith("ui://"):
            yield Hit(item.uri, f"{len(text):,} characters", affected)
    for entry in server.for_model:
        if entry.is_too_large and entry.mime and mime.is_textual(entry.mime):
            affected = frozenset(one.id for one in readers)
            yield Hit(entry.uri, f"listed as {entry.size:,} bytes", affected)


@group.rule(
    "warning",
    "Some clients give the model a path, a placeholder or base64 in place of a picture resource.",
    f"Return it from a tool as an image block, {BRIDGE}.",
)
def picture_not_shown(server: Transcript) -> Hits:
    routes = tool_routes(server)
    for item, _ in _blobs(server):
        if item.mime.startswith("image/") and not routes.reads:
            yield Hit(item.uri, item.mime, _LOSING_BLOBS)


@group.rule(
    "warning",
    "The content seems to hold a secret, which would go to the model's provider.",
    "Take it out or stop serving this resource, and replace the secret if it is real.",
)
def secret_in_content(server: Transcript) -> Hits:
    for item in server.items:
        text = item.text or (item.data.decode() if item.data and item.data.isascii() else "")
        if found := secrets.kind_in(text):
            yield Hit(item.uri, f"{found[0]} on line {found[1]:,}")
