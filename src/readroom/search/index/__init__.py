"""The search index of a mounted folder or file: a cache that another process fills.

The index only suggests files. Each request checks it against the disk, and ignores it if damaged.
"""

import threading
import time
import weakref
from typing import TYPE_CHECKING, NamedTuple

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.source import Indexable, Inventory, Source
from readroom.core.threads import try_start
from readroom.search.index import launcher, storage, survey

if TYPE_CHECKING:
    import tantivy

_POLL_SECONDS = 0.05
_CATCH_UP_SHARE = 0.1  # Of what is ranked in memory.
_listed = weakref.WeakKeyDictionary[Source, threading.Event]()  # Set after a first inventory.


class IndexView(NamedTuple):
    """A source's current files compared with its search index. Valid for one request only.

    Each served file's key is in exactly one of `fresh`, `unindexed` and `scanned_only`.
    """

    searcher: "tantivy.Searcher | None"  # None if there is no index. It may hold stale keys.
    fresh: set[str]  # The keys whose indexed version is the file's present one.
    unindexed: list[str]  # New, changed or not reached yet, in the listing's order.
    scanned_only: dict[str, str]  # The kind of each file that is never indexed, as a plural.
    # Fresh keys that an exact search must open whatever the index says: a database, for its
    # tables, and a text that has a note or an omission to report.
    must_open: set[str]
    inventory: Inventory  # Every served file in order. Use it instead of listing the source again.
    problem: str  # Why the index is not being built although it is needed, or "".
    is_checked: bool = True  # If False, it can propose files but cannot rule any out.

    @property
    def rankable(self) -> int:
        """The number of files that a complete index would contain, for reporting coverage."""
        return len(self.fresh) + len(self.unindexed)

    def propose(self, query: str, limit: int) -> list[tuple[str, float]]:
        """Return (key, score) for the query's top `limit` files, omitting files that changed."""
        from readroom.search.ranking import engine

        found = engine.propose(self.searcher, query, limit) if self.searcher else []
        keyed = ((storage.source_key(key), score) for key, score in found)
        return [(key, score) for key, score in keyed if key in self.fresh]

    def may_hold(self, query: str) -> set[str] | None:
        """Return the keys of indexed files that may contain the query, or None if unknown."""
        from readroom.search.ranking import engine

        found = engine.may_hold(self.searcher, query) if self.searcher else None
        if found is None:
            return None
        return self.fresh.intersection(map(storage.source_key, found)) | self.must_open


type Views = dict[Indexable, IndexView]


def begin(source: Indexable) -> list[IndexView]:
    """Start a source's first comparison with its index, in a background thread.

    The returned list receives the `IndexView`, but stays empty if an earlier call started the
    comparison.
    """
    views, done = list[IndexView](), threading.Event()

    def compare() -> None:
        try:
            views.append(current(source, Call(), 0))
        finally:
            done.set()

    if _listed.setdefault(source, done) is done and not try_start(compare, "readroom-inventory"):
        done.set()
    return views


def promptly(source: Indexable, call: Call, seconds: float) -> IndexView:
    """Return the source's index view, unverified if the first folder scan outlasts `seconds`."""
    views = begin(source)
    if _listed[source].wait(seconds):
        return views[0] if views else current(source, call, 0)
    manifest, searcher = storage.Store.of(source.recipe()).read()
    return IndexView(
        searcher, set(manifest.stamps), [], {}, set(), Inventory([], {}, {}), "", False
    )


def is_built(source: Indexable) -> bool:
    store = storage.Store.of(source.recipe())
    return (store.path / "manifest").exists() and not launcher.of(store).is_running()


def current(source: Indexable, call: Call, seconds: float) -> IndexView:
    """Compare a source with its index, and start the builder if enough files are unindexed.

    Waits up to `seconds` for the builder if too many files are unindexed to rank in memory.
    """
    deadline, store = time.monotonic() + seconds, storage.Store.of(source.recipe())
    view, gone = _compare(source, store, call)
    size = sum(map(view.inventory.sizes.__getitem__, view.unindexed))
    backlog = max(len(view.unindexed) / limits.UNINDEXED_FILES, size / limits.UNINDEXED_BYTES)
    is_urgent, builder = backlog > 1, launcher.of(store)
    if is_urgent or gone or (view.searcher and backlog > _CATCH_UP_SHARE):
        builder.start(source.recipe(), is_urgent)
    if is_urgent and time.monotonic() < deadline and builder.is_running():
        while time.monotonic() < deadline and builder.is_running():
            call.check()
            call.progress("Indexing")
            time.sleep(_POLL_SECONDS)
        view, _ = _compare(source, store, call)
    return view._replace(problem=builder.problem if is_urgent and view.unindexed else "")


def _compare(source: Indexable, store: storage.Store, call: Call) -> tuple[IndexView, set[str]]:
    """Compare a source with its index. Return the view, and the indexed keys no longer served."""
    manifest, searcher = store.read()
    inventory, changed, gone = survey.take(source, manifest, call)
    fresh = inventory.stamps.keys() - changed.keys()
    kinds = {key: kind for key, kind in manifest.kinds.items() if key in fresh} | changed
    must_open = {key for key, kind in kinds.items() if kind in survey.INDEXED_KINDS}
    scanned_only = {key: kind for key, kind in kinds.items() if kind and key not in must_open}
    fresh.difference_update(scanned_only)
    unindexed = [key for key, kind in changed.items() if not kind]
    return IndexView(searcher, fresh, unindexed, scanned_only, must_open, inventory, ""), gone
