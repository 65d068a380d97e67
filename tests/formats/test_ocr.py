"""Scanned pages, with and without the `ocr` extra.

The extra is too large for every run, so most tests put a small stand-in in its place.
"""

import io
import os

import documents
import pytest
from harness import Refused, make
from PIL import Image, ImageDraw

from readroom.formats.conversion import scans

TOKEN = "gh" + "p_" + "q7Zr2LmX9vKd4TbW8nYc3HsF6gJp5AeU1oRi"
# It reads one line on every page, once the file `go` exists.
STAND_IN = """
import os, pathlib, time
from types import SimpleNamespace as Result

class Boxes(list):
    def tolist(self): return list(self)
    def __getitem__(self, chosen): return self

class RapidOCR:
    def __init__(self, params):
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        assert all(os.path.exists(params[f"{step}.model_path"]) for step in ("Det", "Cls", "Rec"))

    def __call__(self, image):
        while not (go := pathlib.Path(__file__).parent.parent / "go").exists():
            time.sleep(0.05)
        box = [[50, 400], [900, 400], [900, 430], [50, 430]]
        return Result(txts=[go.read_text("ascii")], boxes=Boxes([box]), img=image)

    def crop_text_regions(self, image, boxes): return boxes
    def text_cls(self, crops): return Result(cls_res=[("0", 1)])
"""
without_extra = pytest.mark.skipif(scans.is_installed(), reason="the `ocr` extra is installed")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs the stand-in, and returns a function that lets it read a given line."""

    def install():
        files = {f"rapidocr/models/a_{step}_b.onnx": "" for step in ("det", "cls", "rec")}
        files |= {"rapidocr/__init__.py": STAND_IN, "onnxruntime.py": ""}
        files["rapidocr-0.dist-info/METADATA"] = "Name: rapidocr\nVersion: 0\n"
        site = make(tmp_path / "site", files)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        return lambda line: (make(site, {"next": line}) / "next").replace(site / "go")

    return install


@without_extra
def test_the_extra_is_named_and_installing_it_outdates_the_cache(serve, docs, install):
    client = serve(make(docs, {"a.pdf": documents.scanned_pdf()}))
    assert "`ocr` extra (1): room://docs/a.pdf" in client.tool("search_resources", query="x").header
    assert "`ocr` extra" in client.read("room://docs/a.pdf")["text"]
    install()("reorder point")
    text = serve(docs).read("room://docs/a.pdf")["text"]
    assert "[Read by OCR" in text and "reorder point" in text


def test_a_search_names_a_scan_that_is_being_read_and_later_finds_its_text(serve, docs, install):
    finish = install()
    client = serve(make(docs, {"a.pdf": documents.scanned_pdf(), "b.txt": "reorder point"}))
    header = client.tool("search_resources", query="reorder").header
    assert "OCR has not finished (1): room://docs/a.pdf" in header
    finish("reorder point")
    client.read("room://docs/a.pdf")
    assert (
        "a.pdf:5 (page 1): reorder point" in client.tool("search_resources", query="reorder").text
    )


def test_a_secret_in_a_scan_is_masked_and_its_picture_refused(serve, docs, install):
    install()(f"sent {TOKEN}")
    client = serve(make(docs, {"a.pdf": documents.scanned_pdf()}))
    text = client.read("room://docs/a.pdf")["text"]
    assert "sent" in text and TOKEN not in text
    for selector in ("page=1", "raw=1"):
        with pytest.raises(Refused, match="secret"):
            client.read(f"room://docs/a.pdf?{selector}")


def test_a_page_on_which_ocr_fails_says_so(serve, docs, install):
    install()("é")  # The stand-in cannot decode it.
    client = serve(make(docs, {"a.pdf": documents.scanned_pdf()}))
    assert "[OCR failed on this page" in client.read("room://docs/a.pdf")["text"]


@pytest.mark.skipif(not scans.is_installed(), reason="needs the `ocr` extra")
@pytest.mark.parametrize("degrees", [2, 90, 180])
def test_the_real_models_read_a_turned_scan_in_order(serve, docs, degrees):
    lines = ["The warehouse reorders every morning.", "Returns are counted on each Friday."]
    page, file = Image.new("L", (1200, 1200), 255), io.BytesIO()
    ImageDraw.Draw(page).text((150, 300), "\n\n".join(lines), font_size=36)
    page.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=255).save(file, "PDF", resolution=200)
    client = serve(make(docs, {"a.pdf": file.getvalue()}))
    while "not read this page yet" in (text := client.read("room://docs/a.pdf")["text"]):
        pass
    assert " ".join(lines) in " ".join(text.split())
