"""The front door through the official SDK, which owns the transport, auth and the other methods.

Everything that reaches past the SDK's public interface is in this file.
"""

import asyncio
import contextlib
import functools
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, cast

import anyio
import anyio.to_thread
import mcp_types
from mcp import MCPError
from mcp.server.connection import Connection
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import MCPServer, authenticated_principal
from mcp.shared.dispatcher import DispatchContext

from readroom.catalog.watch import Listener
from readroom.core import limits, log
from readroom.core.call import Call
from readroom.core.errors import Interruption, ReadroomError
from readroom.core.json import Json
from readroom.server.handlers import Handlers, Request, RequestHandler, listener_for
from readroom.wire import messages, revisions
from readroom.wire.messages import RpcError

type Context = ServerRequestContext[Any, Any]

_PARAMS: dict[str, Any] = {
    "resources/list": mcp_types.PaginatedRequestParams,
    "resources/templates/list": mcp_types.PaginatedRequestParams,
    "resources/read": mcp_types.ReadResourceRequestParams,
    "resources/subscribe": mcp_types.SubscribeRequestParams,
    "resources/unsubscribe": mcp_types.UnsubscribeRequestParams,
    "subscriptions/listen": mcp_types.SubscriptionsListenRequestParams,
}
_LASTING = "readroom/lasting"
_MOST_WAITING = 1000


def low_level(server: MCPServer[Any]) -> Server[Any]:
    return server._lowlevel_server


class SdkAdapter:
    """Answers the resource methods of an SDK server from the handlers."""

    def __init__(
        self,
        server: Server[Any],
        handlers: Handlers,
        on_request: Callable[[Context, Any, Call], object],
    ) -> None:
        self._server, self._handlers, self._on_request = server, handlers, on_request
        self.threads = Threads()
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

    async def _answer(self, ctx: Context, params: Any) -> HandlerResult:
        call = call_for(ctx)
        self._on_request(ctx, params, call)
        outbox = Outbox(channel_of(ctx).notify)
        is_subscription = ctx.method.endswith("subscribe")
        request = Request(
            0 if ctx.request_id is None else ctx.request_id,
            dict(ctx.params or {}),
            revisions.REVISIONS[ctx.protocol_version],
            call,
            outbox.put,
            lasting(ctx, self._handlers)[1] if is_subscription else listener_for(outbox.put),
        )
        work = functools.partial(self._handlers.handle, ctx.method, request)
        if (result := await self.threads.run(work, call)) is not None:
            return result
        try:
            await outbox.closed()
        finally:
            call.cancel()
            outbox.close()
        return revisions.listen_ended(request.id)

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
            self._handlers.watcher.follow_lists(
                lasting(ctx, self._handlers)[1], self._handlers.lists
            )
        return result


class Threads:
    """Runs the handlers, which block, off the event loop."""

    def __init__(self) -> None:
        self._limiter = anyio.CapacityLimiter(limits.REQUESTS_IN_FLIGHT)
        self._turns = threading.Semaphore(limits.LARGE_READS_RUNNING)

    async def run[Answer](self, work: Callable[[], Answer], call: Call) -> Answer:
        call.turns = self._turns
        try:
            return await self._off_loop(work)
        except anyio.get_cancelled_exc_class():
            call.cancel()
            raise
        except RpcError as error:
            raise to_sdk(error) from None
        except Interruption as interruption:
            if isinstance(interruption.answer, Exception):
                raise interruption.answer from None
            return cast(Answer, interruption.answer)
        except ReadroomError:
            raise
        except Exception:
            # The SDK would send the exception's text to an older client.
            log.warn("a request failed", trace=True)
            raise to_sdk(messages.internal_error()) from None
        finally:
            call.end_turn()

    async def _off_loop[Answer](self, work: Callable[[], Answer]) -> Answer:
        """On anyio's threads, as a server's own functions expect."""
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._limiter)


class Outbox:
    """Carries notices from any thread to one client, in order, and never blocks the sender.

    A client that falls behind gets each change once, and loses other notices past a limit.
    """

    def __init__(self, send: Callable[[str, Json], Awaitable[None]]) -> None:
        self._send, self._loop = send, asyncio.get_running_loop()
        self._waiting: OrderedDict[object, tuple[str, Json]] = OrderedDict()
        self._sender: asyncio.Task[None] | None = None
        self._closed = asyncio.Event()

    def put(self, method: str, params: Json) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._add, method, params)

    async def flush(self) -> None:
        if self._sender:
            await self._sender

    def close(self) -> None:
        self._closed.set()
        if self._sender:
            self._sender.cancel()

    async def closed(self) -> None:
        await self._closed.wait()

    def _add(self, method: str, params: Json) -> None:
        is_change = method.endswith(("/updated", "/list_changed"))
        if not self._closed.is_set() and (is_change or len(self._waiting) < _MOST_WAITING):
            self._waiting[(method, params.get("uri")) if is_change else object()] = method, params
            self._sender = self._sender or self._loop.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._send(*self._waiting.popitem(last=False)[1])
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            self._closed.set()
        finally:
            self._sender = None


def lasting(ctx: Context, handlers: RequestHandler) -> tuple[Outbox, Listener]:
    """The connection's own, which end with it."""
    connection = connection_of(ctx)
    if _LASTING not in connection.state:
        outbox = Outbox(connection.notify)
        listener = listener_for(outbox.put)
        connection.state[_LASTING] = outbox, listener
        connection.exit_stack.callback(outbox.close)
        connection.exit_stack.callback(handlers.watcher.remove, listener)
    found: tuple[Outbox, Listener] = connection.state[_LASTING]
    return found


def connection_of(ctx: Context) -> Connection:
    return ctx.session._connection


def channel_of(ctx: Context) -> DispatchContext[Any]:
    """The request's own way back to the client."""
    return ctx.session._request_outbound


def to_sdk(error: RpcError) -> MCPError:
    return MCPError(error.code, str(error), error.wire.get("data"))


def call_for(ctx: Context | None) -> Call:
    call = Call()
    if ctx is not None:
        greeting = ctx.session.client_params
        call.client_name = greeting.client_info.name[:200] if greeting else ""
        call.principal = authenticated_principal(ctx)
    return call
