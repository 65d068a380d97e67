"""A small cache that threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Hashable


class LruCache[Value]:
    """Drops what was least recently used once the total weight passes `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._items: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def drop(self, key: Hashable) -> None:
        with self._lock:
            if key in self._items:
                self._weight -= self._items.pop(key)[1]

    def put(self, key: Hashable, value: Value, weight: int = 1) -> None:
        """A key of None, which is the version of a body that has none, stores nothing."""
        if key is None or weight > self._capacity:
            return
        with self._lock:
            self._weight += weight - self._items.pop(key, (value, 0))[1]
            self._items[key] = (value, weight)
            while self._weight > self._capacity:
                self._weight -= self._items.popitem(last=False)[1][1]
