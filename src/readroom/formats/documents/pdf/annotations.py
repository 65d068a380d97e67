"""Read a PDF's annotations: form fields, comments, links and attachments."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.formats.detect import PASSWORD_FIELD
from readroom.formats.documents.pdf.model import Run

_MARKUP = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlight",
    raw.FPDF_ANNOT_UNDERLINE: "Underline",
    raw.FPDF_ANNOT_SQUIGGLY: "Underline",
    raw.FPDF_ANNOT_STRIKEOUT: "Strikeout",
    raw.FPDF_ANNOT_REDACT: "Redaction",
}
_LABELS = _MARKUP | {raw.FPDF_ANNOT_STAMP: "Stamp", raw.FPDF_ANNOT_INK: "Drawing"}
_HIDDEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def document_notes(document: pdfium.PdfDocument) -> Iterator[str]:
    """Yield a note for each part of a PDF that is on no page, such as an attachment."""
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield "[This is an XFA form, whose fields are not shown. Print it to PDF in Adobe Reader.]"
    for index in range(document.count_attachments()):
        yield _attachment(raw.FPDFDoc_GetAttachment(document, index))


@contextmanager
def open_form(document: pdfium.PdfDocument) -> Iterator[object]:
    """Open a PDF's form, which pypdfium2 skips if the PDF's catalog does not list the fields."""
    settings = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(document, settings)
    try:
        yield form
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def read(layer: pdfium.PdfTextPage, form: object) -> tuple[list[Run], list[Run]]:
    """Return a page's form values, and its comments and links, each with its position."""
    page, box = layer.page, raw.FS_RECTF()
    values: list[Run] = []
    notes: list[Run] = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        is_hidden = kind == raw.FPDF_ANNOT_POPUP or raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN
        if raw.FPDFAnnot_GetRect(annotation, box):
            left, right = sorted((box.left, box.right))
            bottom, top = sorted((box.bottom, box.top))
            if kind != raw.FPDF_ANNOT_WIDGET and not is_hidden:
                place = Run("", left, right, bottom, top, 0)
                notes.append(place._replace(text=_note(layer, annotation, kind, place)))
            elif kind == raw.FPDF_ANNOT_WIDGET:
                raw.FORM_OnAfterLoadPage(page, form)
                # As one line of type, in the middle of a low box or at the top of a tall one.
                y, text = max((top + bottom) / 2, top - 12), _value(form, annotation)
                if is_hidden and text != PASSWORD_FIELD:  # That mark makes ?raw=1 refuse.
                    text = ""
                right = min(right, left + 5 * len(text.encode()))
                values.append(Run(text, left, right, y - 5, y + 5, 10))
        raw.FPDFPage_CloseAnnot(annotation)
    if values:
        raw.FORM_OnBeforeClosePage(page, form)
    return [run for run in values if run.text], [run for run in notes if run.text]


def _value(form: object, field: object) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☑" if raw.FPDFAnnot_IsChecked(form, field) else "☐"
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return "[signature field]"
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
    if value and raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return PASSWORD_FIELD
    options = range(raw.FPDFAnnot_GetOptionCount(form, field))
    chosen = (n for n in options if raw.FPDFAnnot_IsOptionSelected(form, field, n))
    return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, field, n) for n in chosen) or value


def _note(layer: pdfium.PdfTextPage, annotation: object, kind: int, place: Run) -> str:
    def words_in(left: float, bottom: float, right: float, top: float) -> str:
        inset = (top - bottom) / 5  # The box often touches the lines above and below.
        return " ".join(
            layer.get_text_bounded(left + 1, bottom + inset, right - 1, top - inset).split()
        )

    whole = place.left, place.bottom, place.right, place.top
    if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
        return _attachment(raw.FPDFAnnot_GetFileAttachment(annotation))
    if kind == raw.FPDF_ANNOT_LINK:
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
        buffer = ctypes.create_string_buffer(
            raw.FPDFAction_GetURIPath(layer.page.pdf, action, None, 0)
        )
        raw.FPDFAction_GetURIPath(layer.page.pdf, action, buffer, len(buffer))
        target = "%20".join(buffer.value.decode(errors="replace").split())
        words = target and words_in(*whole)
        is_printed = re.sub(r"^\w+:/*|/$", "", target).casefold() in words.casefold()
        return "" if is_printed else f"[{words or 'Link'}]({target})"
    author, said = (
        _string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents")
    )
    if kind == raw.FPDF_ANNOT_STAMP:
        said = said or _string(raw.FPDFAnnot_GetStringValue, annotation, b"Name")
    quad, boxes = raw.FS_QUADPOINTSF(), []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        # When a page is turned upright, an annotation's box turns with it but its lines do not.
        if place.left < sum(xs) / 4 < place.right and place.bottom < sum(ys) / 4 < place.top:
            boxes.append((min(xs), min(ys), max(xs), max(ys)))
    quoted = " ".join(words_in(*box) for box in boxes or [whole]) if kind in _MARKUP else ""
    label = _LABELS.get(kind, "Comment" if said else "Drawing")
    return (
        f"[{label}{author and f' by {author}'}{quoted and f' on "{quoted}"'}{said and f': {said}'}]"
    )


def _attachment(attachment: object) -> str:
    return f"[An attachment is not shown: {_string(raw.FPDFAttachment_GetName, attachment)}]"


def _string(function: Callable[..., int], *arguments: object) -> str:
    """Call a PDFium function that fills a UTF-16 buffer, and return the text as one line."""
    buffer = (ctypes.c_ushort * (function(*arguments, None, 0) // 2))()
    function(*arguments, buffer, ctypes.sizeof(buffer))
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
