"""Pass each message from the SDK's HTTP transport to its tenant's handlers, as plain JSON."""

from mcp import MCPError
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser, authorization_context
from mcp.server.context import CallNext, HandlerResult

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.server.handlers import Request, RequestHandler
from readroom.server.http.tenancy import Tenancy
from readroom.server.sdk import requests
from readroom.server.sdk.compat import Context, connection_of
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_HANDLERS = "readroom/handlers"


class Dispatcher:
    """Middleware that answers every message with our handlers, bypassing the SDK's own handlers."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._threads = requests.ThreadRunner()
        self._listening: set[requests.Outbox] = set()

    def end_subscriptions(self) -> None:
        for outbox in self._listening:
            outbox.close()

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/cancelled":  # The SDK has already acted on it.
            return None
        call = requests.build_call(ctx)
        user = getattr(ctx.request, "scope", {}).get("user")
        is_identified = isinstance(user, AuthenticatedUser) and user.access_token.subject
        if isinstance(user, AuthenticatedUser):
            call.principal = repr(authorization_context(user))
        try:
            if connection_of(ctx).session_id:
                return await self._in_session(ctx, call)
            if not (self._tenancy.is_stateless or is_identified):
                raise _needs_session()
            handlers = self._tenancy.acquire(call.principal, is_session=False)
        except RpcError as error:
            raise requests.to_sdk_error(error) from None
        try:
            return await self._answer(ctx, handlers, call)
        finally:
            self._tenancy.release(call.principal)

    async def _in_session(self, ctx: Context, call: Call) -> Json | None:
        """Answer with the session's own handlers, which are acquired on its first message."""
        connection = connection_of(ctx)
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

    async def _answer(self, ctx: Context, handlers: RequestHandler, call: Call) -> Json | None:
        method, in_session = ctx.method, bool(connection_of(ctx).session_id)
        request, outbox = requests.build_request(ctx, handlers, call, in_session=in_session)
        if ctx.request_id is None:
            if in_session and method == "notifications/initialized":
                follow = handlers.watcher.follow_lists
                await self._threads.run(lambda: follow(request.listener, handlers.lists), call)
            await self._threads.run(lambda: handlers.notified(method, request.params), call)
            return None
        if method == "resources/subscribe" and not in_session and not request.revision.stateless:
            raise MCPError(
                revisions.INVALID_REQUEST,
                "This session began on another replica. Subscriptions need sticky sessions.",
            )
        result = await self._threads.run(lambda: handlers.handle(method, request), call)
        if result is None:
            return await self._listen(request, outbox)
        await outbox.flush()
        return result

    async def _listen(self, request: Request, outbox: requests.Outbox) -> Json:
        if len(self._listening) >= limits.HTTP_LISTENS:
            request.call.cancel()
            outbox.close()
            busy = f"{limits.HTTP_LISTENS:,} subscriptions are open. Try later."
            raise MCPError(revisions.INTERNAL_ERROR, busy)
        self._listening.add(outbox)
        try:
            return await outbox.stream(request)
        finally:
            self._listening.discard(outbox)


def _needs_session() -> RpcError:
    """Return the error that makes a client fall back to a revision that has sessions."""
    supported = [name for name, one in revisions.REVISIONS.items() if not one.stateless]
    return RpcError(
        revisions.UNSUPPORTED_VERSION,
        "This bridge keeps each client's state apart, which takes a session or a user's own token. "
        f"Connect with revision {revisions.NEWEST_HANDSHAKE.name}, or run it with --issuer.",
        {"supported": supported, "requested": revisions.STATELESS.name},
    )
