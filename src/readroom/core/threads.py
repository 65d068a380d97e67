"""Threads for requests: started when needed, and never in the way of the process's exit.

Waking another thread costs more than a small read does. So the thread that reads requests runs one
itself when no other is in flight, and is replaced as the reader if that request proves slow.
"""

import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue

_SLOW_SECONDS = 0.003
_LOOKS_BEFORE_DOZING = 100


class Workers:
    """`concurrent.futures` would add its import to every start, and joins its threads at exit."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._threads = self._jobs = 0
        self._queue: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._idle = threading.Condition(self._lock)
        self._finishing = False
        self._reader: int | None = None
        self._readers_job: object = None
        self._stirred = threading.Event()

    @property
    def jobs(self) -> int:
        """Running or waiting."""
        return self._jobs

    def feed[Item](self, items: Iterator[Item], take: Callable[[Item], object]) -> None:
        """Pass each item, in order, to `take`, which may `submit` jobs. Returns at their end."""
        ended: list[bool] = []

        def read() -> None:
            me = self._reader = threading.get_ident()
            try:
                for item in items:
                    take(item)
                    if self._reader != me:
                        return
            finally:
                if self._reader == me:
                    ended.append(True)
                    self._stirred.set()

        threading.Thread(target=read, name="readroom-worker", daemon=True).start()
        quiet_looks = 0
        while not ended:
            job = self._readers_job
            time.sleep(_SLOW_SECONDS)
            with self._lock:
                if job and job is self._readers_job:
                    slow, self._reader, self._readers_job = self._reader, None, None
                    if not try_start(read):
                        self._reader = slow
            quiet_looks = 0 if job else quiet_looks + 1
            if quiet_looks > _LOOKS_BEFORE_DOZING:
                self._stirred.clear()
                # In steps, because an endless wait ignores Ctrl-C on Windows.
                while not (ended or self._readers_job or self._stirred.wait(1)):
                    pass
                quiet_looks = 0

    def submit(self, job: Callable[[], object]) -> None:
        """The job must not raise."""
        with self._lock:
            self._jobs += 1
            here = self._jobs == 1 and self._reader == threading.get_ident()
            if here:
                self._readers_job = job
            elif self._threads < min(self._jobs, self._most):
                self._threads += try_start(self._work)
                here = not self._threads
        if not here:
            self._queue.put(job)
            return
        if not self._stirred.is_set():
            self._stirred.set()
        self._run(job)

    def widen(self, limit: int) -> None:
        """Allow twice the threads, for the jobs that wait."""
        with self._lock:
            if self._jobs > self._most:
                self._most = min(self._most * 2, limit)
            while self._threads < min(self._jobs, self._most) and try_start(self._work):
                self._threads += 1

    def finish(self) -> None:
        """Wait for every job, then let the threads go."""
        with self._idle:
            self._finishing = True
            self._idle.wait_for(lambda: not self._jobs)
        self.dismiss()

    def dismiss(self) -> None:
        """Each thread ends once the jobs before it are done."""
        with self._lock:
            for _ in range(self._threads):
                self._queue.put(None)
            self._threads = 0

    def _work(self) -> None:
        while job := self._queue.get():
            self._run(job)
            del job

    def _run(self, job: Callable[[], object]) -> None:
        try:
            job()
        finally:
            with self._lock:
                self._jobs -= 1
                if self._readers_job is job:
                    self._readers_job = None
                if self._finishing and not self._jobs:
                    self._idle.notify_all()


def try_start(target: Callable[[], None], name: str = "readroom-worker") -> bool:
    """False if the system has no thread to give, as under a cap on memory or processes."""
    try:
        threading.Thread(target=target, name=name, daemon=True).start()
    except (RuntimeError, MemoryError):
        return False
    return True
