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

# A line that is neither a marker nor a remark of ours in brackets.
_TEXT_LINE = re.compile(r"^(?!<!-- .* -->$|!?\[[^\]\n]*\]$).", re.MULTILINE)


class Converted(NamedTuple):
    markdown: str
    sections: list[tuple[int, str]]
    """The line of each marker, counted from 1, and its label, such as "page 3"."""
    omitted: str = ""
    bookmarks: Sequence[tuple[int, int, str]] = ()
    """The line, level and title of each bookmark, in the order of their lines."""
    scans: Sequence[int] = ()
    """The pages that OCR has still to read."""


def convert(kind: str, data: bytes, recognized: Json | None = None) -> Converted:
    """Convert a document. `recognized` has OCR's lines by page, and is None without OCR."""
    converter = importlib.import_module(f"{__name__}.{CONVERTERS[kind]}")
    out = Writer()
    out.recognized = recognized
    with _translate_errors(kind):
        converter.write(data, out)
    text = out.text()
    omitted = out.omitted or ("" if _TEXT_LINE.search(text) else "documents with no text")
    return Converted(text, out.sections, omitted, out.bookmarks, out.scans)


def render_page(data: bytes, number: int) -> bytes:
    """Render a page of a PDF, counted from 1, as a PNG."""
    from readroom.formats.documents.pdf import extract

    with _translate_errors("pdf"):
        return extract.render_page(data, number)


@contextmanager
def _translate_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # Parsers report damage with every type of exception.
        raise errors.damaged(kind) from error
