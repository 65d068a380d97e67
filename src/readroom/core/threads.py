"""A pool of daemon threads, which start on demand and never delay the process's exit."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class Workers:
    """A thread pool, used since `concurrent.futures` imports slowly and joins threads at exit."""

    def __init__(self, max_threads: int) -> None:
        self.jobs = 0  # Running or queued.
        self._threads, self._max_threads = 0, max_threads
        self._queue: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._idle = threading.Condition(self._lock)

    def submit(self, job: Callable[[], object]) -> None:
        """Run `job`, which must not raise, in the pool, or inline if no thread can be started."""
        with self._lock:
            self.jobs += 1
            if self._threads < min(self.jobs, self._max_threads):
                self._threads += try_start(self._work)
            if self._threads:
                self._queue.put(job)
                return
        self._run(job)

    def finish(self) -> None:
        """Wait for every job, then end the threads."""
        with self._idle:
            while self.jobs:
                self._idle.wait(1)  # In steps, because an endless wait ignores Ctrl-C on Windows.
        self.dismiss()

    def dismiss(self) -> None:
        """Let the threads end after the jobs that are queued, without waiting for them."""
        with self._lock:
            for _ in range(self._threads):
                self._queue.put(None)
            self._threads = 0

    def _work(self) -> None:
        while job := self._queue.get():
            self._run(job)
            del job  # An idle thread must not keep its last request in memory.

    def _run(self, job: Callable[[], object]) -> None:
        try:
            job()
        finally:
            with self._lock:
                self.jobs -= 1
                if not self.jobs:
                    self._idle.notify_all()


def try_start(target: Callable[[], None], name: str = "readroom-worker") -> bool:
    """Start a daemon thread. Return False if the system is out of memory or of threads."""
    try:
        threading.Thread(target=target, name=name, daemon=True).start()
    except (RuntimeError, MemoryError):
        return False
    return True
