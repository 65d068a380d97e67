"""Find the straight lines drawn on a PDF page: a table's borders, and strokes through text."""

import ctypes
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.formats.documents.pdf.model import Rule

type _Box = tuple[float, float, float, float]  # Left, bottom, right, top.

_MAX_THICKNESS = 3
_MAX_SEGMENTS = 2000  # A longer path is a picture.


def rules(page: pdfium.PdfPage) -> tuple[list[Rule], list[Rule]]:
    """Return a page's horizontal and vertical ruling lines, sorted, with fragments joined."""
    strokes: list[_Box] = []
    fills: list[_Box] = []
    for drawn, matrix in _paths(page.raw, pdfium.PdfMatrix(), is_form=False):
        box = left, bottom, right, top = matrix.on_rect(*_bounds(drawn))
        if min(right - left, top - bottom) < _MAX_THICKNESS:
            strokes.append(box)
            continue
        fill, is_stroked = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(drawn, fill, is_stroked)
        count = raw.FPDFPath_CountSegments(drawn)
        if is_stroked.value or count > 5:
            strokes += _sides(drawn, matrix, count, bool(is_stroked.value))
        # Word shades each line of a shaded cell again.
        elif not _is_white(drawn) and not any(_holds(outer, box) for outer in fills[-4:]):
            fills.append(box)
    if sum(top - bottom > 6 for _, bottom, _, top in strokes) < 3:  # Shading marks the cells.
        for left, bottom, right, top in fills:
            strokes += [(left, y, right, y) for y in (bottom, top)]
            strokes += [(x, bottom, x, top) for x in (left, right)]
    horizontal = [Rule((b + t) / 2, x, r) for x, b, r, t in strokes if r - x >= t - b]
    vertical = [Rule((x + r) / 2, b, t) for x, b, r, t in strokes if r - x < t - b]
    return _joined(horizontal), _joined(vertical)


def reveal_glyphless_text(page: pdfium.PdfPage) -> None:
    """Give a width to text whose font this machine lacks, since PDFium skips text with none."""
    for index in range(raw.FPDFPage_CountObjects(page.raw)):
        drawn = raw.FPDFPage_GetObject(page.raw, index)
        if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_TEXT:
            left, _, right, _ = _bounds(drawn)
            if right - left < 0.01:
                raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_STROKE)
                raw.FPDFPageObj_SetStrokeWidth(drawn, 1)
                raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 0, 0)  # Measures it again.


def _paths(
    parent: object, matrix: pdfium.PdfMatrix, is_form: bool
) -> Iterator[tuple[object, pdfium.PdfMatrix]]:
    """Yield each vector path, with the matrix from its parent's coordinates to the page's."""
    count = raw.FPDFFormObj_CountObjects if is_form else raw.FPDFPage_CountObjects
    child = raw.FPDFFormObj_GetObject if is_form else raw.FPDFPage_GetObject
    for index in range(count(parent)):
        kind = raw.FPDFPageObj_GetType(drawn := child(parent, index))
        if kind == raw.FPDF_PAGEOBJ_PATH:
            yield drawn, matrix
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            yield from _paths(drawn, _matrix(drawn).multiply(matrix), is_form=True)


def _sides(path: object, outer: pdfium.PdfMatrix, count: int, is_stroked: bool) -> list[_Box]:
    """Return a vector path's horizontal and vertical segments. Filled shapes count only if thin."""
    matrix, x, y = _matrix(path).multiply(outer), ctypes.c_float(), ctypes.c_float()
    boxes: list[_Box] = []
    x0 = y0 = 0.0
    for index in range(count if count <= _MAX_SEGMENTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        x1, y1 = matrix.on_point(x.value, y.value)
        kind = raw.FPDFPathSegment_GetType(segment)
        if is_stroked:
            if kind == raw.FPDF_SEGMENT_LINETO:
                boxes.append((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))
        elif kind == raw.FPDF_SEGMENT_MOVETO or not boxes:
            boxes.append((x1, y1, x1, y1))
        else:
            left, bottom, right, top = boxes[-1]
            boxes[-1] = min(left, x1), min(bottom, y1), max(right, x1), max(top, y1)
        x0, y0 = x1, y1
    thickness = 1 if is_stroked else _MAX_THICKNESS
    return [box for box in boxes if min(box[2] - box[0], box[3] - box[1]) < thickness]


def _joined(pieces: list[Rule]) -> list[Rule]:
    joined: list[Rule] = []
    for piece in sorted(Rule(round(at * 2) / 2, low, high) for at, low, high in pieces):
        if joined and joined[-1].at == piece.at and piece.low < joined[-1].high + 2:
            joined[-1] = Rule(piece.at, joined[-1].low, max(piece.high, joined[-1].high))
        else:
            joined.append(piece)
    return [rule for rule in joined if rule.high - rule.low > _MAX_THICKNESS]


def _bounds(drawn: object) -> _Box:
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    raw.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
    return left.value, bottom.value, right.value, top.value


def _matrix(drawn: object) -> pdfium.PdfMatrix:
    raw.FPDFPageObj_GetMatrix(drawn, matrix := raw.FS_MATRIX())
    return pdfium.PdfMatrix.from_raw(matrix)


def _is_white(path: object) -> bool:
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    raw.FPDFPageObj_GetFillColor(path, red, green, blue, alpha)
    return min(red.value, green.value, blue.value) == 255


def _holds(outer: _Box, inner: _Box) -> bool:
    return all(outer[n] - 1 < inner[n] and inner[n + 2] < outer[n + 2] + 1 for n in (0, 1))
