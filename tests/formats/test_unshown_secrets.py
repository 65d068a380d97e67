"""Secrets in the parts of a file that its text or picture does not show."""

import base64
import io
import zlib

import documents
import pytest
from harness import Refused, make
from PIL import Image, PngImagePlugin

TOKEN = "gh" + "p_" + "q7Zr2LmX9vKd4TbW8nYc3HsF6gJp5AeU1oRi"
LINK = '<c xmlns="urn:a"><connection string="DSN=a;UID=b;PWD=swordfish;"/></c>'


def with_part(document, name, content):
    return documents.zipped({**documents.unzipped(document), name: content})


def pdf_with_attachment():
    stream = zlib.compress(f"sent {TOKEN}\n".encode())
    head = b"99 0 obj\n<< /Type /EmbeddedFile /Filter /FlateDecode >>\nstream\n"
    return documents.pdf(["marker"]) + head + stream + b"\nendstream\nendobj\n"


CLEAN = {
    "a.docx": lambda: documents.docx(["marker"]),
    "a.xlsx": lambda: documents.xlsx([["marker"]]),
    "a.pptx": lambda: documents.pptx([("marker", "text")]),
    "a.pdf": lambda: documents.pdf(["marker"]),
}
PLANTED = {
    "a.docx": lambda: with_part(CLEAN["a.docx"](), "customXml/a.xml", f"<a>{TOKEN}</a>"),
    "a.xlsx": lambda: with_part(CLEAN["a.xlsx"](), "xl/connections.xml", LINK),
    "a.pptx": lambda: with_part(CLEAN["a.pptx"](), "ppt/embeddings/a.xlsx", PLANTED["a.xlsx"]()),
    "a.pdf": pdf_with_attachment,
}


@pytest.mark.parametrize("name", CLEAN)
def test_only_a_document_with_a_secret_part_has_its_bytes_refused(serve, docs, name):
    clean = CLEAN[name]()
    client = serve(make(docs, {name: PLANTED[name](), "clean/" + name: clean}))
    assert "marker" in client.read(f"room://docs/{name}")["text"]
    with pytest.raises(Refused, match="--show-secrets"):
        client.read(f"room://docs/{name}?raw=1")
    assert base64.b64decode(client.read(f"room://docs/clean/{name}?raw=1")["blob"]) == clean


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_a_picture_is_shown_without_the_secret_in_its_metadata(serve, docs, kind):
    text, out = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text("Comment", f"sent {TOKEN} ")
    Image.new("RGB", (9, 9), "red").save(out, kind, pnginfo=text, comment=f"sent {TOKEN} ")
    client = serve(make(docs, {f"a.{kind}": out.getvalue()}))
    result = client.tool("read_resource", uri=f"room://docs/a.{kind}")
    shown = base64.b64decode(result.raw["content"][-1]["data"])
    assert Image.open(io.BytesIO(shown)).size == (9, 9)
    assert TOKEN[4:12].encode() not in shown


def test_a_secret_in_a_running_header_keeps_every_page_s_picture_back(serve, docs):
    def manual(header):
        pages = [[(50, 810, 10, header), (50, 700, 10, f"Text {n}")] for n in range(3)]
        return documents.placed_pdf(pages)

    client = serve(make(docs, {"a.pdf": manual(f"sent {TOKEN}"), "b.pdf": manual("Acme")}))
    for number in (1, 2, 3):
        with pytest.raises(Refused, match="--show-secrets"):
            client.read(f"room://docs/a.pdf?page={number}")
    assert client.read("room://docs/b.pdf?page=3")["mimeType"] == "image/png"
