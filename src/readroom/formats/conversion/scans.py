"""Run OCR on a document's scanned pages in the background, one page at a time.

The text is made and cached again after each page, so a caller can have what there is so far, and
another process can go on from there. Its metadata lists the "scans" that are left.
"""

import functools
import importlib.util

from readroom.core.errors import Changed, TransientError, Unreadable
from readroom.core.json import Json
from readroom.core.source import Body


class NoOcr:
    """Attached to a call that takes the text as it is, and starts no OCR."""


@functools.cache
def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime")))


def read_next(kind: str, body: Body, metadata: Json) -> tuple[Json, bytes]:
    """Recognise the first page that is left, and return the new metadata and text."""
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
