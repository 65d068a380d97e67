"""Reserve this process's stdin and stdout for protocol messages."""

import contextlib
import os
import select
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from readroom.core import humanize, limits
from readroom.wire import messages
from readroom.wire.messages import RpcError
from readroom.wire.revisions import INVALID_REQUEST


class StandardStreams:
    """Takes over stdin and stdout. Other code then prints to stderr and reads an empty stdin."""

    def __init__(self) -> None:
        self._in, self._out = os.dup(0), os.dup(1)
        self._lock = threading.Lock()
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout.flush()
        sys.stdout = sys.stderr

    def incoming(self) -> Iterator[Any]:
        """Yield each message on stdin, or the `RpcError` that says what is wrong with its line."""
        with os.fdopen(self._in, "rb", buffering=64 * limits.KIB) as stream:
            for line in messages.lines(stream, limits.REQUEST_BYTES):
                try:
                    yield messages.decode(line) if isinstance(line, bytes) else _too_large()
                except RpcError as error:
                    yield error

    def wait_until_gone(self) -> None:
        """Block until the client has closed its end of our stdout."""
        if sys.platform == "win32":
            with contextlib.suppress(OSError):
                while True:
                    os.write(self._out, b"")
                    time.sleep(1)
        else:
            hang_up = select.poll()
            hang_up.register(self._out, select.POLLHUP)  # macOS reports it only on request.
            while not any(event != select.POLLNVAL for _, event in hang_up.poll()):
                time.sleep(1)  # macOS cannot poll a terminal or a file.

    def write(self, line: bytes) -> bool:
        """Write a whole line to stdout. Return False if the client has gone."""
        data = memoryview(line)
        try:
            with self._lock:
                while data:
                    data = data[os.write(self._out, data) :]
        except OSError:
            return False
        return True


def _too_large() -> RpcError:
    limit = humanize.size(limits.REQUEST_BYTES)
    return RpcError(INVALID_REQUEST, f"The message is over {limit}. Send a smaller one.")
