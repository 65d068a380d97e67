"""Tell listeners when a resource or the list changes.

One thread compares the sources' version tokens. Changes within one look come as one notice, and
the thread rests in proportion to its work, so a large mount slows notices and not requests.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator

from readroom.catalog.catalog import Catalog
from readroom.core import limits, log
from readroom.core.errors import BadRequest, ReadroomError

_TICK_SECONDS = 0.1
_REST_FACTOR = 20


class Listener:
    def __init__(
        self, on_update: Callable[[str], object], on_list_change: Callable[[], object]
    ) -> None:
        self.on_update, self.on_list_change = on_update, on_list_change
        self.versions: dict[str, Hashable] = {}  # By URI, as the listener spelled it.
        self.wants_list = False
        self.lock = threading.Lock()  # Holding it holds back notices.


class Watcher:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._listeners: set[Listener] = set()
        self._lists: list[Iterator[bool]] = []
        self._lock = threading.Lock()
        self._running = False

    def subscribe(self, listener: Listener, uri: str) -> None:
        """The resource need not exist yet."""
        version = self._catalog.version(uri)
        with self._lock:
            held = sum(len(other.versions) for other in self._listeners)
            if held >= limits.SUBSCRIPTIONS and uri not in listener.versions:
                raise BadRequest(
                    f"There are already {limits.SUBSCRIPTIONS:,} subscriptions. End some first."
                )
            listener.versions[uri] = version
            self._add(listener)

    def unsubscribe(self, listener: Listener, uri: str) -> None:
        with self._lock:
            listener.versions.pop(uri, None)

    def follow_list(self, listener: Listener) -> None:
        with self._lock:
            if not self._lists:
                self._lists = [source.list_changes() for source in self._catalog.served]
                self._list_changed()  # The first look is what later ones are compared with.
            listener.wants_list = True
            self._add(listener)

    def remove(self, listener: Listener) -> None:
        with self._lock:
            self._listeners.discard(listener)

    def _add(self, listener: Listener) -> None:
        self._listeners.add(listener)
        if not self._running:
            self._running = True
            threading.Thread(target=self._run, name="readroom-watch", daemon=True).start()

    def _run(self) -> None:
        rest = _TICK_SECONDS
        while True:
            time.sleep(rest)
            with self._lock:
                listeners = list(self._listeners)
                if not listeners:
                    self._running, self._lists = False, []
                    return
            began = time.thread_time()
            self._look(listeners)
            rest = max(_TICK_SECONDS, (time.thread_time() - began) * _REST_FACTOR)

    def _look(self, listeners: list[Listener]) -> None:
        versions: dict[str, Hashable] = {}
        for listener in listeners:
            for uri, before in listener.versions.copy().items():
                if uri not in versions:
                    versions[uri] = self._version(uri, before)
                if versions[uri] != before and self._record(listener, uri, versions[uri]):
                    with listener.lock:
                        listener.on_update(uri)
        if self._list_changed():
            for listener in listeners:
                if listener.wants_list and listener in self._listeners:
                    with listener.lock:
                        listener.on_list_change()

    def _record(self, listener: Listener, uri: str, version: Hashable) -> bool:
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
        for at, source in enumerate(self._catalog.served[: len(self._lists)]):
            try:
                changed |= next(self._lists[at], False)
            except OSError as error:
                log.warn(f"could not look for changes in {source.summary()}: {error}")
                self._lists[at] = source.list_changes()
        return changed
