"""The table of formats that are converted to text, and how a body is matched against it.

To add a format, add a row and a module in `documents/` with `write(data, out)`.
"""

import fnmatch
import re
from collections.abc import Iterable
from typing import NamedTuple

from readroom.core import lazy_re
from readroom.core.source import META_CONVERTED, Body
from readroom.formats import mime

MARKDOWN = "text/markdown"
AWAITING_OCR = "scans that OCR has not finished"  # For `BodyInfo.omitted`.
AWAITING_OCR_NOTE = "[OCR has not read this page yet. Read it again later.]"
PASSWORD_FIELD = "[hidden password]"  # In a PDF's text, for the value of such a field.
VERY_HIDDEN = "workbooks with very hidden sheets"  # For `BodyInfo.omitted`.
LONG_PARQUET = "the later rows of Parquet files, which query_resources reads"
HTML = ("html", "html-table")  # Kinds whose source is text worth reading too.
_ARCHIVES = (".tar", ".tgz", ".tbz2", ".txz")
_OOXML = "application/vnd.openxmlformats-officedocument."
_ODF = "application/vnd.oasis.opendocument."


class Format(NamedTuple):
    """One file format: how to recognise it, and which module converts it."""

    kind: str
    signature: bytes  # A regular expression for the start of the file.
    endings: str  # Separated by spaces.
    mime: str  # May hold wildcards.
    converter: str | None  # A module in `documents/`. None for a compression.


# These signatures fit many formats, so the ending or the MIME type must match too.
_OFFICE = rb"PK\x03\x04|\xd0\xcf\x11\xe0"  # A zip or an OLE file.
_JSON = rb".{0,15}\{"
_LATE_PDF = rb"(?:[^%]{0,1024}+%){1,8}?PDF-"
_MAIL = (  # Header lines, down to one that only a mail has.
    rb"(?:\xef\xbb\xbf)?\s*+(?:From [^\n]*+\n)?(?:(?:[\w.-]++:|[ \t])[^\n]*+\n){0,100}?"
    rb"(?i:from|subject|received|return-path|message-id|mime-version):"
)
_HTML = (  # Not a fragment or a template that starts with other markup. The NULs are UTF-16's.
    rb"[\s\0\xef\xbb\xbf\xfe\xff]*+(?:<\0|(?:<\?xml[^>]*+>\s*+)?(?:(?><!--.*?-->)\s*+)*+"
    rb"<(?i:!doctype\s+html|html|head|body|meta|title|style|table)[\s>])"
)
_SHARED_SIGNATURES = {_OFFICE, _JSON, _LATE_PDF, _MAIL, _HTML}
_TEXT_SIGNATURES = {_JSON}

_TABLE = (  # The first signature that matches is used.
    Format("pdf", rb"%PDF-", "pdf", "application/pdf", "pdf.extract"),
    Format("docx", _OFFICE, "docx docm", _OOXML + "wordprocessingml.document", "word.docx"),
    Format("xlsx", _OFFICE, "xlsx xlsm", _OOXML + "spreadsheetml.sheet", "sheets.xlsx"),
    Format("pptx", _OFFICE, "pptx pptm", _OOXML + "presentationml.presentation", "pptx"),
    Format("xls", _OFFICE, "xls", "application/vnd.ms-excel", "sheets.xls"),
    Format("ods", _OFFICE, "ods", _ODF + "spreadsheet", "sheets.ods"),
    Format("xlsb", _OFFICE, "xlsb", "application/vnd.ms-excel.sheet.binary.*", "sheets.xlsb"),
    Format("doc", _OFFICE, "doc dot rtf", "application/msword", "anydoc"),
    Format("ppt", _OFFICE, "ppt pps", "application/vnd.ms-powerpoint", "anydoc"),
    Format("odt", _OFFICE, "odt", _ODF + "text", "anydoc"),
    Format("odp", _OFFICE, "odp", _ODF + "presentation", "anydoc"),
    Format("epub", _OFFICE, "epub", "application/epub+zip", "anydoc"),
    Format("msg", _OFFICE, "msg", "application/vnd.ms-outlook", "mail"),
    Format("rtf", rb"\{\\rtf", "rtf", "application/rtf", "anydoc"),
    Format("parquet", rb"PAR1\x15", "parquet", "application/vnd.apache.parquet", "parquet"),
    Format("gz", rb"\x1f\x8b\x08", "gz", "application/gzip", None),
    Format("bz2", rb"BZh.(?:1AY&SY|\x17rE8P\x90)", "bz2", "application/x-bzip2", None),
    Format("xz", rb"\xfd7zXZ\x00", "xz", "application/x-xz", None),
    Format("zst", rb"\x28\xb5\x2f\xfd", "zst", "application/zstd", None),
    Format("ipynb", _JSON, "ipynb", "*ipynb*", "notebook"),
    Format("pdf", _LATE_PDF, "pdf", "application/pdf", "pdf.extract"),
    Format("eml", _MAIL, "eml msg", "message/rfc822", "mail"),
    Format("mht", _MAIL, "mht mhtml doc xls", "multipart/related", "mht"),
    Format("html", _HTML, "html htm xhtml doc rtf", "", "html"),
    Format("html-table", _HTML, "xls xlsx", "", "sheets.html"),
)
CONVERTERS = {row.kind: row.converter for row in _TABLE if row.converter}
COMPRESSIONS = {row.kind for row in _TABLE if not row.converter}
_PATTERNS = {row.signature: lazy_re.compile(row.signature, re.DOTALL) for row in _TABLE}
ENDINGS = {ending for row in _TABLE if row.converter for ending in row.endings.split()}
_UNIQUE = [row for row in _TABLE if row.signature not in _SHARED_SIGNATURES]
_BINARY = re.compile(b"|".join({*_PATTERNS, b"SQLite format 3\0"} - _TEXT_SIGNATURES), re.DOTALL)


def kind_of(body: Body) -> str | None:
    """Return a body's document or compression format, such as "pdf", or None if it is neither."""
    info, head = body.info, body.read(0, mime.HEAD_BYTES)
    name = info.name.lower()
    if not info.is_utf8 and (kind := _first(_UNIQUE, head)):
        return None if kind in COMPRESSIONS and inner_name(name).endswith(_ARCHIVES) else kind
    rows = [row for row in _TABLE if row.signature in _TEXT_SIGNATURES] if info.is_utf8 else _TABLE
    ending = name.rpartition(".")[2]
    named = [row for row in rows if ending in row.endings.split()] if ending in ENDINGS else []
    kind = _first(named, head)
    if kind == "html" and (info.mime or info.is_generated):
        return None  # A function or a server gave it as HTML, perhaps for a client to show.
    kind = kind or _first(_of_type(rows, info.mime), head)
    if kind or info.is_utf8 or not _PATTERNS[_OFFICE].match(head):
        return kind
    return _first(_of_type(rows, mime.signature(head)), head)


def compression_of(head: bytes) -> str | None:
    """Return the compression format, such as "gz", that a file's first 16 bytes show, or None."""
    return _first((row for row in _UNIQUE if row.kind in COMPRESSIONS), head)


def is_mime(data: bytes) -> bool:
    """Return whether these bytes start with MIME headers, as an email or an MHT file does."""
    return bool(_PATTERNS[_MAIL].match(data))


def is_from_html(body: Body) -> bool:
    """Return whether a body is the converted text of an HTML file."""
    return (body.info.meta or {}).get(META_CONVERTED) in HTML


def listed_type(body: Body) -> str | None:
    """Return a body's MIME type after conversion to text, or None if it needs no conversion."""
    kind = kind_of(body)
    if kind in COMPRESSIONS:
        return mime.by_name(inner_name(body.info.name)) or mime.PLAIN
    return MARKDOWN if kind else None


def inner_name(name: str) -> str:
    """Return a file name without a compression's ending, such as `.gz`."""
    stem, _, ending = name.rpartition(".")
    return stem if ending.lower() in COMPRESSIONS else name


def may_differ_from(data: bytes) -> bool:
    """Return whether a file may be converted before it is served, as a PDF is, given its bytes."""
    return bool(_BINARY.match(data)) or (ord("{") in data[:4] and b'"nbformat"' in data)


def _first(rows: Iterable[Format], head: bytes) -> str | None:
    return next((row.kind for row in rows if _PATTERNS[row.signature].match(head)), None)


def _of_type(rows: Iterable[Format], mime_type: str | None) -> list[Format]:
    essence = mime.essence(mime_type or "")
    return [row for row in rows if fnmatch.fnmatchcase(essence, row.mime)] if essence else []
