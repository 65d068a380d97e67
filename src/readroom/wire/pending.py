"""The requests that this end has sent, and is waiting to have answered."""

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
    def __init__(self, request_id: int, on_answer: Callable[[], object] | None) -> None:
        self.id = request_id
        self._on_answer = on_answer
        self._outcome: Json | Exception | None = None
        self._open = threading.Lock()
        self._open.acquire()

    def settle(self, outcome: Json | Exception) -> None:
        self._outcome = outcome
        self._open.release()
        if self._on_answer:
            self._on_answer()

    def wait(self, seconds: float | None) -> bool:
        if self._outcome is None and self._open.acquire(timeout=-1 if seconds is None else seconds):
            self._open.release()
        return self._outcome is not None

    def result(self) -> Json:
        """Of a question that is settled."""
        if isinstance(self._outcome, dict):
            return self._outcome
        raise self._outcome or Cancelled


class PendingRequests:
    def __init__(self, send: Callable[[Any], None]) -> None:
        self._send = send
        self._numbers = itertools.count(1)
        self._open: dict[object, PendingRequest] = {}
        self._ended: Exception | None = None

    def start(
        self, method: str, params: Json, on_answer: Callable[[], object] | None = None
    ) -> PendingRequest:
        question = PendingRequest(next(self._numbers), on_answer)
        self._open[question.id] = question
        if self._ended:
            self.fail(question.id, self._ended)
        else:
            self._send({"jsonrpc": "2.0", "id": question.id, "method": method, "params": params})
        return question

    def ask(self, method: str, params: Json, call: Call) -> Json:
        """With no deadline."""
        question = self.start(method, params)
        self.withdraw_on_cancel(question.id, call)
        question.wait(None)
        return question.result()

    def withdraw_on_cancel(self, request_id: int, call: Call) -> None:
        """By its id, or a long call would keep every answer that it ever got."""
        call.on_cancel(lambda: self.withdraw(request_id))

    def withdraw(self, request_id: int) -> None:
        if question := self._open.pop(request_id, None):
            params = {"requestId": request_id}
            self._send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
            question.settle(Cancelled())

    def answered(self, response: Json) -> None:
        request_id, result = response.get("id"), response.get("result")
        if isinstance(request_id, str) and request_id.isascii() and request_id.isdecimal():
            request_id = int(request_id[:18])  # Some servers give a number back as text.
        if isinstance(request_id, int) and (question := self._open.pop(request_id, None)):
            error = response.get("error")
            question.settle(result if isinstance(result, dict) and not error else _error(error))

    def fail(self, request_id: object, error: Exception) -> None:
        """None fails them all."""
        for one in list(self._open) if request_id is None else [request_id]:
            if question := self._open.pop(one, None):
                question.settle(error)

    def end(self, error: Exception) -> None:
        self._ended = error
        self.fail(None, error)


def _error(sent: object) -> RpcError:
    if not isinstance(sent, dict):
        return RpcError(INTERNAL_ERROR, "The reply has neither a result object nor an error.")
    code = sent.get("code")
    error = RpcError(code if isinstance(code, int) else INTERNAL_ERROR, str(sent.get("message")))
    error.wire = {**sent, **error.wire}
    return error
