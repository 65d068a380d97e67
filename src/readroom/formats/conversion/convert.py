"""Convert a document or a compressed log into a body of text.

Concurrent callers share one conversion, which runs on its own thread and continues after a caller
times out. Content from a function or a bridged server is never cached on disk.
"""

import contextlib
import functools
import hashlib
import io
import math
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from typing import IO

from readroom.core import humanize, limits, log
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Changed, NotReady, TransientError, Unreadable
from readroom.core.files import FileBody
from readroom.core.json import Json
from readroom.core.lru import LruCache
from readroom.core.source import META_CONVERTED, Body, BodyView, MemoryBody
from readroom.core.threads import try_start
from readroom.formats import detect
from readroom.formats.conversion import cache, scans

type Result = tuple[Body, Json]  # The stored text and its metadata.
type Opener = Callable[[], Result | None]  # Each caller closes its own body.

# Failures, and texts that are not in the disk cache.
_in_memory: LruCache[Opener] = LruCache(limits.SNAPSHOT_BYTES)
_MEMORY_SECONDS = 600
_jobs: dict[Hashable, "_Job"] = {}


def text_of(body: Body, kind: str, call: Call) -> Body | None:
    """Return a body's converted text, or None to serve the original bytes. Closes `body`."""
    info, is_document = body.info, kind not in detect.COMPRESSIONS
    with contextlib.ExitStack() as closing:
        closing.enter_context(body)
        if is_document:
            _check_size(body)
        key = _key(body, kind)
        result = _cached(key, body)
        if result and result[1].get("scans") and not call.attached(scans.NoOcr):
            result[0].close()
            result = None
        job = None if result else _jobs.setdefault(key, _Job(key, kind, body, call))
        if job and job.body is body:
            closing.pop_all()  # The job closes it.
            job.start()
    if (result := job.wait(call) if job else result) is None:
        raise Unreadable("its text left the cache at once. Read it again.")
    stored, metadata = result
    if "binary" in metadata or metadata.get("is_declined"):
        stored.close()
        return None
    return BodyView(
        stored,
        metadata["size"],
        name=detect.inner_name(info.name),
        mime=detect.MARKDOWN if is_document else None,
        modified=info.modified,
        version=info.version and (kind, info.version, *metadata.get("scans", ())[:1]),
        is_utf8=is_document,
        encoding=info.encoding,
        is_generated=info.is_generated,
        ttl_ms=info.ttl_ms,
        meta={**(info.meta or {}), META_CONVERTED: kind},
        sections=metadata.get("sections", ()),
        bookmarks=metadata.get("bookmarks", ()),
        note=metadata.get("note", ""),
        omitted=detect.AWAITING_OCR if metadata.get("scans") else metadata.get("omitted", ""),
    )


def is_cached(body: Body) -> bool:
    """Return whether a body's converted text is available without running a converter."""
    if result := _cached(_key(body, detect.kind_of(body)), body):
        result[0].close()
    return bool(result)


def page_of(body: Body, number: int) -> Body:
    """Render one page of a PDF as a PNG body. Closes `body`."""
    from readroom.formats.conversion import worker

    with body:
        if detect.kind_of(body) != "pdf":
            raise BadRequest("?page= is for a PDF. For other text, use ?line=N&lines=M.")
        _check_size(body)
        picture = worker.run({"page": number}, body)[1]
    return MemoryBody(
        picture, "image/png", modified=body.info.modified, meta={META_CONVERTED: "pdf"}
    )


def image_of(body: Body, number: int) -> Body:
    """Return a document's Nth picture, or the text of the file embedded there. Closes `body`."""
    from readroom.formats.conversion import worker

    with body:
        if (kind := detect.kind_of(body)) not in detect.CONVERTERS:
            raise BadRequest("?image= is for a picture in a document. Read this without it.")
        _check_size(body)
        facts, content = worker.run({"kind": kind, "image": number}, body)
    return MemoryBody(
        content, facts["mime"], modified=body.info.modified, meta={META_CONVERTED: kind}
    )


def _check_size(body: Body) -> None:
    if body.size > limits.DOCUMENT_BYTES:
        limit = humanize.size(limits.DOCUMENT_BYTES)
        is_table = detect.kind_of(body) == "parquet"
        advice = "Use query_resources." if is_table else "Save it in smaller parts."
        raise Unreadable(f"the document is over the limit of {limit}. {advice}")


def _key(body: Body, kind: str | None) -> Hashable:
    return kind, body.info.encoding, body.info.version or _digest(body)


def _digest(body: Body) -> Hashable:
    """Hash a body's bytes, to serve as the cache key of a body that has no version."""
    digest = hashlib.sha256()
    for offset in range(0, body.size, limits.MIB):
        digest.update(body.read(offset, limits.MIB))
    return digest.digest()


def _cached(key: Hashable, body: Body) -> Result | None:
    if opener := _in_memory.get(key):
        return opener()
    return cache.load(key) if body.info.version else None


class _Job:
    """One conversion on a background thread, which any number of callers can wait for."""

    def __init__(self, key: Hashable, kind: str, body: Body, call: Call) -> None:
        self._key, self._kind, self.body = key, kind, body
        self._done = threading.Event()
        has_room = call.deadline == math.inf or len(_jobs) < limits.OCR_DOCUMENTS
        self._runs_ocr = has_room and not call.attached(scans.NoOcr)
        self._ocr_began = math.inf
        self._open: Opener = _failure("its conversion failed. The server's stderr has the details.")

    def start(self) -> None:
        if not try_start(self._run, "readroom-convert"):
            self._run()

    def wait(self, call: Call) -> Result | None:
        while not self._done.is_set():
            call.check()
            # A search has a deadline and other files to get to, so it does not wait for OCR.
            patience = limits.OCR_WAIT_SECONDS if call.deadline == math.inf else 0
            if time.monotonic() >= self._ocr_began + patience:
                break
            call.progress(f"Converting {humanize.one_line(self.body.info.name, 100)}")
            if not self._done.wait(0.1) and time.monotonic() > call.deadline:
                raise NotReady
        return self._open()

    def _run(self) -> None:
        try:
            with self.body:
                self._open = self._convert()
                while self._runs_ocr and (result := self._open()):
                    result[0].close()
                    if not result[1].get("scans"):
                        break
                    self._ocr_began = min(self._ocr_began, time.monotonic())
                    converted = scans.read_next(self._kind, self.body, result[1])
                    self._open = self._store(functools.partial(_copy, *converted))
        except (Changed, TransientError) as error:
            self._open = _failure(str(error))
        except Unreadable as error:
            self._open = self._memoize(_failure(str(error)), limits.KIB)
        except OSError as error:
            self._open = _failure(f"its text cannot be stored: {error.strerror}. Free some space.")
        except Exception:
            log.warn(f"converting {self.body.info.name} failed", trace=True)
        finally:
            del _jobs[self._key]
            self._done.set()

    def _convert(self) -> Opener:
        body, is_log = self.body, self._kind in detect.COMPRESSIONS
        if result := _cached(self._key, body):  # Only its OCR is left to do.
            result[0].close()
            return functools.partial(_cached, self._key, body)
        if is_log:
            from readroom.formats.conversion import decompress

            limit = limits.REPLY_BYTES if body.info.is_generated else limits.EXPANDED_BYTES
            write: cache.Writer = functools.partial(decompress.expand, body, self._kind, limit)
        else:
            from readroom.formats.conversion import worker

            job: Json = {"kind": self._kind, "recognized": {} if scans.is_installed() else None}
            write = functools.partial(_copy, *worker.run(job, body))
        return self._store(write)

    def _store(self, write: cache.Writer) -> Opener:
        body, is_log = self.body, self._kind in detect.COMPRESSIONS
        file = body.stored_in or body
        source = file if isinstance(file, FileBody) else None
        if body.info.version and cache.store(self._key, write, source):
            return functools.partial(cache.load, self._key)
        if is_log and not body.info.is_generated:
            return self._memoize(_TemporaryEntry(write).open, limits.SNAPSHOT_BYTES // 3)
        out = io.BytesIO()
        metadata = {**write(out), "size": out.tell()}
        result = MemoryBody(out.getvalue()), metadata
        weight = min(out.tell() + limits.KIB, limits.SNAPSHOT_BYTES)
        return self._memoize(lambda: result, weight)

    def _memoize(self, opener: Opener, weight: int) -> Opener:
        _in_memory.put(self._key, opener, weight, ttl=_MEMORY_SECONDS)
        return opener


class _TemporaryEntry:
    """A temporary file that holds a log's text when the disk cache cannot be written."""

    def __init__(self, write: cache.Writer) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        cache.write_entry(self._file, write)

    def open(self) -> Result | None:
        return cache.open_entry(os.dup(self._file.fileno()))


def _copy(metadata: Json, text: bytes, out: IO[bytes]) -> Json:
    out.write(text)
    return metadata


def _failure(reason: str) -> Opener:
    def fail() -> None:
        raise Unreadable(reason)

    return fail
