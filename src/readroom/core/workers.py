"""Threads for requests: started when needed, and never in the way of the process's exit."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Workers:
    """`concurrent.futures` would add its import to every start, and joins its threads at exit."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._threads = self._jobs = 0
        self._queue: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._changed = threading.Condition(threading.Lock())

    @property
    def jobs(self) -> int:
        """Running or waiting."""
        return self._jobs

    def submit(self, job: Callable[[], object]) -> None:
        """The job must not raise."""
        with self._changed:
            self._jobs += 1
            grow = self._threads < min(self._jobs, self._most)
            self._threads += grow
        if grow:
            threading.Thread(target=self._work, name="readroom-worker", daemon=True).start()
        self._queue.put(job)

    def finish(self) -> None:
        """Wait for every job, then let the threads go."""
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs)
            for _ in range(self._threads):
                self._queue.put(None)
            self._threads = 0

    def _work(self) -> None:
        while job := self._queue.get():
            try:
                job()
            finally:
                del job
                with self._changed:
                    self._jobs -= 1
                    if not self._jobs:
                        self._changed.notify_all()
