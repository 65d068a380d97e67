"""Find a PDF's struck-out text. To a PDF, the stroke is a drawing that happens to cross it."""

import bisect
import ctypes

import pypdfium2.raw as raw

from readroom.formats.documents.pdf.layout import Line

_MAX_THICKNESS = 3  # Points.


class Strokes:
    """The thin horizontal lines drawn on a PDF page."""

    def __init__(self, page: object) -> None:
        self._found: list[tuple[float, float, float]] = []  # Height, left end, right end.
        left, bottom, right, top = (ctypes.c_float() for _ in range(4))
        for index in range(raw.FPDFPage_CountObjects(page)):
            drawn = raw.FPDFPage_GetObject(page, index)
            if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_PATH:
                raw.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
                if top.value - bottom.value < _MAX_THICKNESS < right.value - left.value:
                    self._found.append(((top.value + bottom.value) / 2, left.value, right.value))
        self._found.sort()

    def __len__(self) -> int:
        return len(self._found)

    def crossed(self, layer: object, line: Line, start: int) -> list[bool]:
        """Return whether each character of a line is struck out, or [] if no stroke is near."""
        low = bisect.bisect(self._found, (line.first_y - line.size / 2,))
        high = bisect.bisect(self._found, (line.first_y + line.size / 2,))
        # A table's rule or a chart's grid runs on past the text.
        slack = line.size / 2
        near = [
            (height, left, right)
            for height, left, right in self._found[low:high]
            if line.left - slack < left and right < line.right + slack
        ]
        if not near:
            return []
        x, baseline, box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        crossed = []
        for index in range(start, start + len(line.text)):
            raw.FPDFText_GetCharOrigin(layer, index, x, baseline)
            raw.FPDFText_GetLooseCharBox(layer, index, box)
            middle = (box.left + box.right) / 2
            crossed.append(
                any(
                    left < middle < right and 0.15 < (height - baseline.value) / line.size < 0.5
                    for height, left, right in near
                )
            )
        return crossed
