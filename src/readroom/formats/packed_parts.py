"""Extract a document's metadata, links and attachments, so that they can be checked for secrets."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from readroom.core.limits import ARCHIVE_BYTES
from readroom.formats import detect

_PDF_STREAM = re.compile(rb"(?s)/Type\s*/(?:ObjStm|EmbeddedFile|Metadata)\b.{0,999}?stream\r?\n")
# Names in markup, such as `fontKey`, would make secrets of harmless values.
_MARKUP = re.compile(rb'<[^\s>]*|\s[\w:]+="|"(?=[\s/>])|>')
_RTF_ESCAPE = re.compile(rb"\\'([\da-fA-F]{2})|(?<!\w)((?:[\da-fA-F]{2}[\r\n]*+){32,})")
_RTF_MARKUP = re.compile(rb"\\(?!par\b)[a-z]+-?\d* ?|[{}\r\n]")
_PICTURE = re.compile(r"(?i)\.(png|jpe?g|gif|bmp|tiff?|[ew]mf|mp[34]|wav)$")


def texts(document: bytes) -> Iterator[bytes]:
    """Yield the bytes of each part of a document, recursively. Raises if any part is unreadable."""
    waiting, left = [document], ARCHIVE_BYTES
    while waiting:
        for part in _parts(waiting.pop()):
            if (left := left - len(part) - 1024) < 0:
                raise OverflowError
            if part.startswith((b"PK\3\4", b"%PDF-", b"{\\rtf")) or _is_mail(part):
                waiting.append(part)
            text = part.replace(b"\0", b"")  # Without its NULs, UTF-16 is ASCII where it matters.
            yield _MARKUP.sub(b"\n", text) if b"xmlns" in text[:1024] else text


def _is_mail(data: bytes) -> bool:
    is_outlook = data.startswith(b"\xd0\xcf") and "__substg1.0_".encode("utf-16-le") in data
    return is_outlook or detect.is_mime(data)


def _parts(data: bytes) -> Iterator[bytes]:
    if _is_mail(data):
        from readroom.formats.documents import mail

        for part in (
            mail.content(one) for one in mail.parse(data).walk() if not one.is_multipart()
        ):
            if detect.compression_of(part) or part.startswith((b"PAR1", b"7z\xbc", b"Rar!")):
                raise NotImplementedError
            yield part
    if data.startswith(b"{\\rtf"):  # With its hidden text, and its objects, which are in hex.
        text = _RTF_ESCAPE.sub(lambda found: bytes.fromhex((found[1] or found[2]).decode()), data)
        yield _RTF_MARKUP.sub(b"", text).replace(b"\\par", b"\n")
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for one in archive.filelist:
            if one.compress_type > zipfile.ZIP_DEFLATED:  # Others are unpacked without a bound.
                raise NotImplementedError
            if not _PICTURE.search(one.filename):
                yield archive.open(one).read(ARCHIVE_BYTES)
    for found in _PDF_STREAM.finditer(data):
        if data.startswith(b"x", found.end()):  # A zlib header.
            yield zlib.decompressobj().decompress(memoryview(data)[found.end() :], ARCHIVE_BYTES)
