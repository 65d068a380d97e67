"""The text of a document or a compressed log, as a body.

A conversion runs on its own thread, once however many callers wait for it, and goes on when a
caller runs out of time. What is generated or bridged is never written to the cache on disk.
"""

import functools
import hashlib
import io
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
from readroom.core.json import Json
from readroom.core.lru import LruCache
from readroom.core.source import Body, BodyView, MemoryBody
from readroom.core.threads import try_start
from readroom.formats import detect
from readroom.formats.conversion import cache

META_CONVERTED = "readroom/converted"

type Made = tuple[Body, Json]
type Opener = Callable[[], Made | None]  # Each caller closes its own body.

# Texts that the disk does not hold, and failures, for a while.
_held: LruCache[Opener] = LruCache(limits.SNAPSHOT_BYTES)
_HELD_SECONDS = 600
_jobs: dict[Hashable, "_Job"] = {}


def _converted(original: Body, kind: str, made: Made) -> Body:
    """Return the stored text as a body that stands in for the original."""
    (stored, facts), info = made, original.info
    is_document = kind not in detect.COMPRESSIONS.values()
    return BodyView(
        stored,
        facts["size"],
        name=detect.inner_name(info.name),
        mime=detect.MARKDOWN if is_document else None,
        modified=info.modified,
        version=info.version and (kind, info.version),
        is_utf8=is_document,
        encoding=info.encoding,
        is_generated=info.is_generated,
        ttl_ms=info.ttl_ms,
        meta={**(info.meta or {}), META_CONVERTED: kind},
        sections=facts.get("sections", ()),
    )


def text_of(body: Body, kind: str, call: Call) -> Body | None:
    """Takes over the body. None if it holds no text after all."""
    made = None
    try:
        is_log = kind in detect.COMPRESSIONS.values()
        if not is_log:
            _check_size(body)
        key = kind, body.info.encoding, body.info.version or _identity(body)
        made = _known(key, body)
        job = None if made else _jobs.setdefault(key, _Job(key, kind, body))
    except BaseException:
        body.close()
        raise
    if job and job.body is body:
        job.start()
    else:
        body.close()
    made = made or (job.wait(call) if job else None)
    if made is None:
        raise Unreadable("its text left the cache at once. Read it again.")
    if "error" in made[1] or "binary" in made[1]:
        made[0].close()
        if "binary" in made[1]:
            return None
        raise Unreadable(made[1]["error"])
    return _converted(body, kind, made)


def page_of(body: Body, number: int) -> Body:
    from readroom.formats.conversion import pool

    with body:
        if detect.kind_of(body) != "pdf":
            raise BadRequest("?page= is for a PDF. For other text, use ?line=N&lines=M.")
        _check_size(body)
        picture = pool.run({"page": number}, body)[1]
    return MemoryBody(
        picture, "image/png", modified=body.info.modified, meta={META_CONVERTED: "pdf"}
    )


def _check_size(body: Body) -> None:
    if body.size > limits.DOCUMENT_BYTES:
        limit = humanize.size(limits.DOCUMENT_BYTES)
        raise Unreadable(f"the document is over the limit of {limit}. Save it in smaller parts.")


def _identity(body: Body) -> Hashable:
    """For a body that is generated, or too new to have a version."""
    digest = hashlib.sha256()
    for offset in range(0, body.size, limits.MIB):
        digest.update(body.read(offset, limits.MIB))
    return digest.digest()


def _known(key: Hashable, body: Body) -> Made | None:
    if held := _held.get(key):
        return held()
    return cache.load(key) if body.info.version else None


class _Job:
    def __init__(self, key: Hashable, kind: str, body: Body) -> None:
        self._key, self._kind, self.body = key, kind, body
        self._done = threading.Event()
        self._open: Opener = _failure("its conversion failed. The server's stderr has the details.")

    def start(self) -> None:
        if not try_start(self._run, "readroom-convert"):
            self._run()

    def wait(self, call: Call) -> Made | None:
        while not self._done.is_set():
            call.check()
            call.progress(f"Converting {humanize.one_line(self.body.info.name, 100)}")
            if not self._done.wait(0.1) and time.monotonic() > call.deadline:
                raise NotReady
        return self._open()

    def _run(self) -> None:
        try:
            with self.body:
                self._open = self._make()
        except (Changed, TransientError) as error:
            self._open = _failure(str(error))
        except Unreadable as error:
            self._open = self._hold(_failure(str(error)), limits.KIB)
        except OSError as error:
            self._open = _failure(f"its text cannot be stored: {error.strerror}. Free some space.")
        except Exception:
            log.warn(f"converting {self.body.info.name} failed", trace=True)
        finally:
            del _jobs[self._key]
            self._done.set()

    def _make(self) -> Opener:
        body, is_log = self.body, self._kind in detect.COMPRESSIONS.values()
        if is_log:
            from readroom.formats.conversion import decompress

            most = limits.REPLY_BYTES if body.info.is_generated else limits.EXPANDED_BYTES
            write: cache.Writer = functools.partial(decompress.expand, body, self._kind, most)
        else:
            from readroom.formats.conversion import pool

            write = functools.partial(_copy, *pool.run({"kind": self._kind}, body))
        if body.info.version and cache.store(self._key, write):
            return functools.partial(cache.load, self._key)
        if is_log and not body.info.is_generated:
            spare = _Spare(write)
            return self._hold(spare.open, limits.SNAPSHOT_BYTES // 3)
        out = io.BytesIO()
        facts = {**write(out), "size": out.tell()}
        made = MemoryBody(out.getvalue()), facts
        return self._hold(lambda: made, min(made[0].size + limits.KIB, limits.SNAPSHOT_BYTES))

    def _hold(self, opener: Opener, weight: int) -> Opener:
        _held.put(self._key, opener, weight, ttl=_HELD_SECONDS)
        return opener


class _Spare:
    """A nameless file in place of the cache, which goes when it is forgotten."""

    def __init__(self, write: cache.Writer) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        cache.fill(self._file, write)

    def open(self) -> Made | None:
        return cache.opened(os.dup(self._file.fileno()))


def _copy(facts: Json, text: bytes, out: IO[bytes]) -> Json:
    out.write(text)
    return facts


def _failure(reason: str) -> Opener:
    return lambda: (MemoryBody(b""), {"error": reason})
