"""The front door for stdio: one JSON-RPC message a line, and nothing else on stdout."""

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
    out, lock = claim_stdout(), threading.Lock()

    def send(message: object) -> None:
        data = memoryview(messages.encode(message))
        try:
            with lock:
                while data:
                    data = data[out.write(data) :]
        except OSError:  # The client has gone, and the end of input will follow.
            session.peer.cancel_all()

    session = open_session(send)
    for line in messages.lines(sys.stdin.buffer, limits.REQUEST_BYTES):
        try:
            if line is None:
                limit = words.size(limits.REQUEST_BYTES)
                raise RpcError(INVALID_REQUEST, f"The message is over {limit}. Send a smaller one.")
            session.peer.receive(messages.decode(line))
        except RpcError as error:
            session.peer.refuse(error)
    session.finish()


def claim_stdout() -> IO[bytes]:
    """The real stdout. From here on, whatever else is printed goes to stderr."""
    sys.stdout.flush()
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    return out
