"""Update a search index in steps that each leave it usable. Runs as the builder process."""

import contextlib
import errno
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import tantivy

from readroom.catalog.catalog import open_converted
from readroom.core import atomic, humanize, limits
from readroom.core.call import Call
from readroom.core.errors import ReadroomError, TransientError
from readroom.core.filter import Filter
from readroom.core.source import Entry, Indexable, IsFolder, Recipe
from readroom.formats import detect, mime
from readroom.formats.conversion.scans import NoOcr
from readroom.formats.text import Text
from readroom.search.index import storage, survey
from readroom.search.index.storage import Manifest, Store
from readroom.search.ranking import engine
from readroom.search.summary import binary_kind

type Report = Callable[[int, int], object]  # Takes the files done, and the files to do.

_HEAP_BYTES = 64 * limits.MIB
_STEP_CHARACTERS = 32_000_000  # This bounds the text that waits in tantivy's queue.
_FIRST_STEP_SECONDS = 0.5
_CLOCK_TICK_SECONDS = 2.1
_LOCK_ATTEMPTS = 5  # A server holds the lock for a moment to learn whether it is free.


class Stopped(Exception):
    """Raised by a progress callback to stop the build. The files indexed so far are kept."""


def build(store: Store, recipe: Recipe, report: Report) -> bool:
    """Update a search index. Return False if another process is already updating it."""
    store.create(recipe.path)
    for _ in range(_LOCK_ATTEMPTS):
        with store.lock() as lock:
            if lock:
                storage.prune(store)
                # tantivy's commit replaces a file that searches read. A retry keeps earlier steps.
                atomic.retrying(partial(_run, store, lock, recipe, report), ValueError)
                return True
        time.sleep(0.02)
    return False


def _run(store: Store, lock: os.stat_result, recipe: Recipe, report: Report) -> None:
    _Build(store, lock, recipe.make(), report).run()


class _Build:
    def __init__(
        self, store: Store, lock: os.stat_result, source: Indexable, report: Report
    ) -> None:
        self._store, self._lock, self._source, self._report = store, lock, source, report
        manifest, searcher = store.read()
        if searcher is None:  # Start again with an empty index.
            (store.path / "manifest").unlink(missing_ok=True)
            shutil.rmtree(terms := store.path / "terms", ignore_errors=True)
            terms.mkdir(exist_ok=True)
            tantivy.Index(engine.schema(), str(terms), reuse=False)
        self._manifest = Manifest(dict(manifest.stamps), dict(manifest.kinds))
        self._index = store.open()
        self._found = survey.take(source, manifest, Call())
        self._began = time.monotonic()

    def run(self) -> None:
        stamps, kinds = self._manifest
        inventory, changed, gone = self._found
        retried = {key for key, kind in kinds.items() if kind == survey.UNAVAILABLE} - gone
        todo = {key: inventory.stamps[key] for key in (*changed, *retried)}
        outdated = stamps.keys() & todo | gone
        stamps.update(dict.fromkeys([*todo, *gone]))
        self._store.write(self._manifest)
        self._add(todo, outdated)
        if gone:
            # tantivy only marks a document as deleted. Its terms leave the disk with its segment,
            # which goes once the other files in it have been added again.
            moved = {key: stamp for key in self._beside(gone) if (stamp := stamps.get(key))}
            self._add(moved, set())
            for key in gone:
                del stamps[key]
                kinds.pop(key, None)
            self._save()

    def _add(self, todo: dict[str, int], outdated: set[str]) -> None:
        """Remove `outdated` from the index, and add the files in `todo` (key to change stamp)."""
        stamps, kinds = self._manifest
        writer = self._index.writer(_HEAP_BYTES, 1)
        for key in outdated:
            writer.delete_documents_by_term("key", storage.stored_key(key))
        characters, commit_at = 0, time.monotonic() + _FIRST_STEP_SECONDS
        listed = self._source.entries(Filter(), "", Call()) if todo else ()
        try:
            for done, entry in enumerate(entry for entry in listed if entry.key in todo):
                self._report(done, len(todo))
                key = entry.key
                stamp = survey.schema_stamp(self._source, key) if entry.is_container else todo[key]
                text, kind = self._read(entry)
                if stamps[key] is not None:
                    writer.delete_documents_by_term("key", storage.stored_key(key))
                if text is not None:
                    characters += len(text)
                    for document in engine.documents(storage.stored_key(key), entry.name, text):
                        writer.add_document(document)
                stamps[key] = stamp
                kinds.pop(key, None)
                if kind:
                    kinds[key] = kind
                if characters > _STEP_CHARACTERS or time.monotonic() > commit_at:
                    self._commit(writer)
                    elapsed = time.monotonic() - self._began
                    characters, commit_at = 0, time.monotonic() + max(1, elapsed / 2)
        except Stopped:
            self._commit(writer)
            raise
        self._commit(writer)
        writer.wait_merging_threads()

    def _read(self, entry: Entry) -> tuple[str | None, str]:
        """Return a file's masked text (None if it is not indexable) and its `survey` category."""
        if not entry.is_container and self._found.changed.get(entry.key) == survey.LARGE:
            return None, survey.LARGE
        if not entry.is_container and entry.version() is None:
            # It is so new that a write could still leave its stamp as it is.
            time.sleep(max(0, self._began + _CLOCK_TICK_SECONDS - time.monotonic()))
        call = Call()
        call.attach(NoOcr())
        try:
            with open_converted(lambda: entry.open(self._source, call), call) as body:
                if not (found := mime.kind_of(body)).is_text:
                    return None, binary_kind(found.mime)
                if body.info.omitted == detect.AWAITING_OCR:  # Its text is going to change.
                    return None, survey.UNAVAILABLE
                if survey.is_large(entry.key, body.size):
                    return None, survey.LARGE
                text = Text(body, call)
                content = text.decode(body.read(text.start.offset, body.size), text.start)[0]
                has_notes = text.notes or body.info.omitted or detect.is_from_html(body)
                kind = survey.WITH_NOTES if has_notes else ""
                return content, survey.DATABASE if entry.is_container else kind
        except TransientError:
            return None, survey.UNAVAILABLE
        except IsFolder:
            return None, survey.ARCHIVE
        except ReadroomError:
            return None, survey.UNREADABLE

    def _beside(self, gone: set[str]) -> Iterator[str]:
        """Yield the keys of all files that share a tantivy segment with a deleted file."""
        self._index.reload()
        searcher = self._index.searcher()
        for number, segment in enumerate(self._store.segments()):
            if segment["deletes"]:
                addresses = (tantivy.DocAddress(number, at) for at in range(segment["max_doc"]))
                keys = {storage.source_key(searcher.doc(at)["key"][0]) for at in addresses}
                yield from keys if keys & gone else ()

    def _commit(self, writer: tantivy.IndexWriter) -> None:
        self._check_lock()
        writer.commit()
        self._save()
        if storage.size_of(self._store.path) > limits.INDEX_BYTES:
            limit = humanize.size(limits.INDEX_BYTES)
            raise OSError(errno.EFBIG, f"it is over {limit}, so leave files out with --exclude")
        storage.prune(self._store)

    def _save(self) -> None:
        self._check_lock()
        self._store.write(self._manifest)

    def _check_lock(self) -> None:
        """Raise if the index was deleted, since another builder may have begun in its place."""
        if not os.path.samestat(self._lock, os.stat(self._store.path / "lock")):
            raise OSError(errno.ENOENT, "it was deleted while it was being built")


def _stop_if_orphaned(done: int, total: int) -> None:
    with contextlib.suppress(BlockingIOError):
        if not os.read(0, 1):
            raise Stopped


def _main() -> None:
    """Build the index described on stdin, stopping early if the parent process closes stdin."""
    if sys.platform != "win32":
        os.nice(10)
    store, recipe = pickle.load(sys.stdin.buffer)
    os.set_blocking(0, False)
    with contextlib.suppress(Stopped):
        build(store, recipe, _stop_if_orphaned)


if __name__ == "__main__":
    _main()
