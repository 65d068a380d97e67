"""Share a long run of tasks with a second process, since scanning holds the GIL.

The caller never waits for that process. It does every task that the process has not finished in
time, so a process that is slow, stopped or dead changes no result.
"""

import contextlib
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

_TASKS_IN_FLIGHT = 3
_LOOK_AHEAD = 8
_LENGTH_BYTES = 4


def has_second_core() -> bool:
    return (os.process_cpu_count() or 1) > 1


def ordered_map[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], share_after: float
) -> Generator[Result]:
    """Yield `function(task)` for each task, in order.

    Once `share_after` tasks have been done, a second process takes some of the rest. The function,
    the tasks and the results must be picklable.
    """
    worker: Worker | None = None
    waiting: deque[tuple[int, Task]] = deque()
    results: dict[int, Result] = {}

    def next_result() -> Result:
        number, task = waiting.popleft()
        return results.pop(number) if number in results else function(task)

    with contextlib.ExitStack() as cleanup:
        for number, task in enumerate(tasks):
            if number == share_after and has_second_core():
                with contextlib.suppress(OSError):
                    worker = cleanup.enter_context(contextlib.closing(Worker(function)))
            waiting.append((number, task))
            if worker:
                results.update(one for one in worker.collect() if one[0] >= waiting[0][0])
            if not (worker and worker.offer(number, task)):
                results[number] = function(task)
            while waiting and (waiting[0][0] in results or len(waiting) > _LOOK_AHEAD):
                yield next_result()
        while waiting:
            yield next_result()


class Worker:
    """A second process that applies one function to the tasks that it is sent. Never blocks."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        import subprocess  # The worker runs this module too, and starts sooner without it.

        command = [sys.executable, "-P", "-m", __name__]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0
        )
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin.fileno(), self.process.stdout.fileno()
        os.set_blocking(self._input, False)
        os.set_blocking(self._output, False)
        self._unsent, self._received = bytearray(pickle.dumps(function)), bytearray()
        self._in_flight = _TASKS_IN_FLIGHT  # It takes no task until it says that it has started.
        self._send()

    def offer(self, number: int, task: object) -> bool:
        """Send a task unless the worker's queue is full, and return whether the task was sent."""
        has_room = self._in_flight < _TASKS_IN_FLIGHT
        if has_room:
            self._in_flight += 1
            self._unsent += pickle.dumps((number, task))
        self._send()
        return has_room

    def collect(self) -> Iterator[tuple[int, Any]]:
        """Yield (task number, result) for each task that finished since the previous call."""
        with contextlib.suppress(OSError):
            self._received += os.read(self._output, 1 << 16)
        data = self._received
        while len(data) >= (end := _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES])):
            reply = pickle.loads(data[_LENGTH_BYTES:end])
            del data[:end]
            self._in_flight = self._in_flight - 1 if reply else 0
            if reply:
                yield reply

    def close(self) -> None:
        with self.process:
            self.process.kill()

    def _send(self) -> None:
        with contextlib.suppress(OSError):  # The pipe is full, or the process has ended.
            # In small pieces, since a pipe on Windows takes all of a write or none of it.
            while self._unsent and (sent := os.write(self._input, self._unsent[:4096])):
                del self._unsent[:sent]


def _serve() -> None:
    """Read a function and then its tasks from stdin, and write each result to stdout."""
    function, reply = pickle.load(sys.stdin.buffer), None
    while True:
        data = pickle.dumps(reply)
        sys.stdout.buffer.write(len(data).to_bytes(_LENGTH_BYTES) + data)
        sys.stdout.buffer.flush()
        number, task = pickle.load(sys.stdin.buffer)
        reply = number, function(task)


if __name__ == "__main__":
    _serve()
