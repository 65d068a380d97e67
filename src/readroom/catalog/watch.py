"""Notify listeners when a resource or a list changes.

One thread polls the sources' version tokens. Changes within one poll come as one notice, and the
thread sleeps in proportion to its work, so a large mount slows notices and not requests.
"""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator

from readroom.catalog.catalog import Catalog
from readroom.core import limits, log, selectors, uris
from readroom.core.errors import BadRequest, ReadroomError, TransientError
from readroom.core.source import Source, Watchable
from readroom.core.threads import try_start

_TICK_SECONDS = 0.1
_PAUSE_FACTOR = 20
_LONG_PAUSE_SECONDS = 2  # Past this, notices matter more than an idle processor.
_LEAST_PAUSE_FACTOR = 4


class Listener:
    """One client's subscriptions, and the callbacks that notify it."""

    def __init__(
        self, on_update: Callable[[str], object], on_list_change: Callable[[str], object]
    ) -> None:
        self.on_update, self.on_list_change = on_update, on_list_change
        self.versions: dict[str, Hashable] = {}  # By URI, as the listener spelled it.
        self.lists: set[str] = set()  # "resources", "tools" or "prompts"
        self.lock = threading.Lock()  # Notifications wait while this lock is held.


class Watcher:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._listeners: set[Listener] = set()
        self._list_polls: dict[Source, Iterator[bool]] | None = None  # None until needed.
        self._lock = threading.Lock()
        self._running = False
        self._subscriptions = 0
        self._acquired: set[str] = set()  # URIs for which a source may be holding state.
        self._announced: set[str] = set()
        self._announced_lists: set[str] = set()

    def announce(self, uri: str) -> None:
        """Make the next poll notify a URI's subscribers even if it is unchanged. Never blocks."""
        with self._lock:
            if self._running:
                self._announced.add(uris.canonical(uri))

    def announce_list(self, name: str) -> None:
        with self._lock:
            if self._running:
                self._announced_lists.add(name)

    def subscribe(self, listener: Listener, uri: str) -> None:
        """Notify a listener whenever a resource changes. The resource need not exist yet."""
        version = self._catalog.version(uri)
        with self._lock:
            self._acquired.add(uri)  # So it is released even if the subscription is refused.
            self._add(listener)
            if self._subscriptions >= limits.SUBSCRIPTIONS and uri not in listener.versions:
                raise BadRequest(
                    f"There are already {limits.SUBSCRIPTIONS:,} subscriptions. End some first."
                )
            self._subscriptions += uri not in listener.versions
            listener.versions[uri] = version
            if uris.canonical(uri) == uris.INDEX:
                self._start_list_polls()

    def unsubscribe(self, listener: Listener, uri: str) -> None:
        with self._lock:
            self._subscriptions -= uri in listener.versions
            listener.versions.pop(uri, None)

    def follow_lists(self, listener: Listener, names: Collection[str]) -> None:
        with self._lock:
            if "resources" in names:
                self._start_list_polls()
            listener.lists.update(names)
            self._add(listener)

    def remove(self, listener: Listener) -> None:
        with self._lock:
            self._listeners.discard(listener)
            self._subscriptions -= len(listener.versions)
            listener.versions.clear()

    def _start_list_polls(self) -> None:
        if self._list_polls is None:
            self._list_polls = {}
            self._list_changed()  # The first poll is the baseline for later ones.

    def _add(self, listener: Listener) -> None:
        self._running = self._running or try_start(self._run, "readroom-watch")
        if not self._running:
            raise TransientError("The server cannot start a thread to look for changes. Try again.")
        self._listeners.add(listener)

    def _run(self) -> None:
        pause = _TICK_SECONDS
        while True:
            time.sleep(pause)
            with self._lock:
                self._release_unwanted()
                if not self._listeners:
                    self._running, self._list_polls = False, None
                    return
            began = time.thread_time()
            try:
                self._poll()
            except Exception:  # Such as no memory. Every subscription depends on this thread.
                log.warn("a look for changes failed", trace=True)
            work = time.thread_time() - began
            pause = min(work * _PAUSE_FACTOR, _LONG_PAUSE_SECONDS)
            pause = max(pause, work * _LEAST_PAUSE_FACTOR, _TICK_SECONDS)

    def _release_unwanted(self) -> None:
        wanted = {uri for listener in self._listeners for uri in listener.versions}
        if unwanted := self._acquired - wanted:
            spellings = set(map(uris.canonical, wanted))
            for uri in unwanted:
                if uris.canonical(uri) not in spellings:
                    self._catalog.release(uri)
        self._acquired = wanted

    def _poll(self) -> None:
        with self._lock:
            announced, self._announced = self._announced, set()
            lists, self._announced_lists = self._announced_lists, set()
            listeners = list(self._listeners)
        if self._list_changed() or "resources" in lists:
            lists.add("resources")
            announced.add(uris.INDEX)
        versions: dict[str, Hashable] = {}
        for listener in listeners:
            for uri, before in listener.versions.copy().items():
                if uri not in versions:
                    versions[uri] = self._version(uri, before)
                is_announced = announced and uris.canonical(selectors.strip(uri)) in announced
                has_changed = is_announced or versions[uri] != before
                if has_changed and self._record(listener, uri, versions[uri]):
                    with listener.lock:
                        listener.on_update(uri)
        for listener in listeners:
            if listener in self._listeners:
                for name in lists & listener.lists:
                    with listener.lock:
                        listener.on_list_change(name)

    def _record(self, listener: Listener, uri: str, version: Hashable) -> bool:
        """Record the version that a listener has seen. Return False if it has unsubscribed."""
        with self._lock:
            still_wanted = listener in self._listeners and uri in listener.versions
            if still_wanted:
                listener.versions[uri] = version
            return still_wanted

    def _version(self, uri: str, before: Hashable) -> Hashable:
        try:
            return self._catalog.version(uri)
        except ReadroomError:
            return before

    def _list_changed(self) -> bool:
        changed = False
        if self._list_polls is None:
            return False
        for source in list(self._catalog.served):
            if not isinstance(source, Watchable):
                continue
            try:
                if source not in self._list_polls:
                    self._list_polls[source] = source.list_changes()
                changed |= next(self._list_polls[source], False)
            except OSError as error:
                log.warn(f"could not look for changes in {source.summary()}: {error}")
                self._list_polls.pop(source, None)
        return changed
