"""Read the text in a picture of a page, with the `ocr` extra. It never uses the network."""

import cmath
import functools
import os
import statistics
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from readroom.formats.documents.pdf.model import Run

_SIDE = 2000  # Pixels. rapidocr shrinks anything larger.


def read(data: bytes, number: int) -> list[Run]:
    """Run OCR on one PDF page, and return its text runs, rotated so that most are horizontal."""
    with pdfium.PdfDocument(data) as document:
        page = document[number - 1]
        scale, middle = min(4, _SIDE / max(page.get_size())), complex(*page.get_size()) / 2
        found = _engine()(page.render(scale=scale, draw_annots=False).to_pil())
    if not found.txts:
        return []
    # A corner is x + yj from the middle of the page, so that multiplying turns it.
    boxes = [
        [(complex(*xy) / scale - middle).conjugate() for xy in box] for box in found.boxes.tolist()
    ]
    longest = sorted(range(len(boxes)), key=lambda at: -len(found.txts[at]))[:9]
    # Corners go clockwise from the top left, and a tall box reads downwards.
    sides = (max(b - a, d - a, key=abs) for a, b, _, d in (boxes[at] for at in longest))
    turn = cmath.rect(1, -statistics.median_low(map(cmath.phase, sides)))
    labels = (
        _engine().text_cls(_engine().crop_text_regions(found.img, found.boxes[longest])).cls_res
    )
    if sum(label == "180" and score > 0.9 for label, score in labels) > len(labels) / 2:
        turn = -turn
    runs = []
    for text, box in zip(found.txts, boxes, strict=True):
        corners = [corner * turn + middle for corner in box]
        xs, ys = [one.real for one in corners], [one.imag for one in corners]
        width, height = max(xs) - min(xs), max(ys) - min(ys)
        is_vertical = len(text) > 1 and height > 1.5 * width
        size = round(0.8 * (width if is_vertical else height), 1)
        runs.append(Run(text, min(xs), max(xs), min(ys), max(ys), size, is_vertical=is_vertical))
    # A box's height varies with its letters, and a change of size would end a paragraph.
    usual = statistics.median(run.size for run in runs)
    return [run._replace(size=usual) if run.size < 1.4 * usual else run for run in runs]


@functools.cache
def _engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or ONNX Runtime reports to its makers.
    # Each thread's stack and buffers count against the converter's memory limit.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    import rapidocr

    # Without a path, rapidocr downloads a model that is missing or altered.
    models = Path(rapidocr.__file__).parent / "models"
    paths = {
        f"{step}.model_path": str(max(models.glob(f"*_{step.lower()}_*.onnx")))
        for step in ("Det", "Cls", "Rec")
    }
    return rapidocr.RapidOCR(params={**paths, "EngineConfig.onnxruntime.intra_op_num_threads": 2})
