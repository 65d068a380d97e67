"""Limit how many large replies are in memory at once, however slowly a client reads them."""

import contextlib
import threading

from readroom.core import limits
from readroom.core.call import Call


class LargeReadLimiter:
    """A semaphore that limits concurrent large reads. All of a server's requests share it."""

    def __init__(self) -> None:
        self._slots = threading.Semaphore(limits.LARGE_READS_RUNNING)
        self._holders: set[Call] = set()

    def acquire(self, call: Call) -> None:
        """Wait for a slot, which the call then holds until it is finished or cancelled."""

        def release() -> None:
            with contextlib.suppress(KeyError):  # It was both cancelled and finished.
                self._holders.remove(call)
                self._slots.release()

        if call not in self._holders:
            while not self._slots.acquire(timeout=0.25):
                call.check()
            self._holders.add(call)
            call.on_finish.append(release)
            call.on_cancel(release)
