"""A conversion says when a search of its text would miss part of the document."""

import documents

from readroom.formats.documents import convert


def test_a_scan_is_reported_but_a_blank_page_is_not():
    assert convert("pdf", documents.scanned_pdf()).omitted.startswith("scanned PDFs")
    assert convert("pdf", documents.pdf(["some text", ""])).omitted == ""


def test_a_document_with_no_text_is_reported():
    assert convert("docx", documents.docx()).omitted == "documents with no text"
    assert convert("xlsx", documents.xlsx([])).omitted == "documents with no text"
    assert convert("docx", documents.docx(["text"])).omitted == ""
