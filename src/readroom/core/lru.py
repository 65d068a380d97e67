"""A least-recently-used cache that threads can share."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable


class LruCache[Value]:
    """A cache that evicts the least recently used values when their weight exceeds `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._items: OrderedDict[Hashable, tuple[Value, int, float]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        """Return the value, or None if it is absent or has expired."""
        with self._lock:
            if key not in self._items:
                return None
            value, _, expires = self._items[key]
            if time.monotonic() >= expires:
                self._weight -= self._items.pop(key)[1]
                return None
            self._items.move_to_end(key)
            return value

    def drop(self, key: Hashable) -> None:
        with self._lock:
            if key in self._items:
                self._weight -= self._items.pop(key)[1]

    def put(self, key: Hashable, value: Value, weight: int = 1, ttl: float = math.inf) -> None:
        """Store a value for `ttl` seconds. Nothing is stored if `key` is None."""
        if key is None or weight > self._capacity or ttl <= 0:
            return
        with self._lock:
            self._weight += weight - self._items.pop(key, (value, 0))[1]
            self._items[key] = value, weight, time.monotonic() + ttl
            while self._weight > self._capacity:
                self._weight -= self._items.popitem(last=False)[1][1]
