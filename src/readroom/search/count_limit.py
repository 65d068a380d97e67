"""When to stop counting the matches that no longer fit on a page."""

import time

from readroom.core import limits


class CountLimit:
    """Tracks the work and time spent counting matches. Large files may take up to `seconds`.

    A fixed amount of work is always done, so that small totals are exact on a busy machine too.
    """

    _STEPS, _BYTES = 250, 8 * limits.MIB
    PAGE_STEPS = 10  # A page of rows takes far longer than a file.

    def __init__(self, seconds: float) -> None:
        self._began, self._seconds = time.monotonic(), seconds
        self._began_working = time.thread_time()
        self.steps = self.bytes = 0

    @property
    def is_late(self) -> bool:
        return time.monotonic() - self._began > limits.COUNT_SECONDS

    def is_reached(self) -> bool:
        """Return whether counting should stop before the next resource."""
        return (self.steps > self._STEPS and self.is_late) or self.cannot_afford(0)

    def cannot_afford(self, size: int) -> bool:
        """Return whether counting in `size` more bytes would take too long at the current rate."""
        if self.bytes < self._BYTES or not self.is_late:
            return False
        # The pace is in processor time, so that a busy moment does not spoil the forecast.
        forecast = (time.thread_time() - self._began_working) * (1 + size / self.bytes)
        return forecast > self._seconds or time.monotonic() - self._began > 2 * self._seconds
