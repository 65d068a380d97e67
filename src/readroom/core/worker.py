"""Run a function in a worker process, so that a crash, a hang or a huge result costs only one job.

Workers start when needed, are kept for the next job, and end when idle. A deadline or a
cancellation kills the worker. Functions, arguments and results travel by pickle.
"""

import atexit
import contextlib
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any, Concatenate

from readroom.core.call import Call
from readroom.core.errors import ReadroomError, TransientError, Unreadable

type _Process = subprocess.Popen[bytes]

_IDLE_SECONDS = 20
_alive: set[_Process] = set()


class Pool:
    """A pool of up to `size` worker processes.

    Its error messages start with `name`, such as "the query", and end with `advice`.
    """

    def __init__(self, name: str, advice: str, size: int, memory_bytes: int) -> None:
        self._name, self._advice, self._memory_bytes = name, advice, memory_bytes
        self._slots, self._lock = threading.Semaphore(size), threading.Lock()
        self._idle: dict[_Process, threading.Timer] = {}

    def run[**P, Result](
        self,
        seconds: float,
        function: Callable[Concatenate[Call, P], Result],
        call: Call,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Result:
        """Return `function(call, *args)`, which is run in a worker for at most `seconds`.

        Progress reports and `ReadroomError`s propagate. A crash or a timeout raises `Unreadable`.
        """
        while not self._slots.acquire(timeout=0.1):
            call.check()
        try:
            call.check()
            kind, value = self._exchange((seconds, function, args, kwargs), seconds, call)
        finally:
            self._slots.release()
        if kind == "error":
            raise value
        result: Result = value
        return result

    def _exchange(self, job: object, seconds: float, call: Call) -> tuple[str, Any]:
        process = self._acquire()
        assert process.stdin and process.stdout
        running = [process]  # Popped once, so a late timeout cannot kill a reused worker.

        def stop() -> None:
            with contextlib.suppress(IndexError):
                running.pop().kill()

        began, deadline = time.monotonic(), _start_timer(seconds, stop)
        call.on_cancel(stop)
        kind, value = "crash", ""
        try:
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                _send(process.stdin, job)
                while (reply := pickle.load(process.stdout))[0] == "progress":
                    call.progress(reply[1])
                kind, value = reply
        finally:
            deadline.cancel()
            try:
                self._release(running.pop(), is_sound=kind != "crash")
            except IndexError:
                _kill(process)
        if kind != "crash":
            return kind, value
        call.check()
        is_late = time.monotonic() - began >= seconds
        cause = f"took over {seconds:g} s" if is_late else "crashed or ran out of memory"
        raise Unreadable(f"{self._name} {cause}. {self._advice}") from RuntimeError(value)

    def _acquire(self) -> _Process:
        with self._lock:
            while self._idle:
                process, timer = self._idle.popitem()
                timer.cancel()
                if process.poll() is None:
                    return process
                _kill(process)
        command = [sys.executable, "-P", "-m", __name__, str(self._memory_bytes)]
        try:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        except OSError as error:
            reason = error.strerror
            raise TransientError(f"{self._name} cannot start: {reason}. Try again.") from None
        _alive.add(process)
        return process

    def _release(self, process: _Process, is_sound: bool) -> None:
        if not is_sound:
            _kill(process)
            return
        with self._lock:
            self._idle[process] = _start_timer(_IDLE_SECONDS, lambda: self._kill_if_idle(process))

    def _kill_if_idle(self, process: _Process) -> None:
        with self._lock:
            if self._idle.pop(process, None):
                _kill(process)


def _kill(process: _Process) -> None:
    _alive.discard(process)
    with contextlib.suppress(OSError), process:
        process.kill()


def _start_timer(seconds: float, action: Callable[[], object]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    # With no thread to spare, the worker's own alarm ends a hang, and it is kept when idle.
    with contextlib.suppress(RuntimeError):
        timer.start()
    return timer


@atexit.register
def _kill_all() -> None:
    for process in list(_alive):
        process.kill()


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))  # One write, as any thread may report progress.
    stream.flush()


def _set_alarm(seconds: int) -> None:
    """End this process after `seconds`, even if its server was killed. Zero cancels the alarm."""
    if sys.platform != "win32":
        signal.alarm(seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _serve(memory_bytes: int) -> None:
    """The worker process's main loop: run the jobs that arrive on stdin until stdin closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        limit = memory_bytes if hard < 0 else min(memory_bytes, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        call = Call()
        call.on_progress = lambda _, message: _send(replies, ("progress", message))
        try:
            seconds, function, args, kwargs = pickle.load(sys.stdin.buffer)
            _set_alarm(int(seconds) + 5)
            _send(replies, ("result", function(call, *args, **kwargs)))
        except ReadroomError as error:
            _send(replies, ("error", error))
        except Exception:
            _send(replies, ("crash", traceback.format_exc()))
        _set_alarm(0)
        args = kwargs = None  # An idle worker must not keep its last job in memory.


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
