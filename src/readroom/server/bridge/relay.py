"""Forward requests to the upstream server, and route what it sends back to the right client.

A stateless server asks for input with a result, and a client that began with `initialize` expects
a request, so the result becomes a request. The reverse is never needed, as the bridge
makes a stateless client fall back to `initialize` when an older server may send it requests.
"""

import contextlib
import itertools
import sys
from collections.abc import Iterator

from readroom.client.client import Client
from readroom.client.session import ClientSession, Observer
from readroom.core import humanize, log
from readroom.core.call import Call
from readroom.core.errors import Interruption, Unreadable
from readroom.core.json import Json, as_object
from readroom.server.handlers import Request
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_MOST_ROUNDS = 20
_PROGRESS, _LOG = "notifications/progress", "notifications/message"


class Downstream(Observer):
    """Delivers the upstream server's requests and notifications to the bridge's clients."""

    def __init__(self) -> None:
        self.initialize: Request | None = None  # Reaches its client outside of any request.
        self._in_flight: dict[int, Request] = {}
        self._by_token: dict[object, tuple[Request, object]] = {}
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def tracking(self, request: Request, meta: Json) -> Iterator[Json]:
        """Record a request as in flight, and yield its `_meta` with a unique progress token."""
        number, token = next(self._numbers), meta.get("progressToken")
        unique = token if isinstance(token, int | str) else None
        # Clients that share a server may choose the same token.
        entry = request, token
        if unique is not None and self._by_token.setdefault(unique, entry) is not entry:
            unique = f"readroom-{number}"
            self._by_token[unique] = entry
            meta = {**meta, "progressToken": unique}
        self._in_flight[number] = request
        try:
            yield meta
        finally:
            del self._in_flight[number]
            self._by_token.pop(unique, None)

    def notify(self, method: str, params: Json) -> None:
        """Send a notification from the server to the one client that it is meant for."""
        requests = list(self._in_flight.values())
        if method == _PROGRESS:
            token = params.get("progressToken")
            if isinstance(token, int | str) and (found := self._by_token.get(token)):
                request, original_token = found
                request.notify(method, {**params, "progressToken": original_token})
        elif self.initialize:
            # Over HTTP, a client is sure to be reading only the streams of its requests.
            carrier = requests[0] if requests and method == _LOG else self.initialize
            carrier.notify(method, params)
        elif all(request.listener is requests[0].listener for request in requests):
            # A stateless client can be reached only through a request that is in flight.
            for request in requests:
                if method != _LOG or _wants_log(request, params.get("level")):
                    request.notify(method, params)
                    break

    def request(self, method: str, params: Json, call: Call) -> Json:
        if self.initialize is None:
            raise RpcError(revisions.METHOD_NOT_FOUND, f"This client takes no {method} request.")
        return [*self._in_flight.values(), self.initialize][0].ask(method, params, call)

    def stderr(self, text: str) -> None:
        sys.stderr.write(humanize.escape_controls(text.replace("\r\n", "\n")))

    def lost(self, reason: str) -> None:
        with contextlib.suppress(OSError):
            log.warn(reason)


class Relay:
    """Forwards the requests of the bridge's clients to the upstream server."""

    def __init__(self, client: Client, downstream: Downstream) -> None:
        self._client, self._downstream = client, downstream
        self._log_level: str | None = None
        client.session_listeners.append(self._restore_level)

    def forward(self, method: str, request: Request, params: Json | None = None) -> Json:
        """Forward a request and return its result, relaying input requests to an older client."""
        params = request.params if params is None else params
        meta = as_object(params.get("_meta"))
        if not request.revision.stateless and self._client.handshake().revision.stateless:
            meta = {**meta, revisions.META_LOG_LEVEL: self._log_level or _LEVELS[0]}
        with self._downstream.tracking(request, meta) as meta:
            inputs: Json = {}
            params = {**params, "_meta": meta} if meta else params
            for _ in range(_MOST_ROUNDS):
                result = self._client.request(method, {**params, **inputs}, request.call)
                if result.get("resultType") != "input_required" or request.revision.stateless:
                    return result
                inputs = self._ask_for_inputs(result, request.call)
        raise Unreadable(f"{self._client.name} asked for input over {_MOST_ROUNDS} times in a row.")

    def read_for_tool(self, params: Json, call: Call) -> Json:
        """Forward a read that one of readroom's tools makes during a client's `tools/call`.

        Raises `Interruption` to abandon the tool if a stateless client must give input first.
        """
        request = call.attached(Request)
        assert request is not None
        inputs = {k: v for k, v in request.params.items() if k in revisions.CARRIED_ON_RETRY}
        result = self.forward("resources/read", request, {**params, **inputs})
        if result.get("resultType") == "input_required":
            raise Interruption(result)
        return result

    def set_level(self, request: Request) -> Json:
        """Handle `logging/setLevel`, and remember the level for later requests and restarts."""
        stateless = self._client.handshake().revision.stateless
        result = {} if stateless else self.forward("logging/setLevel", request)
        if (level := request.params.get("level")) in _LEVELS:
            self._log_level = level
        return result

    def _ask_for_inputs(self, result: Json, call: Call) -> Json:
        """Get the client's answers to an `input_required` result, and return params for a retry."""
        responses = {}
        for key, asked in as_object(result.get("inputRequests")).items():
            method, params = as_object(asked).get("method"), as_object(asked).get("params")
            params = as_object(params)
            if params.get("mode") == "url":  # Older revisions require an id here.
                params = {"elicitationId": key, **params}
            responses[key] = self._downstream.request(str(method), params, call)
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        return {"inputResponses": responses, **state}

    def _restore_level(self, session: ClientSession) -> None:
        if self._log_level and not session.handshake.revision.stateless:
            session.start("logging/setLevel", {"level": self._log_level})


def _wants_log(request: Request, level: object) -> bool:
    least = as_object(request.params.get("_meta")).get(revisions.META_LOG_LEVEL)
    return least in _LEVELS and level in _LEVELS[_LEVELS.index(least) :]
