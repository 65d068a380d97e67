"""The front door through the official SDK, which owns the transport, auth and the other methods.

Everything that reaches past the SDK's public interface is in this file.
"""

import asyncio
import functools
import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
import anyio.to_thread
import mcp_types
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import MCPServer, authenticated_principal

from readroom.catalog.watch import Listener
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import Interruption
from readroom.core.source import Json
from readroom.server.handlers import Handlers, Request, listener_for
from readroom.wire import revisions
from readroom.wire.messages import RpcError

Context = ServerRequestContext[Any, Any]
Answer = TypeVar("Answer")

_PARAMS: dict[str, Any] = {
    "resources/list": mcp_types.PaginatedRequestParams,
    "resources/templates/list": mcp_types.PaginatedRequestParams,
    "resources/read": mcp_types.ReadResourceRequestParams,
    "resources/subscribe": mcp_types.SubscribeRequestParams,
    "resources/unsubscribe": mcp_types.UnsubscribeRequestParams,
    "subscriptions/listen": mcp_types.SubscriptionsListenRequestParams,
}
_LISTENER = "readroom/listener"


def low_level(server: MCPServer[Any]) -> Server[Any]:
    return server._lowlevel_server


class Door:
    """Answers the resource methods of an SDK server from the handlers."""

    def __init__(
        self,
        server: Server[Any],
        handlers: Handlers,
        on_request: Callable[[Context, Any, Call], object],
    ) -> None:
        self._server, self._handlers, self._on_request = server, handlers, on_request
        self._threads = anyio.CapacityLimiter(limits.REQUESTS_IN_FLIGHT)
        self._own_completion: Any = None
        handlers.server_info = None  # The SDK stamps its own.
        for cached, hint in server.cache_hints.items():
            handlers.hints[cached] = {"ttlMs": hint.ttl_ms, "cacheScope": hint.scope}
        listens = server.get_request_handler("subscriptions/listen") is not None
        for method, params_type in _PARAMS.items():
            if listens or method != "subscriptions/listen":
                server.add_request_handler(method, params_type, self._answer)
        self.share_completion()
        server.middleware.append(self._around_handshake)

    def share_completion(self) -> None:
        """The server's own completion handler, if it has one by now, answers what we cannot."""
        self._own_completion = self._server.get_request_handler("completion/complete")
        params_type = mcp_types.CompleteRequestParams
        self._server.add_request_handler("completion/complete", params_type, self._complete)

    async def in_thread(self, work: Callable[[], Answer], call: Call) -> Answer:
        try:
            return await anyio.to_thread.run_sync(
                work, abandon_on_cancel=True, limiter=self._threads
            )
        except anyio.get_cancelled_exc_class():
            call.cancel()
            raise
        except RpcError as error:
            raise MCPError(error.code, str(error), error.wire.get("data")) from None
        except Interruption as interruption:
            if isinstance(interruption.answer, Exception):
                raise interruption.answer from None
            answer: Any = interruption.answer
            return answer  # type: ignore[no-any-return]

    async def _answer(self, ctx: Context, params: Any) -> HandlerResult:
        call = call_for(ctx)
        self._on_request(ctx, params, call)
        outbox = _Outbox(ctx.session._request_outbound.notify)
        is_subscription = ctx.method.endswith("subscribe")
        request = Request(
            0 if ctx.request_id is None else ctx.request_id,
            dict(ctx.params or {}),
            revisions.REVISIONS[ctx.protocol_version],
            call,
            outbox.put,
            self._listener(ctx) if is_subscription else listener_for(outbox.put),
        )
        work = functools.partial(self._handlers.handle, ctx.method, request)
        if (result := await self.in_thread(work, call)) is not None:
            return result
        try:
            return await outbox.send_forever()
        finally:
            call.cancel()

    async def _complete(self, ctx: Context, params: Any) -> HandlerResult:
        ours: Any = await self._answer(ctx, params)
        if self._own_completion is None or ours["completion"]["values"]:
            return dict(ours)
        theirs: HandlerResult = await self._own_completion.handler(ctx, params)
        return theirs

    async def _around_handshake(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.method == "initialize" and isinstance(result, dict):
            for name in self._handlers.lists:
                result["capabilities"].setdefault(name, {})["listChanged"] = True
        elif ctx.method == "notifications/initialized":
            self._on_request(ctx, None, Call())
            self._handlers.watcher.follow_lists(self._listener(ctx), self._handlers.lists)
        return result

    def _listener(self, ctx: Context) -> Listener:
        """The connection's, which ends with it."""
        connection = ctx.session._connection
        if _LISTENER not in connection.state:
            outbox = _Outbox(connection.notify)
            listener = connection.state[_LISTENER] = listener_for(outbox.put)
            connection.exit_stack.callback(asyncio.create_task(outbox.send_forever()).cancel)
            connection.exit_stack.callback(self._handlers.watcher.remove, listener)
        found: Listener = connection.state[_LISTENER]
        return found


def call_for(ctx: Context | None) -> Call:
    call = Call()
    if ctx is not None:
        greeting = ctx.session.client_params
        call.client_name = greeting.client_info.name[:200] if greeting else ""
        call.principal = authenticated_principal(ctx)
    return call


class _Outbox:
    """Carries notices from any thread to one client. A slow client gets repeats only once."""

    def __init__(self, send: Callable[[str, Json], Awaitable[None]]) -> None:
        self._send, self._loop = send, asyncio.get_running_loop()
        self._waiting: dict[str, tuple[str, Json]] = {}
        self._arrived = asyncio.Event()

    def put(self, method: str, params: Json) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._add, method, params)

    async def send_forever(self) -> Json:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            waiting, self._waiting = self._waiting, {}
            for method, params in waiting.values():
                await self._send(method, params)

    def _add(self, method: str, params: Json) -> None:
        self._waiting[json.dumps([method, params])] = method, params
        self._arrived.set()
