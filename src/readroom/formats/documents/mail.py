"""Convert an eml or msg file to its headers, a list of its attachments, and its body."""

import email
import mimetypes
import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32

from readroom.core import uris
from readroom.formats import encodings
from readroom.formats.documents import markdown

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Message-ID", "In-Reply-To")
_BODIES = ("text/plain", "text/html")
_UNSAFE = re.compile(r"[\x00-\x1f\x7f]|^\.+$")


class _Unparsed(Compat32):
    """An email policy that returns raw headers, as other policies corrupt unlabelled 8-bit text."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


def write(data: bytes, out: markdown.Writer) -> None:
    from readroom.formats.documents import html

    message = parse(data)
    out.add(markdown.heading(1, _header(message.get("Subject", ""))))
    for name in _HEADERS:
        out.extend(f"- {name}: {_header(one)}" for one in message.get_all(name, ()) if one)
    if files := _attachments(message):
        out.add("Attachments, each at this mail's URI followed by /NAME:")
        out.extend(f"- {name} ({len(content):,} bytes)" for name, content in files)
    for part in filter(_is_body, leaves(message)):
        if part.get_content_type() == "text/html":
            out.add(html.to_markdown(html.decode(content(part), part.get_content_charset()), out))
        else:
            out.add(encodings.decode_labelled(content(part), part.get_content_charset()))


def attachments(data: bytes) -> list[tuple[str, bytes]]:
    """Return each attachment's bytes, under a unique name that is valid as a path segment."""
    return _attachments(parse(data))


def parse(data: bytes) -> Message:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        from readroom.formats.documents import outlook

        return outlook.to_mime(data)
    return email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_Unparsed())


def leaves(part: Message) -> Iterator[Message]:
    """Yield a mail's leaf MIME parts, skipping a plain-text alternative to an HTML body."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    found = [leaf for one in _children(part) for leaf in leaves(one)]
    has_html = part.get_content_subtype() == "alternative" and any(
        one.get_content_subtype() == "html" and content(one).strip() for one in found
    )
    for one in found:
        if not (has_html and _is_body(one) and one.get_content_subtype() == "plain"):
            yield one


def content(part: Message) -> bytes:
    """Return a MIME part's bytes, with the transfer encoding (such as base64) decoded."""
    if part.is_multipart():  # An attached mail, or a delivery report.
        return b"".join(one.as_bytes() for one in _children(part))
    return found if isinstance(found := part.get_payload(decode=True), bytes) else b""


def _children(part: Message) -> list[Message]:
    return [one for one in part.get_payload() if isinstance(one, Message)]


def _is_body(part: Message) -> bool:
    is_file = part.get_filename() or part.get_content_disposition() == "attachment"
    kind = part.get_content_type()  # One that claims parts and has none is text.
    return not is_file and (kind in _BODIES or kind.startswith("multipart/"))


def _attachments(message: Message) -> list[tuple[str, bytes]]:
    found: dict[str, bytes] = {}
    for part in (one for one in leaves(message) if not _is_body(one)):
        ending = mimetypes.guess_extension(part.get_content_type()) or ""
        name = re.split(r"[/\\]", uris.nfc(_header(part.get_filename() or "")))[-1]
        name = _UNSAFE.sub("_", name) or f"part{ending}"
        while name in found:
            stem, dot, rest = name.partition(".")
            name = f"{stem} ({len(found) + 1}){dot}{rest}"
        found[name] = content(part)
    return list(found.items())


def _header(value: str) -> str:
    stored = re.sub(r"\r?\n", "", value).encode("utf-8", "surrogateescape")
    try:
        words = decode_header(stored.decode("latin-1"))
    except HeaderParseError:
        words = [(stored, None)]
    parts = ((w.encode("latin-1") if isinstance(w, str) else w, label) for w, label in words)
    return markdown.one_line("".join(encodings.decode_labelled(*one) for one in parts))
