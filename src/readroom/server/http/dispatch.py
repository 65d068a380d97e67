"""Answer what the SDK's transport delivers, with the handlers and nothing typed in between."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from mcp import MCPError
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser, authorization_context
from mcp.server.context import CallNext, HandlerResult

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.core.threads import Workers
from readroom.server.handlers import Request, RequestHandler, listener_for
from readroom.server.http.tenancy import Tenancy
from readroom.server.sdk import adapter
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_HANDLERS = "readroom/handlers"
_FIRST_THREADS = 4
_STUCK_SECONDS = 0.04


class _LastingThreads(adapter.Threads):
    """A few threads, and more only while slow requests hold them all.

    A thread for each of many quick requests would only take time, and fragment the heap.
    """

    def __init__(self) -> None:
        super().__init__()
        self._workers = Workers(_FIRST_THREADS)
        self._started = 0
        self._is_looking = False

    async def _off_loop[Answer](self, work: Callable[[], Answer]) -> Answer:
        done: Future[Answer] = Future()

        def job() -> None:
            self._started += 1
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(work())
                except Exception as error:
                    done.set_exception(error)

        self._workers.submit(job)
        if not self._is_looking and self._workers.jobs > _FIRST_THREADS:
            self._look(None)
        return await asyncio.wrap_future(done)

    def _look(self, started_before: int | None) -> None:
        if self._started == started_before:
            self._workers.widen(limits.HTTP_CONNECTIONS)
        self._is_looking = self._workers.jobs > _FIRST_THREADS
        if self._is_looking:
            asyncio.get_running_loop().call_later(_STUCK_SECONDS, self._look, self._started)


class Exchange:
    """The SDK server's only middleware."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._threads = _LastingThreads()
        self._listening: set[adapter.Outbox] = set()

    def end_subscriptions(self) -> None:
        for outbox in self._listening:
            outbox.close()

    async def __call__(self, ctx: adapter.Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/cancelled":  # The SDK has already acted on it.
            return None
        call = adapter.call_for(ctx)
        user = getattr(ctx.request, "scope", {}).get("user")
        if isinstance(user, AuthenticatedUser):
            call.principal = repr(authorization_context(user))
        connection = adapter.connection_of(ctx)
        try:
            if connection.session_id:
                return await self._in_session(ctx, call)
            handlers = self._tenancy.acquire(call.principal, is_session=False)
        except RpcError as error:
            raise adapter.to_sdk(error) from None
        try:
            return await self._answer(ctx, handlers, call)
        finally:
            self._tenancy.release(call.principal)

    async def _in_session(self, ctx: adapter.Context, call: Call) -> Json | None:
        connection = adapter.connection_of(ctx)
        tenant = ("session", connection.session_id)
        if is_new := _HANDLERS not in connection.state:
            connection.state[_HANDLERS] = self._tenancy.acquire(tenant, is_session=True)
            connection.exit_stack.callback(self._tenancy.release, tenant)
        try:
            return await self._answer(ctx, connection.state[_HANDLERS], call)
        except Exception:
            if is_new and ctx.method == "initialize":  # Nobody ends a session that never began.
                del connection.state[_HANDLERS]
                self._tenancy.release(tenant)
            raise

    async def _answer(
        self, ctx: adapter.Context, handlers: RequestHandler, call: Call
    ) -> Json | None:
        method, params, connection = ctx.method, dict(ctx.params or {}), adapter.connection_of(ctx)
        revision = revisions.REVISIONS[ctx.protocol_version]
        lasting = adapter.lasting(ctx, handlers) if connection.session_id else None
        if ctx.request_id is None:
            if lasting and method == "notifications/initialized":
                follow = functools.partial(
                    handlers.watcher.follow_lists, lasting[1], handlers.lists
                )
                await self._threads.run(follow, call)
            await self._threads.run(functools.partial(handlers.notified, method, params), call)
            return None
        if method == "resources/subscribe" and not lasting and not revision.stateless:
            raise MCPError(
                revisions.INVALID_REQUEST,
                "This session began on another replica. Subscriptions need sticky sessions.",
            )
        channel: Any = adapter.channel_of(ctx)
        outbox = adapter.Outbox(channel.notify)
        if method == "initialize" and lasting:
            # What the handlers keep from this request must outlive it.
            revision = revisions.negotiate(params.get("protocolVersion"))
            channel, outbox = connection, lasting[0]
        ask = functools.partial(_ask, channel, asyncio.get_running_loop())
        listener = lasting[1] if lasting else listener_for(outbox.put)
        request = Request(ctx.request_id, params, revision, call, outbox.put, listener, ask)
        result = await self._threads.run(functools.partial(handlers.handle, method, request), call)
        if result is not None:
            await outbox.flush()
            return result
        return await self._listen(request, outbox)

    async def _listen(self, request: Request, outbox: adapter.Outbox) -> Json:
        try:
            if len(self._listening) >= limits.HTTP_LISTENS:
                outbox.close()
                busy = f"{limits.HTTP_LISTENS:,} subscriptions are open. Try later."
                raise MCPError(revisions.INTERNAL_ERROR, busy)
            self._listening.add(outbox)
            await outbox.closed()
        finally:
            self._listening.discard(outbox)
            request.call.cancel()
            outbox.close()
        return revisions.listen_ended(request.id)


def _ask(
    channel: Any, loop: asyncio.AbstractEventLoop, method: str, params: Json, call: Call
) -> Json:
    try:
        answer: Json = call.wait_for(
            asyncio.run_coroutine_threadsafe(channel.send_raw_request(method, params), loop)
        )
    except MCPError as error:
        raise RpcError(error.error.code, error.error.message, error.error.data) from None
    return answer
