"""Turn an Outlook .msg file into a MIME message. The numbers are property tags of MS-OXPROPS."""

import re
from email.message import Message
from email.mime.application import MIMEApplication
from email.mime.message import MIMEMessage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.utils import format_datetime

import oxmsg
from oxmsg.properties import Properties
from oxmsg.storage import Storage

from readroom.formats import encodings
from readroom.formats.documents import html

_HEADER_BYTES, _EMBEDDED_HEADER_BYTES = 32, 24
_RECIPIENT_HEADERS = {2: "Cc", 3: "Bcc"}


def to_mime(data: bytes) -> Message:
    return _message(oxmsg.Message.load(data)._storage, _HEADER_BYTES)  # type: ignore[arg-type]


def _message(storage: Storage, header_bytes: int) -> Message:
    message = MIMEMultipart()
    own = Properties(storage, header_bytes)
    of_page = f"cp{own.int_prop_value(0x3FDE)}"
    of_strings = f"cp{number}" if (number := own.int_prop_value(0x3FFD)) else of_page
    narrow = (s.bytes_ for s in storage.streams if re.search("(?<!1013)001E$", s.name))
    codec = encodings.of_labelled(b"\n".join(narrow).replace(b"\0", b""), of_strings).codec

    def text(owner: Storage, *tags: int) -> str:
        forms = ((0x1F, "utf-16-le"), (0x1E, codec))
        found = (_stream(owner, t, kind).decode(c, "replace") for t in tags for kind, c in forms)
        return next(filter(None, found), "").rstrip("\0")

    def address(name: str, mailbox: str) -> str:
        return f"{name} <{mailbox}>" if "@" in mailbox and mailbox not in name else name or mailbox

    message["Subject"] = text(storage, 0x0037)
    message["From"] = address(text(storage, 0x0C1A, 0x0042), text(storage, 0x5D01, 0x0C1F))
    recipients: dict[str, list[str]] = {}
    for one in storage.iter_recipient_storages():
        header = _RECIPIENT_HEADERS.get(Properties(one, 8).int_prop_value(0x0C15) or 0, "To")
        recipients.setdefault(header, []).append(
            address(text(one, 0x3001), text(one, 0x39FE, 0x3003))
        )
    for header, names in recipients.items():
        message[header] = ", ".join(names)
    if sent := own.date_prop_value(0x0039):
        message["Date"] = format_datetime(sent)
    stored = _stream(storage, 0x1013, 0x102) or _stream(storage, 0x1013, 0x1E)
    page = html.decode(stored.rstrip(b"\0"), of_page) or text(storage, 0x1013)
    is_rtf = _stream(storage, 0x1009, 0x102)
    plain = text(storage, 0x1000) or ("[A body in RTF only, which is not read]" if is_rtf else "")
    message.attach(MIMEText(page or plain, "html" if page else "plain", "utf-8"))
    for one in storage.iter_attachment_storages():
        name = text(one, 0x3707, 0x3704, 0x3001)
        inner = next(
            (s for s in one.storages if _stream(s, 0x1A, 0x1F) + _stream(s, 0x1A, 0x1E)), None
        )
        part: Message = MIMEApplication(_stream(one, 0x3701, 0x102))
        if inner:
            part = MIMEMessage(_message(inner, _EMBEDDED_HEADER_BYTES))
            name = f"{name.removesuffix('.msg') or 'part'}.eml"
        part.add_header("Content-Disposition", "attachment", filename=name)
        message.attach(part)
    return message


def _stream(storage: Storage, tag: int, kind: int) -> bytes:
    try:
        return storage.property_stream_bytes(tag, kind)
    except KeyError:
        return b""
