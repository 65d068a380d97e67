"""The converter processes: started when needed, kept for the next document, and ended when idle."""

import atexit
import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from readroom.core import limits
from readroom.core.errors import TransientError, Unreadable
from readroom.core.json import Json
from readroom.core.source import Body
from readroom.formats.conversion import worker

_PROCESSES = 2
_IDLE_SECONDS = 20

_slots = threading.Semaphore(_PROCESSES)
_lock = threading.Lock()
_idle: dict["subprocess.Popen[bytes]", threading.Timer] = {}
_alive: set["subprocess.Popen[bytes]"] = set()


def run(job: Json, body: Body) -> tuple[Json, bytes]:
    """Send a job and a document to a worker process, and return its metadata and output."""
    with _slots:
        data = body.read(0, body.size)
        process = _acquire()
        assert process.stdin and process.stdout
        began, deadline = time.monotonic(), _start_timer(limits.CONVERSION_SECONDS, process.kill)
        answer = None
        with contextlib.suppress(OSError):
            worker.send(process.stdin, job, data)
            answer = worker.receive(process.stdout)
        is_late = time.monotonic() - began >= limits.CONVERSION_SECONDS
        deadline.cancel()
        if answer is None:
            _kill(process)
            timeout = f"took over {limits.CONVERSION_SECONDS} s"
            cause = timeout if is_late else "crashed or ran out of memory"
            raise Unreadable(f"its converter {cause}. Save it again, or in smaller parts.")
        with _lock:
            _idle[process] = _start_timer(_IDLE_SECONDS, lambda: _kill_if_idle(process))
    if "error" in answer[0]:
        raise Unreadable(answer[0]["error"])
    return answer


def _acquire() -> "subprocess.Popen[bytes]":
    with _lock:
        while _idle:
            process, timer = _idle.popitem()
            timer.cancel()
            if process.poll() is None:
                return process
            _kill(process)
    try:
        command = [sys.executable, "-P", "-m", worker.__name__]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError as error:
        raise TransientError(f"its converter cannot start: {error.strerror}. Try again.") from None
    _alive.add(process)
    return process


def _kill_if_idle(process: "subprocess.Popen[bytes]") -> None:
    with _lock:
        if _idle.pop(process, None):
            _kill(process)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    _alive.discard(process)
    with contextlib.suppress(OSError), process:
        process.kill()


def _start_timer(seconds: float, action: Callable[[], object]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    # With no thread to spare, the converter's own alarm ends a hang, and it is kept when idle.
    with contextlib.suppress(RuntimeError):
        timer.start()
    return timer


@atexit.register
def _kill_all() -> None:
    for process in list(_alive):
        process.kill()
