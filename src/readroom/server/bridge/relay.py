"""Carry requests to an upstream server, and what it says meanwhile back, across eras.

A newer server asks for input by a result, and an older client expects a request, so that is
translated. The opposite case is avoided: the bridge steers such a client to the older era.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from readroom.client.client import Client
from readroom.client.session import Channel
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.json import Json, as_object
from readroom.server.handlers import Notify, Request
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_MOST_ROUNDS = 20
_PROGRESS, _LOG = "notifications/progress", "notifications/message"


class Downstream(NamedTuple):
    """The way to a client of the older era, outside any one request."""

    notify: Notify
    ask: Callable[[str, Json, Call], Json]


class Relay:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.downstream: Downstream | None = None
        self._log_level: str | None = None
        self._in_flight: dict[int, Request] = {}
        self._by_token: dict[object, tuple[Request, object]] = {}
        self._numbers = itertools.count()
        client.on_request = self._asked
        client.on_ready.append(self._restore_level)

    def forward(self, method: str, request: Request, params: Json | None = None) -> Json:
        with self._tracked(request, request.params if params is None else params) as first:
            sent = first
            for _ in range(_MOST_ROUNDS):
                result = self._client.request(method, sent, request.call)
                if result.get("resultType") != "input_required" or request.revision.stateless:
                    return result
                sent = {**first, **self._inputs(result, request.call)}
        raise Unreadable(f"{self._client.name} asked for input over {_MOST_ROUNDS} times in a row.")

    def set_level(self, request: Request) -> Json:
        level = request.params.get("level")
        stateless = self._client.greeting().revision.stateless
        result = {} if stateless else self.forward("logging/setLevel", request)
        self._log_level = level if level in _LEVELS else self._log_level
        return result

    def pass_down(self, method: str, params: Json) -> None:
        """A notification from the server goes to the one client that it is meant for."""
        if method == _PROGRESS:
            token = params.get("progressToken")
            if isinstance(token, int | str) and (found := self._by_token.get(token)):
                found[0].notify(method, {**params, "progressToken": found[1]})
        elif self.downstream:
            (self._way_down() if method == _LOG else self.downstream).notify(method, params)
        elif len(callers := list(self._in_flight.values())) == 1 or self._one_client(callers):
            # With no connection to send it on, it can only ride on a request.
            for request in callers:
                if method != _LOG or _wants(request, params.get("level")):
                    request.notify(method, params)
                    break

    def _way_down(self) -> Downstream:
        """Over HTTP, a client is sure to be reading only the streams of its requests."""
        for request in list(self._in_flight.values()):
            return Downstream(request.notify, request.ask)
        assert self.downstream is not None
        return self.downstream

    @staticmethod
    def _one_client(callers: list[Request]) -> bool:
        return all(request.listener is callers[0].listener for request in callers)

    @contextlib.contextmanager
    def _tracked(self, request: Request, params: Json) -> Iterator[Json]:
        number, meta = next(self._numbers), dict(as_object(params.get("_meta")))
        token = ours = meta.get("progressToken")
        if isinstance(token, int | str):
            # Clients that share a server may choose the same token.
            if self._by_token.setdefault(token, (request, token))[0] is not request:
                ours = meta["progressToken"] = f"readroom-{number}"
                self._by_token[ours] = request, token
        else:
            ours = None
        if not request.revision.stateless and self._client.greeting().revision.stateless:
            meta[revisions.META_LOG_LEVEL] = self._log_level or _LEVELS[0]
        self._in_flight[number] = request
        try:
            yield {**params, "_meta": meta} if meta else params
        finally:
            del self._in_flight[number]
            self._by_token.pop(ours, None)

    def _inputs(self, result: Json, call: Call) -> Json:
        answers = {}
        for key, asked in as_object(result.get("inputRequests")).items():
            method, params = as_object(asked).get("method"), as_object(asked).get("params")
            params = as_object(params)
            if params.get("mode") == "url":  # The older era requires an id here.
                params = {"elicitationId": key, **params}
            answers[key] = self._asked(str(method), params, call)
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        return {"inputResponses": answers, **state}

    def _asked(self, method: str, params: Json, call: Call) -> Json:
        if self.downstream is None:
            raise RpcError(revisions.METHOD_NOT_FOUND, f"This client takes no {method} request.")
        return self._way_down().ask(method, params, call)

    def _restore_level(self, channel: Channel) -> None:
        if self._log_level and not channel.greeting.revision.stateless:
            channel.start("logging/setLevel", {"level": self._log_level})


def _wants(request: Request, level: object) -> bool:
    least = as_object(request.params.get("_meta")).get(revisions.META_LOG_LEVEL)
    return least in _LEVELS and level in _LEVELS[_LEVELS.index(least) :]
