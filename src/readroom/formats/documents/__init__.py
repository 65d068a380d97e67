"""Convert documents to Markdown.

Pure functions from bytes, meant for a worker process: PDFium is not thread-safe, and a hostile
file can crash or stall any parser. A library is imported only for its own kind of document.
"""

import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from readroom.core.errors import Unreadable
from readroom.core.json import Json
from readroom.formats.detect import CONVERTERS
from readroom.formats.documents import errors
from readroom.formats.documents.markdown import Writer

METAFILES = (".emf", ".wmf", ".emz", ".wmz")
# A line that is neither a marker nor a remark of ours in brackets.
_TEXT_LINE = re.compile(r"^(?!<!-- .* -->$|(?:Shape: |!)?\[[^\]\n]*\]$).", re.MULTILINE)


class Converted(NamedTuple):
    markdown: str
    sections: list[tuple[int, str]]
    """The line of each marker, counted from 1, and its label, such as "page 3"."""
    omitted: str = ""
    bookmarks: Sequence[tuple[int, int, str]] = ()
    """The line, level and title of each bookmark, in the order of their lines."""
    scans: Sequence[int] = ()
    """The pages that OCR has still to read."""
    is_declined: bool = False


def convert(
    kind: str, data: bytes, recognized: Json | None = None, out: Writer | None = None
) -> Converted:
    """Convert a document to Markdown. `recognized` has OCR results by page, or None if no OCR."""
    converter = importlib.import_module(f"{__name__}.{CONVERTERS[_actual_kind(kind, data)]}")
    out = out or Writer()
    out.recognized = recognized
    with translate_errors(kind):
        converter.write(data, out)
    text = out.text()
    omitted = out.omitted or ("" if _TEXT_LINE.search(text) else "documents with no text")
    return Converted(text, out.sections, omitted, out.bookmarks, out.scans, out.is_declined)


def _actual_kind(kind: str, data: bytes) -> str:
    """Return the kind that an Office file's content shows, since its ending may be wrong."""
    is_zip = data.startswith(b"PK")
    if kind == "msg" or not (is_zip or data.startswith(b"\xd0\xcf")):
        return kind
    from anydoc import format_from_bytes

    if (found := format_from_bytes(data)) == "xlsx":
        return "xls" if not is_zip else "xlsb" if b"xl/workbook.bin" in data else "xlsx"
    return found or kind


def render_page(data: bytes, number: int) -> bytes:
    """Render a page of a PDF, counted from 1, as a PNG."""
    from readroom.formats.documents.pdf import extract

    with translate_errors("pdf"):
        return extract.render_page(data, number)


@contextmanager
def translate_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # Parsers report damage with every type of exception.
        raise errors.damaged(kind) from error
