"""The stdio transport: one client, whose requests may be of any protocol revision.

A request that carries its own version is served statelessly. Others use the revision that
`initialize` agreed, or else the newest handshake revision. So both styles can share a pipe, and a
bare request from a shell gets its answer.
"""

import gc
import sys
import threading
from collections.abc import Callable, Container
from typing import Any

from readroom.core.call import Call
from readroom.core.json import Json, as_object
from readroom.server.handlers import Request, RequestHandler, listener_for
from readroom.tools.large_reads import LargeReadLimiter
from readroom.wire import messages, revisions
from readroom.wire.messages import RpcError
from readroom.wire.peer import Peer, RequestId
from readroom.wire.revisions import Revision
from readroom.wire.stdio import StandardStreams

# With Python's 5 ms, a small read waits that long after each system call while a search runs.
_SWITCH_SECONDS = 0.0002


def serve(handlers: RequestHandler) -> None:
    """Serve stdin and stdout until the input ends and every request has its answer."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # What was loaded so far stays, so collections need not scan it again.
    streams = StandardStreams()

    def send(message: object) -> None:
        if not streams.write(messages.encode(message)):
            session.peer.cancel_all()

    def read() -> None:
        for message in streams.incoming():
            if isinstance(message, RpcError):
                session.peer.refuse(message)
            else:
                session.peer.receive(message)

    def cancel_on_disconnect() -> None:
        streams.wait_until_gone()
        session.peer.cancel_all()

    session = Session(handlers, send)
    # On Windows, Ctrl-C interrupts neither the read of a pipe nor an endless wait.
    reader = threading.Thread(target=read, name="readroom-stdin", daemon=True)
    reader.start()
    while reader.is_alive():
        reader.join(1)
    threading.Thread(target=cancel_on_disconnect, daemon=True).start()
    session.finish()


class Session:
    """One client's connection. It picks each request's revision and calls the handlers."""

    in_order: Container[str] = {"initialize", "resources/subscribe", "resources/unsubscribe"}

    def __init__(self, handlers: RequestHandler, send: Callable[[Any], None]) -> None:
        self._handlers, self._send = handlers, send
        self._revision = revisions.NEWEST_HANDSHAKE
        self._client_name = ""
        self._listener = listener_for(self.notify)
        self._large_reads = LargeReadLimiter()
        self.peer = Peer(send, self)

    def notify(self, method: str, params: Json) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def finish(self) -> None:
        """Answer the requests in flight, and end the subscriptions."""
        for request_id in self.peer.finish():
            ended = revisions.listen_ended(request_id)
            self._send({"jsonrpc": "2.0", "id": request_id, "result": ended})
        self._handlers.watcher.remove(self._listener)

    def accepts_batches(self) -> bool:
        return self._revision.batches

    def notification(self, method: str, params: Json) -> None:
        if method == "notifications/initialized":
            self._handlers.watcher.follow_lists(self._listener, self._handlers.lists)
        self._handlers.notified(method, params)

    def request(self, request_id: RequestId, method: str, params: Json, call: Call) -> Json | None:
        meta = as_object(params.get("_meta"))
        if method == "initialize":
            revision = self._revision = revisions.negotiate(params.get("protocolVersion"))
            self._client_name = _name(params.get("clientInfo"))
        else:
            revision = self._revision_of(method, meta)
        call.client_name = _name(meta.get(revisions.META_CLIENT)) or self._client_name
        call.attach(self._large_reads)
        ask = self.peer.pending.ask
        request = Request(request_id, params, revision, call, self.notify, self._listener, ask)
        return self._handlers.handle(method, request)

    def _revision_of(self, method: str, meta: Json) -> Revision:
        if revisions.META_VERSION not in meta:
            return revisions.STATELESS if method == "server/discover" else self._revision
        asked = meta[revisions.META_VERSION]
        if not isinstance(asked, str):
            raise RpcError(revisions.INVALID_PARAMS, f"{revisions.META_VERSION} must be a string.")
        if asked not in revisions.REVISIONS:
            data = {"supported": list(revisions.REVISIONS), "requested": asked}
            raise RpcError(revisions.UNSUPPORTED_VERSION, "Unsupported protocol version", data)
        return revisions.STATELESS if method == "server/discover" else revisions.REVISIONS[asked]


def _name(info: object) -> str:
    name = as_object(info).get("name")
    return name[:200] if isinstance(name, str) else ""
