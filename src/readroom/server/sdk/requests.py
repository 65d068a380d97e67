"""Convert the SDK's requests to readroom's `Request`, and run the handlers off the event loop."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, cast

import anyio
import anyio.to_thread
from mcp import MCPError
from mcp.server.mcpserver import authenticated_principal

from readroom.catalog.watch import Listener
from readroom.core import limits, log
from readroom.core.call import Call
from readroom.core.errors import Interruption, ReadroomError
from readroom.core.json import Json
from readroom.server.handlers import Request, RequestHandler, listener_for
from readroom.server.sdk.compat import Context, channel_of, connection_of
from readroom.tools.large_reads import LargeReadLimiter
from readroom.wire import messages, revisions
from readroom.wire.messages import RpcError

_STATE_KEY = "readroom/notifications"
_MAX_QUEUED = 1000


class ThreadRunner:
    """Runs blocking handlers on anyio's threads, where a server's own functions expect to be."""

    def __init__(self) -> None:
        self._limit = anyio.CapacityLimiter(limits.REQUESTS_IN_FLIGHT)
        self._large_reads = LargeReadLimiter()

    async def run[Answer](self, work: Callable[[], Answer], call: Call) -> Answer:
        """Run `work` on a thread, forwarding cancellation and converting its errors for the SDK."""
        call.attach(self._large_reads)
        try:
            return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._limit)
        except anyio.get_cancelled_exc_class():
            call.cancel()
            raise
        except RpcError as error:
            raise to_sdk_error(error) from None
        except Interruption as interruption:
            if isinstance(interruption.answer, Exception):
                raise interruption.answer from None
            return cast(Answer, interruption.answer)
        except ReadroomError:
            raise
        except Exception:
            # The SDK would send the exception's text to an older client.
            log.warn("a request failed", trace=True)
            raise to_sdk_error(messages.internal_error()) from None
        finally:
            call.finish()


class Outbox:
    """Sends notifications from any thread to one client, in order, without blocking.

    For a slow client, duplicate change notifications merge, and others are dropped past a limit.
    """

    def __init__(self, send: Callable[[str, Json], Awaitable[None]]) -> None:
        self._send, self._loop = send, asyncio.get_running_loop()
        self._queue: OrderedDict[object, tuple[str, Json]] = OrderedDict()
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

    async def stream(self, request: Request) -> Json:
        """Keep a `subscriptions/listen` request open until `close()`, then return its result."""
        try:
            await self._closed.wait()
        finally:
            request.call.cancel()
            self.close()
        return revisions.listen_ended(request.id)

    def _add(self, method: str, params: Json) -> None:
        is_change = method.endswith(("/updated", "/list_changed"))
        if not self._closed.is_set() and (is_change or len(self._queue) < _MAX_QUEUED):
            self._queue[(method, params.get("uri")) if is_change else object()] = method, params
            self._sender = self._sender or self._loop.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            while self._queue:
                await self._send(*self._queue.popitem(last=False)[1])
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            self._closed.set()
        finally:
            self._sender = None


def build_call(ctx: Context | None) -> Call:
    """Return a new `Call` with the client's name and the authenticated user, if they are known."""
    call = Call()
    if ctx is not None:
        handshake = ctx.session.client_params
        call.client_name = handshake.client_info.name[:200] if handshake else ""
        call.principal = authenticated_principal(ctx)
    return call


def build_request(
    ctx: Context, handlers: RequestHandler, call: Call, *, in_session: bool
) -> tuple[Request, Outbox]:
    """Return the `Request` for an SDK request, and the outbox that carries its notifications.

    With `in_session`, the request's subscriptions last as long as the connection.
    """
    params, revision = dict(ctx.params or {}), revisions.REVISIONS[ctx.protocol_version]
    channel: Any = channel_of(ctx)
    outbox, loop = Outbox(channel.notify), asyncio.get_running_loop()
    listener = listener_for(outbox.put)
    if in_session:
        session_outbox, listener = session_notifications(ctx, handlers)
        if ctx.method == "initialize":  # A bridge keeps `notify` and `ask` after it is answered.
            revision = revisions.negotiate(params.get("protocolVersion"))
            channel, outbox = connection_of(ctx), session_outbox

    def ask(method: str, params: Json, call: Call) -> Json:
        sent = asyncio.run_coroutine_threadsafe(channel.send_raw_request(method, params), loop)
        try:
            return cast(Json, call.wait_for(sent))
        except MCPError as error:
            raise RpcError(error.error.code, error.error.message, error.error.data) from None

    request_id = 0 if ctx.request_id is None else ctx.request_id
    return Request(request_id, params, revision, call, outbox.put, listener, ask), outbox


def session_notifications(ctx: Context, handlers: RequestHandler) -> tuple[Outbox, Listener]:
    """Return this connection's outbox and listener, creating them once."""
    connection = connection_of(ctx)
    if _STATE_KEY not in connection.state:
        outbox = Outbox(connection.notify)
        listener = listener_for(outbox.put)
        connection.state[_STATE_KEY] = outbox, listener
        connection.exit_stack.callback(outbox.close)
        connection.exit_stack.callback(handlers.watcher.remove, listener)
    return cast(tuple[Outbox, Listener], connection.state[_STATE_KEY])


def to_sdk_error(error: RpcError) -> MCPError:
    return MCPError(error.code, str(error), error.wire.get("data"))
