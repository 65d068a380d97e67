"""Add content from outside a PDF page's text layer: form fields, comments, pictures and OCR."""

import statistics

import pypdfium2 as pdfium

from readroom.core import limits
from readroom.formats import detect
from readroom.formats.documents.markdown import Writer
from readroom.formats.documents.pdf import annotations, headings, pictures, right_to_left
from readroom.formats.documents.pdf.model import Block, Page, Run


def add(page: Page, layer: pdfium.PdfTextPage, form: object, number: int, out: Writer) -> list[Run]:
    """Add text runs to a page before layout, and return the notes for `insert_notes`."""
    page.runs = headings.with_tags(layer.page, layer.raw, page.runs)
    page.runs = [headings.with_italics(layer.raw, run) for run in page.runs]
    page.runs = right_to_left.in_reading_order(page.runs)
    values, notes = annotations.read(layer, form)
    found = pictures.find(layer.page)
    if pictures.is_scan(layer.page, page.runs, found):
        notes.insert(0, Run(_read_scan(page, number, out), 0, 0, 0, 0, 0))
    else:
        notes += pictures.marker(found, number)
    size = statistics.median_low(run.size for run in page.runs) if values and page.runs else 10
    page.runs += (run._replace(size=size) for run in values)  # Or it could pass for a heading.
    return notes


def insert_notes(page: Page, notes: list[Run]) -> None:
    """Insert each note after the text block at or above its position, or else at the top."""
    placed = [(run, at) for at, block in enumerate(page.blocks, 1) for run in block.runs]
    ordered = [(at, 0, block) for at, block in enumerate(page.blocks, 1)]
    for count, note in enumerate(notes, 1):
        above = (
            (
                max(run.bottom - note.top, 0)
                + max(run.left - note.right, note.left - run.right, 0),
                at,
            )
            for run, at in placed
            if note.right and run.y > note.bottom
        )
        ordered.append((min(above, default=(0, 0))[1], count, Block(note.text, [], "note")))
    page.blocks = [block for *_, block in sorted(ordered, key=lambda one: one[:2])]


def _read_scan(page: Page, number: int, out: Writer) -> str:
    """Put any available OCR text on a scanned page, and return a note on the page's OCR status."""
    picture = f"Add ?page={number} to the URI to see it as a picture."
    if out.recognized is None:
        out.omitted = "scanned PDFs, which need the `ocr` extra"
        return f"[This page has no text: it may be a scan, which the `ocr` extra reads. {picture}]"
    if (runs := out.recognized.get(str(number))) is not None:
        page.runs, page.horizontal_rules, page.vertical_rules = [Run(*run) for run in runs], [], []
        return (
            f"[{'Read by OCR, which makes mistakes' if runs else 'OCR found no text'}. {picture}]"
        )
    if str(number) in out.recognized:
        reason = "OCR failed on this page"
    elif len(out.recognized) + len(out.scans) >= limits.OCR_PAGES:
        reason = f"OCR reads only {limits.OCR_PAGES} pages of a document"
    else:
        out.scans.append(number)
        return detect.AWAITING_OCR_NOTE
    out.omitted = out.omitted or "scans with pages that OCR did not read"
    return f"[{reason}. {picture}]"
