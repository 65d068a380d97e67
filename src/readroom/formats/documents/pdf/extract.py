"""Extract text and page images from a PDF with PDFium."""

import ctypes
import io
import itertools
import math
import re
import statistics
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.core import limits
from readroom.core.errors import Unreadable
from readroom.core.humanize import counted
from readroom.formats.documents import errors, symbol_fonts, text_style
from readroom.formats.documents.markdown import Writer, check_length
from readroom.formats.documents.pdf import bookmarks, layout
from readroom.formats.documents.pdf.strikethrough import Strokes

_NUMBER = r"\d+[-\u2212]?\d+"
_MIN_RULES = 3
_MAX_SCALE = 2.0  # 144 dots per inch


def write(data: bytes, out: Writer) -> None:
    with closing(_open(data)) as document:
        if len(document) > limits.PAGES:
            raise errors.over(f"{limits.PAGES:,} pages")
        pages, characters = [], 0
        for index in range(len(document)):
            lines, is_ruled = _page_lines(document, index)
            characters += sum(len(line.text) for line in lines or ())
            check_length(characters)
            pages.append((lines, is_ruled))
            if lines is None:
                out.omitted = "PDFs with damaged pages"
            elif not lines and any(document[index].get_objects()):  # Not merely a blank page.
                out.omitted = "scanned PDFs"
        marks = bookmarks.by_page(document)
    sizes = layout.heading_sizes([line for lines, _ in pages for line in lines or ()])
    for index, (lines, is_ruled) in enumerate(pages):
        out.section(f"page {index + 1}")
        titles = {layout.title_key(one.title): one.level for one in reversed(marks[index])}
        if lines is None:
            out.add("[This page is damaged.]")
        elif lines:
            out.extend(blocks := list(layout.blocks(lines, titles, sizes)))
            if is_ruled and layout.has_empty_cells(blocks):
                out.add(f"[Empty table cells are not shown. ?page={index + 1} has its layout.]")
        else:
            out.add(
                "[This page has no text: it may be a scan. "
                f"Add ?page={index + 1} to the URI to see it as a picture.]"
            )
        if marks[index]:
            out.bookmarks += bookmarks.place(marks[index], lines or [], *out.last_section())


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


def _page_lines(document: pdfium.PdfDocument, index: int) -> tuple[list[layout.Line] | None, bool]:
    """Return a page's lines (None if it is damaged), and whether it has table borders."""
    try:
        with closing(document[index]) as page, closing(_upright_text(page)) as layer:
            strokes = Strokes(page.raw)
            return _lines(layer.raw, strokes), len(strokes) >= _MIN_RULES
    except pdfium.PdfiumError:
        return None, False


def _upright_text(page: pdfium.PdfPage) -> pdfium.PdfTextPage:
    """Return a page's text layer, first rotating the page if its text is drawn sideways."""
    page.set_rotation(0)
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
        layer = page.get_textpage()
    return layer


def _symbol_to_unicode(layer: object, private: re.Match[str]) -> str:
    name = ctypes.create_string_buffer(100)
    raw.FPDFText_GetFontInfo(layer, private.start(), name, len(name), None)
    return symbol_fonts.to_unicode(private[0], name.value.decode("latin-1"))


def _lines(layer: object, strokes: Strokes) -> list[layout.Line]:
    """Return a page's lines with their geometry. For speed, few characters are measured."""
    count = raw.FPDFText_CountChars(layer)
    buffer = (ctypes.c_ushort * (2 * count + 2))()
    written = raw.FPDFText_GetText(layer, 0, count, buffer)
    text = bytes(buffer)[: 2 * max(written - 1, 0)].decode("utf-16-le", "replace")
    if len(text) != count:  # Positions in the text must be those of the characters.
        codes = (raw.FPDFText_GetUnicode(layer, index) for index in range(count))
        text = "".join(chr(code) if 0 < code < 0x110000 else " " for code in codes)
    text = re.sub("[\uf020-\uf0ff]", lambda found: _symbol_to_unicode(layer, found), text)
    first, last, matrix = raw.FS_RECTF(), raw.FS_RECTF(), raw.FS_MATRIX()
    left, top, right, bottom = (ctypes.c_double() for _ in range(4))

    def size(index: int) -> float:
        raw.FPDFText_GetMatrix(layer, index, matrix)
        points: float = raw.FPDFText_GetFontSize(layer, index)
        return round(abs(points) * math.hypot(matrix.c, matrix.d), 1)

    def has_gap(start: int, length: int, points: float) -> bool:
        """Return whether two runs of text in a line are more than `points` apart."""
        count = raw.FPDFText_CountRects(layer, start, length)
        end = math.inf
        for index in range(count if count > 1 else 0):
            raw.FPDFText_GetRect(layer, index, left, top, right, bottom)
            if left.value - end > points:
                return True
            end = right.value
        return False

    def with_exponent(number: str, start: int) -> str:
        """Insert ^ before digits that are smaller and raised, so 10^6 does not read as 106."""
        end = start + len(number) - 1
        if (small := size(end)) > 0.85 * size(start):
            return number
        raw.FPDFText_GetCharBox(layer, start, left, right, bottom, top)
        floor = bottom.value
        raw.FPDFText_GetCharBox(layer, end, left, right, bottom, top)
        at = next(at for at in range(len(number)) if size(start + at) == small)
        is_raised = at and bottom.value - floor > small / 4
        return f"{number[:at]}^{number[at:]}" if is_raised else number

    def with_gaps_and_exponents(printed: str, start: int, points: float, has_gaps: bool) -> str:
        def rewrite(found: re.Match[str]) -> str:
            if found[0][0] != " ":
                return with_exponent(found[0], start + found.start())
            raw.FPDFText_GetLooseCharBox(layer, start + found.start() - 1, first)
            raw.FPDFText_GetLooseCharBox(layer, start + found.end(), last)
            return layout.GAP if last.left - first.right > points * 0.95 else " "

        return re.sub(f" +|{_NUMBER}" if has_gaps else _NUMBER, rewrite, printed)

    lines, offset = [], 0
    for piece in text.split("\n"):
        if printed := piece.strip():
            start = offset + len(piece) - len(piece.lstrip())
            end = start + len(printed) - 1
            raw.FPDFText_GetLooseCharBox(layer, start, first)
            raw.FPDFText_GetLooseCharBox(layer, end, last)
            points = sorted(map(size, (start, (start + end) // 2, end)))[1]
            heights = (first.top + first.bottom) / 2, (last.top + last.bottom) / 2
            line = layout.Line(printed, first.left, last.right, *heights, points)
            has_gaps = " " in printed and (line.is_spread or has_gap(start, len(printed), points))
            crossed = strokes.crossed(layer, line, start)
            boundaries = (at for at in range(1, len(crossed)) if crossed[at] != crossed[at - 1])
            marked = "".join(
                text_style.mark_up(
                    with_gaps_and_exponents(printed[at:until], start + at, points, has_gaps),
                    text_style.TextStyle(struck=any(crossed[at:until])),
                )
                for at, until in itertools.pairwise([0, *boundaries, len(printed)])
            )
            lines.append(line._replace(text=layout.normalize(marked)))
        offset += len(piece) + 1
    return lines
