"""Documents as Markdown.

Pure functions from bytes, meant for a worker process: PDFium is not thread-safe, and a hostile
file can crash or stall any parser. A library is imported only for its own kind of document.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from readroom.core.errors import Unreadable
from readroom.formats.documents import errors
from readroom.formats.documents.markdown import Writer

KINDS = {
    "pdf": "pdf.extract",
    "docx": "word.docx",
    "xlsx": "sheets.xlsx",
    "xls": "sheets.xls",
    "ods": "sheets.ods",
    "pptx": "pptx",
    "ipynb": "notebook",
}


class Converted(NamedTuple):
    markdown: str
    sections: list[tuple[int, str]]
    """The line of each marker, counted from 1, and its label, such as "page 3"."""


def convert(kind: str, data: bytes) -> Converted:
    if kind not in KINDS:
        raise ValueError(f"no converter for {kind!r}")
    converter = importlib.import_module(f"{__name__}.{KINDS[kind]}")
    out = Writer()
    with _explained(kind):
        converter.write(data, out)
    return Converted(out.text(), out.sections)


def render_page(data: bytes, number: int) -> bytes:
    """A page of a PDF, counted from 1, as a PNG."""
    from readroom.formats.documents.pdf import extract

    with _explained("pdf"):
        return extract.picture(data, number)


@contextmanager
def _explained(kind: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # Parsers report damage with every type of exception.
        raise errors.damaged(kind) from error
