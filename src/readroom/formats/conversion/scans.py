"""Run OCR on a document's scanned pages in the background, one page at a time.

The document's text is rebuilt and cached after each page, so a caller can read partial results and
another process can resume. The metadata key "scans" lists the pages that still need OCR.
"""

import functools
import importlib.util

from readroom.core.errors import Changed, TransientError, Unreadable
from readroom.core.json import Json
from readroom.core.source import Body


class NoOcr:
    """Marks a `Call` that accepts the text recognised so far, and must not start OCR."""


@functools.cache
def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime")))


def read_next(kind: str, body: Body, metadata: Json) -> tuple[Json, bytes]:
    """Run OCR on the next scanned page, and return the document's new metadata and text."""
    from readroom.formats.conversion import worker

    number = metadata["scans"][0]
    try:
        runs = worker.run({"ocr": number}, body)[0]["runs"]
    except Unreadable as error:
        if isinstance(error, TransientError | Changed):
            raise
        runs = None
    recognized = {**metadata.get("recognized", {}), str(number): runs}
    metadata, text = worker.run({"kind": kind, "recognized": recognized}, body)
    return {**metadata, "recognized": recognized if metadata["scans"] else {}}, text
