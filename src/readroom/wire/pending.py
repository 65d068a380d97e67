"""Track the outgoing JSON-RPC requests that are waiting for a response."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from readroom.core.call import Call
from readroom.core.errors import Cancelled
from readroom.core.json import Json
from readroom.wire.messages import RpcError
from readroom.wire.revisions import INTERNAL_ERROR


class PendingRequest:
    """A request that was sent, whose response any thread can wait for."""

    def __init__(self, request_id: int, on_answer: Callable[[], object] | None) -> None:
        self.id = request_id
        self._on_answer = on_answer
        self._outcome: Json | Exception | None = None
        self._settled = threading.Event()

    def settle(self, outcome: Json | Exception) -> None:
        self._outcome = outcome
        self._settled.set()
        if self._on_answer:
            self._on_answer()

    def wait(self, seconds: float | None) -> bool:
        """Wait up to `seconds`, or forever if None. Return whether a response or error came."""
        return self._settled.wait(seconds)

    def result(self) -> Json:
        """Return the response, or raise its error. Call it after `wait()`."""
        if isinstance(self._outcome, dict):
            return self._outcome
        raise self._outcome or Cancelled


class PendingRequests:
    def __init__(self, send: Callable[[Any], None]) -> None:
        self._send = send
        self._ids = itertools.count(1)
        self._open: dict[object, PendingRequest] = {}
        self._ended: Exception | None = None

    def start(
        self, method: str, params: Json, on_answer: Callable[[], object] | None = None
    ) -> PendingRequest:
        """Send a request, and return without waiting for its response."""
        request = PendingRequest(next(self._ids), on_answer)
        self._open[request.id] = request
        if self._ended:
            self.fail(request.id, self._ended)
        else:
            self._send({"jsonrpc": "2.0", "id": request.id, "method": method, "params": params})
        return request

    def ask(self, method: str, params: Json, call: Call) -> Json:
        """Send a request and wait for its result, with no timeout."""
        request = self.start(method, params)
        self.withdraw_on_cancel(request.id, call)
        request.wait(None)
        return request.result()

    def withdraw_on_cancel(self, request_id: int, call: Call) -> None:
        """Cancel an outgoing request when `call` is cancelled. Keeps only its id in memory."""
        call.on_cancel(lambda: self.withdraw(request_id))

    def withdraw(self, request_id: int) -> None:
        """Cancel a request that has no response yet, and notify the other end."""
        if request := self._open.pop(request_id, None):
            params = {"requestId": request_id}
            self._send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
            request.settle(Cancelled())

    def resolve(self, response: Json) -> None:
        """Hand a response to the request that waits for it. An unknown id is ignored."""
        request_id, result = response.get("id"), response.get("result")
        if isinstance(request_id, str) and request_id.isascii() and request_id.isdecimal():
            request_id = int(request_id[:18])  # Some servers give a number back as text.
        if isinstance(request_id, int) and (request := self._open.pop(request_id, None)):
            error = response.get("error")
            request.settle(result if isinstance(result, dict) and not error else _error(error))

    def fail(self, request_id: object, error: Exception) -> None:
        """Fail one pending request with an error, or every pending request if the id is None."""
        for one in list(self._open) if request_id is None else [request_id]:
            if request := self._open.pop(one, None):
                request.settle(error)

    def end(self, error: Exception) -> None:
        """Fail every pending request, and every future request, with this error."""
        self._ended = error
        self.fail(None, error)


def _error(sent: object) -> RpcError:
    if not isinstance(sent, dict):
        return RpcError(INTERNAL_ERROR, "The reply has neither a result object nor an error.")
    code = sent.get("code")
    error = RpcError(code if isinstance(code, int) else INTERNAL_ERROR, str(sent.get("message")))
    error.wire = {**sent, **error.wire}
    return error
