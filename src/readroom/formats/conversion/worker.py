"""Convert documents in worker processes, so that a crash or a hang costs only that document."""

import threading

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.core.source import Body
from readroom.core.worker import Pool

_PROCESSES = 2
_ADVICE = "Save it again, or in smaller parts."
_pool = Pool("its converter", _ADVICE, _PROCESSES, limits.CONVERTER_MEMORY_BYTES)
_loaded = threading.Semaphore(_PROCESSES)  # A document that waits its turn is not yet in memory.
# OCR has a process of its own, so that other documents do not wait behind it.
_ocr = Pool("its OCR", _ADVICE, 1, limits.CONVERTER_MEMORY_BYTES), threading.Semaphore()


def run(job: Json, body: Body) -> tuple[Json, bytes]:
    """Send a job and a document to a worker process, and return its metadata and output."""
    pool, loaded = _ocr if "ocr" in job else (_pool, _loaded)
    with loaded:
        return pool.run(limits.CONVERSION_SECONDS, _run_job, Call(), job, body.read(0, body.size))


def _run_job(call: Call, job: Json, data: bytes) -> tuple[Json, bytes]:
    from readroom.formats import documents

    if "ocr" in job:
        from readroom.formats.documents.pdf import ocr

        return {"runs": ocr.read(data, job["ocr"])}, b""
    if "page" in job:
        return {}, documents.render_page(data, job["page"])
    if "image" in job:
        from readroom.formats.documents import embedded

        mime, content = embedded.extract(job["kind"], data, job["image"])
        return {"mime": mime}, content
    facts = documents.convert(job["kind"], data, job["recognized"])._asdict()
    markdown = facts.pop("markdown")
    return facts, markdown.encode("utf-8", "replace")
