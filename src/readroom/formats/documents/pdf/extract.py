"""Extract text and page images from a PDF with PDFium."""

import io
import itertools
import math
import re
import statistics
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.core import limits
from readroom.core.errors import Unreadable
from readroom.core.humanize import counted
from readroom.formats.documents import errors
from readroom.formats.documents.markdown import Writer, check_length, heading
from readroom.formats.documents.pdf import (
    annotations,
    bookmarks,
    content,
    drawing,
    headings,
    hyphens,
    layout,
    margins,
    tables,
)
from readroom.formats.documents.pdf.lines import BULLETS
from readroom.formats.documents.pdf.model import Block, Page, Run
from readroom.formats.documents.pdf.text_layer import TextLayer

_BULLET = re.compile(rf"^[{BULLETS}] *(?=\S)")
_MAX_SCALE = 2.0  # 144 dots per inch


def write(data: bytes, out: Writer) -> None:
    with closing(_open(data)) as document, annotations.open_form(document) as form:
        if len(document) > limits.PAGES:
            raise errors.over(f"{limits.PAGES:,} pages")
        pages, notes, characters = [], [], 0
        for index in range(len(document)):
            pages.append(page := Page(index + 1))
            notes.append(_read(document, page, form, out))
            characters += sum(len(run.text) for run in page.runs)
            check_length(characters)
        marks = bookmarks.by_page(document)
        endnotes = list(annotations.document_notes(document))
    margins.remove_repeats(pages)
    for page in pages:
        page.blocks = layout.blocks(page)
    tables.carry_headers(pages)
    hyphens.resolve([block for page in pages for block in page.blocks])
    headings.assign_levels(pages, marks)
    for index, page in enumerate(pages):
        out.section(f"page {page.number}")
        content.insert_notes(page, notes[index])
        out.extend(_markdown(page.blocks))
        if marks[index]:
            out.bookmarks += bookmarks.place(marks[index], page.runs, *out.last_section())
    out.extend(endnotes)


def render_page(data: bytes, number: int) -> bytes:
    with closing(_open(data)) as document:
        if not 1 <= number <= len(document):
            raise Unreadable(
                f"it has no page {number}, only {counted(len(document), 'page')}. "
                f"Ask for a page from 1 to {len(document)}."
            )
        document.init_forms()
        page = document[number - 1]
        # The renderer rounds sizes up.
        scale = min(_MAX_SCALE, (limits.PICTURE_SIDE - 0.5) / max(page.get_size()))
        file = io.BytesIO()
        page.render(scale=scale).to_pil().save(file, "PNG")
        return file.getvalue()


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise errors.encrypted() from None
        raise


def _read(document: pdfium.PdfDocument, page: Page, form: object, out: Writer) -> list[Run]:
    """Fill in a page's text runs and ruling lines, and return its notes, such as comments."""
    try:
        with closing(document[page.number - 1]) as drawn, closing(_upright_text(drawn)) as layer:
            page.height = drawn.get_height()
            page.horizontal_rules, page.vertical_rules = drawing.rules(drawn)
            page.runs = TextLayer(layer.raw, page).runs()
            return content.add(page, layer, form, page.number, out)
    except pdfium.PdfiumError:
        out.omitted = "PDFs with damaged pages"
        return [Run("[This page is damaged.]", 0, 0, 0, 0, 0)]


def _upright_text(page: pdfium.PdfPage) -> pdfium.PdfTextPage:
    """Return a page's text layer, first rotating the page if its text is drawn sideways."""
    page.set_rotation(0)
    drawing.reveal_glyphless_text(page)
    layer = page.get_textpage()
    count = layer.count_chars()
    angles = (raw.FPDFText_GetCharAngle(layer.raw, at) for at in range(0, count, count // 15 + 1))
    if quarters := statistics.mode([*(round(angle * 2 / math.pi) % 4 for angle in angles), 0]):
        layer.close()
        width, height = page.get_size()
        rotation = (
            pdfium.PdfMatrix().translate(-width / 2, -height / 2).rotate(90 * quarters, ccw=True)
        )
        for page_object in page.get_objects(max_depth=1):
            page_object.transform(rotation.translate(width / 2, height / 2))
        raw.FPDFPage_TransformAnnots(page, *rotation.translate(width / 2, height / 2).get())
        layer = page.get_textpage()
    return layer


def _markdown(blocks: list[Block]) -> Iterator[str]:
    """Yield a page's blocks, with no blank line between paragraphs that are printed close."""
    close: list[str] = []
    for above, block in itertools.pairwise([Block("", []), *blocks]):
        is_plain = block.kind == "text" and not block.level
        step = abs(above.runs[-1].y - block.runs[0].y) if above.runs and block.runs else 0
        if not is_plain or step > 2 * block.size:
            yield "\n".join(close)
            close = []
        if is_plain:
            # A comment in a code listing is not a heading.
            close.append(_BULLET.sub("- ", re.sub("^#", r"\\#", block.text)))
        elif block.level:
            yield heading(block.level, block.text.replace(layout.GAP, " "))
        else:
            yield block.text
    yield "\n".join(close)
