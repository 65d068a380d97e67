"""Small documents, built as bytes."""

import io
import json
import zipfile
from collections.abc import Iterable, Sequence

# A line of a PDF page: x, y, font size, text.
Placed = tuple[float, float, float, str]


def saved(document) -> bytes:
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def zipped(parts: dict[str, str | bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pdf(pages: list[str]) -> bytes:
    """One string for each page. Any character of the Basic Multilingual Plane may be used."""
    return placed_pdf(
        [
            [(50, 800 - 14 * n, 10, line) for n, line in enumerate(page.splitlines())]
            for page in pages
        ]
    )


def scanned_pdf() -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.linear_gradient("L").save(file, "PDF")
    return file.getvalue()


def placed_pdf(pages: Sequence[Sequence[Placed]], trailer: str = "", drawing: str = "") -> bytes:
    # With no font file, PDFium takes a lone character for an empty run and drops it.
    pages = [[(x, y, size, text.ljust(2)) for x, y, size, text in page] for page in pages]
    used = sorted({character for page in pages for *_, text in page for character in text})
    pairs = "".join(f"1 beginbfchar <{ord(c):04X}> <{ord(c):04X}> endbfchar\n" for c in used)
    kids = " ".join(f"{6 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type0/BaseFont/Sample/Encoding/Identity-H"
        "/DescendantFonts[4 0 R]/ToUnicode 5 0 R>>",
        "<</Type/Font/Subtype/CIDFontType2/BaseFont/Sample/DW 1000/W[0 255 500]"
        "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
        "/FontDescriptor<</Type/FontDescriptor/FontName/Sample/Flags 4/Ascent 880/Descent -120"
        "/FontBBox[0 -120 1000 880]/ItalicAngle 0/CapHeight 700/StemV 80>>>>",
        _stream(
            f"begincmap\n1 begincodespacerange <0000> <FFFF> endcodespacerange\n{pairs}endcmap"
        ),
    ]
    for page in pages:
        objects.append(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>"
        )
        shown = (
            f"BT /F {size} Tf {x} {y} Td <{text.encode('utf-16-be').hex()}> Tj ET"
            for x, y, size, text in page
        )
        objects.append(_stream("\n".join([*shown, drawing])))
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    count = len(objects) + 1
    return (
        f"{body}xref\n0 {count}\n0000000000 65535 f \n{offsets}"
        f"trailer\n<</Size {count}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    ).encode()


def _stream(content: str) -> str:
    return f"<</Length {len(content)}>>\nstream\n{content}\nendstream"


def docx(paragraphs: Iterable[str] = (), xml: str = "") -> bytes:
    """A paragraph that starts with "# " is a heading. `xml` is added to the body as it is."""
    from docx import Document

    document = Document()
    for text in paragraphs:
        if text.startswith("# "):
            document.add_heading(text[2:])
        else:
            document.add_paragraph(text)
    parts = unzipped(saved(document))
    body = parts["word/document.xml"].replace(b"<w:sectPr", xml.encode() + b"<w:sectPr", 1)
    return zipped({**parts, "word/document.xml": body})


def xlsx(rows: Iterable[Sequence[object]], title: str = "Sheet1") -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = title
    for row in rows:
        book.active.append(list(row))
    return saved(book)


def pptx(slides: Iterable[tuple[str, str]]) -> bytes:
    """A title and a body for each slide."""
    from pptx import Presentation

    deck = Presentation()
    for title, body in slides:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = title
        slide.placeholders[1].text = body
    return saved(deck)


def notebook(cells: Iterable[str | dict]) -> bytes:
    """A string stands for a code cell with no output."""
    whole = [{"cell_type": "code", "source": c} if isinstance(c, str) else c for c in cells]
    metadata = {"language_info": {"name": "python"}}
    return json.dumps({"nbformat": 4, "metadata": metadata, "cells": whole}).encode()
