"""Unpack what a document holds beside its text, such as properties, links and attachments."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from readroom.core.limits import ARCHIVE_BYTES

_PDF_STREAM = re.compile(rb"(?s)/Type\s*/(?:ObjStm|EmbeddedFile|Metadata)\b.{0,999}?stream\r?\n")
# Names in markup, such as `fontKey`, would make secrets of harmless values.
_MARKUP = re.compile(rb'<[^\s>]*|\s[\w:]+="|"(?=[\s/>])|>')
_PICTURE = re.compile(r"(?i)\.(png|jpe?g|gif|bmp|tiff?|[ew]mf|mp[34]|wav)$")


def texts(document: bytes) -> Iterator[bytes]:
    """Yield each part, and the parts of embedded documents. Raises if they cannot all be read."""
    waiting, left = [document], ARCHIVE_BYTES
    while waiting:
        for part in _parts(waiting.pop()):
            if (left := left - len(part) - 1024) < 0:
                raise OverflowError
            if part.startswith((b"PK\3\4", b"%PDF-")):
                waiting.append(part)
            text = part.replace(b"\0", b"")  # Without its NULs, UTF-16 is ASCII where it matters.
            yield _MARKUP.sub(b"\n", text) if b"xmlns" in text[:1024] else text


def _parts(data: bytes) -> Iterator[bytes]:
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
