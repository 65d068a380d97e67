"""The table of formats that are converted to text, and how a body is matched against it.

To add a format, add a row and a module in `documents/` with `write(data, out)`.
"""

import fnmatch
import re
from typing import NamedTuple

from readroom.core.source import Body
from readroom.formats import mime

MARKDOWN = "text/markdown"
AWAITING_OCR = "scans that OCR has not finished"  # For `BodyInfo.omitted`.
AWAITING_OCR_NOTE = "[OCR has not read this page yet. Read it again later.]"
VERY_HIDDEN = "workbooks with very hidden sheets"  # For `BodyInfo.omitted`.
_ARCHIVES = (".tar", ".tgz", ".tbz2", ".txz")
_OOXML = "application/vnd.openxmlformats-officedocument."
_ODF = "application/vnd.oasis.opendocument."


class Format(NamedTuple):
    """One file format: how to recognise it, and which module converts it."""

    kind: str
    signature: bytes  # A regular expression for the first 16 bytes.
    endings: str  # Separated by spaces.
    mime: str  # May hold wildcards.
    converter: str | None  # A module in `documents/`. None for a compression.


# These signatures fit many formats, so the ending or the MIME type must match too.
_OFFICE = rb"PK\x03\x04|\xd0\xcf\x11\xe0"  # A zip or an OLE file.
_JSON = rb".*\{"
_SHARED_SIGNATURES = {_OFFICE, _JSON}
_TEXT_SIGNATURES = {_JSON}

_TABLE = (  # The first signature that matches is used.
    Format("pdf", rb"%PDF-", "pdf", "application/pdf", "pdf.extract"),
    Format("docx", _OFFICE, "docx docm", _OOXML + "wordprocessingml.document", "word.docx"),
    Format("xlsx", _OFFICE, "xlsx xlsm", _OOXML + "spreadsheetml.sheet", "sheets.xlsx"),
    Format("pptx", _OFFICE, "pptx pptm", _OOXML + "presentationml.presentation", "pptx"),
    Format("xls", _OFFICE, "xls", "application/vnd.ms-excel", "sheets.xls"),
    Format("ods", _OFFICE, "ods", _ODF + "spreadsheet", "sheets.ods"),
    Format("gz", rb"\x1f\x8b\x08", "gz", "application/gzip", None),
    Format("bz2", rb"BZh.(?:1AY&SY|\x17rE8P\x90)", "bz2", "application/x-bzip2", None),
    Format("xz", rb"\xfd7zXZ\x00", "xz", "application/x-xz", None),
    Format("zst", rb"\x28\xb5\x2f\xfd", "zst", "application/zstd", None),
    Format("ipynb", _JSON, "ipynb", "*ipynb*", "notebook"),
)
CONVERTERS = {row.kind: row.converter for row in _TABLE if row.converter}
COMPRESSIONS = {row.kind for row in _TABLE if not row.converter}
_PATTERNS = {row.signature: re.compile(row.signature, re.DOTALL) for row in _TABLE}
_BINARY = re.compile(b"|".join({*_PATTERNS, b"SQLite format 3\0"} - _TEXT_SIGNATURES), re.DOTALL)


def kind_of(body: Body) -> str | None:
    """Return the kind of document or compression, or None if the body is served as it is."""
    rows, name = _candidates(body.read(0, 16), body.info.is_utf8), body.info.name.lower()
    if not rows:
        return None
    if rows[0].signature not in _SHARED_SIGNATURES:
        is_archive = rows[0].kind in COMPRESSIONS and inner_name(name).endswith(_ARCHIVES)
        return None if is_archive else rows[0].kind
    ending = name.rpartition(".")[2]
    kind = next((row.kind for row in rows if ending in row.endings.split()), None)
    kind = kind or _by_mime(rows, body.info.mime)
    if kind or rows[0].signature in _TEXT_SIGNATURES:
        return kind
    return _by_mime(rows, mime.signature(body.read(0, mime.HEAD_BYTES)))


def compression_of(head: bytes) -> str | None:
    """Return the compression that a file's first 16 bytes announce, if any."""
    return next((row.kind for row in _candidates(head) if row.kind in COMPRESSIONS), None)


def listed_type(body: Body) -> str | None:
    """Return the MIME type that a body has after conversion, or None if it needs none."""
    kind = kind_of(body)
    if kind in COMPRESSIONS:
        return mime.by_name(inner_name(body.info.name)) or mime.PLAIN
    return MARKDOWN if kind else None


def inner_name(name: str) -> str:
    """Return a file name without a compression's ending, such as `.gz`."""
    stem, _, ending = name.rpartition(".")
    return stem if ending.lower() in COMPRESSIONS else name


def may_differ_from(data: bytes) -> bool:
    """Return whether a file may be served as other text than its bytes, as a PDF is."""
    return bool(_BINARY.match(data)) or (ord("{") in data[:4] and b'"nbformat"' in data)


def _candidates(head: bytes, is_text: bool = False) -> list[Format]:
    for signature, pattern in _PATTERNS.items():
        if pattern.match(head) and (not is_text or signature in _TEXT_SIGNATURES):
            return [row for row in _TABLE if row.signature == signature]
    return []


def _by_mime(rows: list[Format], mime_type: str | None) -> str | None:
    essence = mime.essence(mime_type or "")
    return next((row.kind for row in rows if fnmatch.fnmatchcase(essence, row.mime)), None)
