"""The front door for stdio."""

import gc
import sys
import threading
from collections.abc import Callable
from typing import Any

from readroom.server.session import Session
from readroom.wire import messages
from readroom.wire.messages import RpcError
from readroom.wire.stdio import StandardStreams

# With Python's 5 ms, a small read waits that long after each system call while a search runs.
_SWITCH_SECONDS = 0.0002


def serve(open_session: Callable[[Callable[[Any], None]], Session]) -> None:
    """Serve until the input ends and every request has its answer."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # What was loaded so far stays, so collections need not look at it again.
    streams = StandardStreams()

    def send(message: object) -> None:
        if not streams.write(messages.encode(message)):
            session.peer.cancel_all()

    def take(message: Any) -> None:
        if isinstance(message, RpcError):
            session.peer.refuse(message)
        else:
            session.peer.receive(message)

    def give_up_with_the_client() -> None:
        streams.wait_until_gone()
        session.peer.cancel_all()

    session = open_session(send)
    session.peer.workers.feed(streams.incoming(), take)
    threading.Thread(target=give_up_with_the_client, daemon=True).start()
    session.finish()
