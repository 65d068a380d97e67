"""One end of a JSON-RPC connection.

One thread feeds in the messages. Requests run on worker threads, so none delays another, and a bad
message fails alone.
"""

import functools
import threading
from collections.abc import Callable, Container
from typing import Any, Protocol

from readroom.core import limits, log
from readroom.core.call import Call
from readroom.core.errors import Cancelled
from readroom.core.json import Json
from readroom.core.threads import Workers
from readroom.wire import messages
from readroom.wire.messages import RpcError, failure
from readroom.wire.pending import PendingRequests
from readroom.wire.revisions import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST

type RequestId = int | str
type Reply = Callable[[Json | None], None]


class Handler(Protocol):
    """The server or client that acts on a peer's incoming requests and notifications."""

    in_order: Container[str]  # The methods that must be answered before the next message is read.

    def accepts_batches(self) -> bool: ...

    def request(self, request_id: RequestId, method: str, params: Json, call: Call) -> Json | None:
        """Return a request's result, or None to leave it open until it is cancelled."""

    def notification(self, method: str, params: Json) -> None: ...


class Peer:
    """Routes each incoming message to the handler, or to the request that it answers."""

    def __init__(self, send: Callable[[Any], None], handler: Handler) -> None:
        self._send, self._handler = send, handler
        self.workers = Workers(limits.REQUESTS_RUNNING)
        self.pending = PendingRequests(send)
        self._calls: dict[RequestId, Call] = {}

    def receive(self, message: Any) -> None:
        if not isinstance(message, list):
            self._dispatch(message, self._reply)
        elif message and self._handler.accepts_batches():
            batch = _Batch(len(message), self._send)
            for part in message:
                self._dispatch(part, batch.add)
        else:
            self.refuse(RpcError(INVALID_REQUEST, "No batch here. Send one message a line."))

    def refuse(self, error: RpcError) -> None:
        """Send an error for a message whose id could not be read."""
        self._send(failure(None, error))

    def cancel_all(self) -> None:
        for call in list(self._calls.values()):
            call.cancel()

    def finish(self) -> list[RequestId]:
        """Wait for running requests, then cancel any long-lived requests and return their ids."""
        self.pending.end(RpcError(INTERNAL_ERROR, "The other end has gone."))
        self.workers.finish()
        still_open = list(self._calls)
        self.cancel_all()
        return still_open

    def _reply(self, response: Json | None) -> None:
        if response is not None:
            self._send(response)

    def _dispatch(self, message: Any, reply: Reply) -> None:
        fields: Json = message if isinstance(message, dict) else {}
        method, params, request_id = fields.get("method"), fields.get("params"), fields.get("id")
        has_id = type(request_id) in (int, str)
        is_framed = fields.get("jsonrpc") == "2.0" and has_id == ("id" in fields)
        params = {} if params is None else params
        if method is None and ("result" in fields or "error" in fields):
            self.pending.resolve(fields)
            reply(None)
        elif not (is_framed and isinstance(method, str)):
            reply(failure(request_id if has_id else None, messages.malformed()))
        elif request_id is None:
            if isinstance(params, dict):
                self._notified(method, params)
            reply(None)
        elif not isinstance(params, dict):
            reply(failure(request_id, RpcError(INVALID_PARAMS, "`params` must be an object.")))
        elif self.workers.jobs >= limits.REQUESTS_IN_FLIGHT:
            reply(failure(request_id, messages.too_busy()))
        else:
            call = self._calls[request_id] = Call()
            answer = functools.partial(self._answer, request_id, method, params, call, reply)
            if method in self._handler.in_order:
                answer()
            else:
                self.workers.submit(answer)

    def _notified(self, method: str, params: Json) -> None:
        if method != "notifications/cancelled":
            try:
                self._handler.notification(method, params)
            except Exception:
                log.warn(f"{method} failed", trace=True)
            return
        target = params.get("requestId")
        if isinstance(target, int | str) and (call := self._calls.pop(target, None)):
            call.cancel()

    def _answer(
        self, request_id: RequestId, method: str, params: Json, call: Call, reply: Reply
    ) -> None:
        """Run one request and send its result or error, unless it was cancelled."""
        response: Json | None = None
        try:
            call.check()
            result = self._handler.request(request_id, method, params, call)
            if result is None:
                return
            response = {"jsonrpc": "2.0", "id": request_id, "result": result}
        except Cancelled:
            pass
        except RpcError as error:
            response = failure(request_id, error)
        except Exception:
            log.warn(f"{method} failed", trace=True)
            response = failure(request_id, messages.internal_error())
        if self._calls.get(request_id) is call:
            self._calls.pop(request_id, None)
        try:
            reply(None if call.cancelled else response)
        except MemoryError:
            self._send(failure(request_id, messages.out_of_memory()))
        finally:
            call.finish()


class _Batch:
    """Gathers the responses to a batch, and sends them together."""

    def __init__(self, size: int, send: Callable[[Any], None]) -> None:
        self._waiting, self._send = size, send
        self._responses: list[Json] = []
        self._lock = threading.Lock()

    def add(self, response: Json | None) -> None:
        with self._lock:
            if response:
                self._responses.append(response)
            self._waiting -= 1
            if not self._waiting and self._responses:
                self._send(self._responses)
