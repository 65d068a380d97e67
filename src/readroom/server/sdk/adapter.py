"""Plug the handlers into an SDK server, which keeps its transports, auth and other methods."""

from collections.abc import Callable
from typing import Any

import mcp_types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import Server

from readroom.core.call import Call
from readroom.server.handlers import Handlers
from readroom.server.sdk import requests
from readroom.server.sdk.compat import Context

_PARAMS: dict[str, Any] = {
    "resources/list": mcp_types.PaginatedRequestParams,
    "resources/templates/list": mcp_types.PaginatedRequestParams,
    "resources/read": mcp_types.ReadResourceRequestParams,
    "resources/subscribe": mcp_types.SubscribeRequestParams,
    "resources/unsubscribe": mcp_types.UnsubscribeRequestParams,
    "subscriptions/listen": mcp_types.SubscriptionsListenRequestParams,
}


class SdkAdapter:
    """Answers the resource methods of an SDK server from the handlers."""

    def __init__(
        self,
        server: Server[Any],
        handlers: Handlers,
        on_request: Callable[[Context, Any, Call], object],
    ) -> None:
        self._server, self._handlers, self._on_request = server, handlers, on_request
        self.threads = requests.ThreadRunner()
        self._fallback_completion: Any = None
        handlers.server_info = None  # The SDK stamps its own.
        for cached, hint in server.cache_hints.items():
            handlers.hints[cached] = {"ttlMs": hint.ttl_ms, "cacheScope": hint.scope}
        listens = server.get_request_handler("subscriptions/listen") is not None
        for method, params_type in _PARAMS.items():
            if listens or method != "subscriptions/listen":
                server.add_request_handler(method, params_type, self._answer)
        self.wrap_completion()
        server.middleware.append(self._around_handshake)

    def wrap_completion(self) -> None:
        """Take over `completion/complete`, keeping the server's current handler as a fallback."""
        self._fallback_completion = self._server.get_request_handler("completion/complete")
        params_type = mcp_types.CompleteRequestParams
        self._server.add_request_handler("completion/complete", params_type, self._complete)

    async def _answer(self, ctx: Context, params: Any) -> HandlerResult:
        call, method = requests.build_call(ctx), ctx.method
        self._on_request(ctx, params, call)
        in_session = method in ("resources/subscribe", "resources/unsubscribe")
        request, outbox = requests.build_request(ctx, self._handlers, call, in_session=in_session)
        result = await self.threads.run(lambda: self._handlers.handle(method, request), call)
        return await outbox.stream(request) if result is None else result

    async def _complete(self, ctx: Context, params: Any) -> HandlerResult:
        ours: Any = await self._answer(ctx, params)
        if self._fallback_completion is None or ours["completion"]["values"]:
            return dict(ours)
        theirs: HandlerResult = await self._fallback_completion.handler(ctx, params)
        return theirs

    async def _around_handshake(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Declare `listChanged` in the handshake, and start sending list changes after it."""
        result = await call_next(ctx)
        if ctx.method == "initialize" and isinstance(result, dict):
            for name in self._handlers.lists:
                result["capabilities"].setdefault(name, {})["listChanged"] = True
        elif ctx.method == "notifications/initialized":
            self._on_request(ctx, None, Call())
            _, listener = requests.session_notifications(ctx, self._handlers)
            self._handlers.watcher.follow_lists(listener, self._handlers.lists)
        return result
