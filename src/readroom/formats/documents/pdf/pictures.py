"""Find the pictures on a PDF page, and tell a scan from a page of text."""

from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.formats.documents.pdf.characters import UNKNOWN
from readroom.formats.documents.pdf.model import Run

_SMALLEST_AREA = 8000  # Square points: about 3 cm each way, which is more than most logos.


def find(page: pdfium.PdfPage) -> list[Run]:
    """Return the bounding box of each picture on a page."""
    count = raw.FPDFPage_CountObjects(page)
    return list(
        _within((raw.FPDFPage_GetObject(page.raw, n) for n in range(count)), pdfium.PdfMatrix())
    )


def marker(pictures: list[Run], number: int) -> list[Run]:
    """Return one text placeholder for a page's pictures, unless their total area is small."""
    if sum(map(_area, pictures)) < _SMALLEST_AREA:
        return []
    return [max(pictures, key=_area)._replace(text=f"[Picture: ?page={number} shows it.]")]


def is_scan(page: pdfium.PdfPage, runs: list[Run], pictures: list[Run]) -> bool:
    """Return whether a page looks like a scan, whose text only OCR can extract."""
    if not (text := "".join(run.text for run in runs)):
        return bool(raw.FPDFPage_CountObjects(page))
    width, height = page.get_size()
    # A scanner or an archive may stamp a date or a page number in the margin.
    is_stamped = all(abs(run.y - height / 2) > 0.4 * height for run in runs)
    is_covered = sum(map(_area, pictures)) > 0.7 * width * height
    return (is_stamped and is_covered) or text.count(UNKNOWN) > len(text) / 2


def _within(objects: Iterator[object], matrix: pdfium.PdfMatrix) -> Iterator[Run]:
    for drawn in objects:
        if (kind := raw.FPDFPageObj_GetType(drawn)) in (
            raw.FPDF_PAGEOBJ_IMAGE,
            raw.FPDF_PAGEOBJ_FORM,
        ):
            raw.FPDFPageObj_GetMatrix(drawn, own := raw.FS_MATRIX())
            placed = pdfium.PdfMatrix.from_raw(own).multiply(matrix)
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                left, bottom, right, top = placed.on_rect(0, 0, 1, 1)
                yield Run("", left, right, bottom, top, 0)
            else:
                count = raw.FPDFFormObj_CountObjects(drawn)
                yield from _within(
                    (raw.FPDFFormObj_GetObject(drawn, n) for n in range(count)), placed
                )


def _area(picture: Run) -> float:
    return (picture.right - picture.left) * (picture.top - picture.bottom)
