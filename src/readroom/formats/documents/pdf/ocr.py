"""Read the text in a picture of a page, with the `ocr` extra. It never uses the network."""

import functools
import math
import os
import statistics
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from readroom.formats.documents.pdf.model import Run

_SIDE = 2000  # Pixels. rapidocr shrinks anything larger.


def read(data: bytes, number: int) -> list[Run]:
    """Return the lines that are recognised on a page, with its skew taken out."""
    with pdfium.PdfDocument(data) as document:
        page = document[number - 1]
        scale, head = min(4, _SIDE / max(page.get_size())), page.get_height()
        found = _engine()(page.render(scale=scale, draw_annots=False).to_pil())
    if not found.txts:
        return []
    # A corner is x + yj, so that multiplying turns it. They go clockwise from the top left.
    boxes = [[complex(x, -y) / scale for x, y in box] for box in found.boxes.tolist()]
    tops = sorted((box[1] - box[0] for box in boxes), key=abs)[len(boxes) // 2 :]
    skew = statistics.median(math.atan2(top.imag, top.real) for top in tops)
    turn, runs = complex(math.cos(skew), -math.sin(skew)), []
    for text, box in zip(found.txts, boxes, strict=True):
        xs, ys = [(one * turn).real for one in box], [(one * turn).imag + head for one in box]
        width, height = max(xs) - min(xs), max(ys) - min(ys)
        is_vertical = len(text) > 1 and height > 1.5 * width
        size = 0.8 * (width if is_vertical else height)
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
