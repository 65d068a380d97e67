"""The front door for stdio: one JSON-RPC message a line, and nothing else on stdout."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import IO, Any

from readroom.core import limits, words
from readroom.server.session import Session
from readroom.wire import messages
from readroom.wire.messages import RpcError
from readroom.wire.revisions import INVALID_REQUEST

# With Python's 5 ms, a small read waits that long after each system call while a search runs.
_SWITCH_SECONDS = 0.0002


def serve(open_session: Callable[[Callable[[Any], None]], Session]) -> None:
    """Serve until the input ends and every request has its answer."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # What was loaded so far stays, so collections need not look at it again.
    out, lock = claim_stdout(), threading.Lock()

    def send(message: object) -> None:
        data = memoryview(messages.encode(message))
        try:
            with lock:
                while data:
                    data = data[out.write(data) :]
        except OSError:  # The client has gone, and the end of input will follow.
            session.peer.cancel_all()

    def take(line: bytes | None) -> None:
        try:
            if line is None:
                limit = words.size(limits.REQUEST_BYTES)
                raise RpcError(INVALID_REQUEST, f"The message is over {limit}. Send a smaller one.")
            session.peer.receive(messages.decode(line))
        except RpcError as error:
            session.peer.refuse(error)

    session = open_session(send)
    # Not sys.stdin: Python cannot exit while another thread is reading that.
    incoming = os.fdopen(0, "rb", buffering=64 * limits.KIB, closefd=False)
    session.peer.workers.feed(messages.lines(incoming, limits.REQUEST_BYTES), take)
    session.finish()


def claim_stdout() -> IO[bytes]:
    """The real stdout. From here on, whatever else is printed goes to stderr."""
    sys.stdout.flush()
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    return out
