"""The web application that serves MCP at /mcp, and the function that runs it."""

import asyncio
import gc
import logging
import socket
import sys
import time
from typing import Any
from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic import AnyHttpUrl
from sse_starlette.sse import AppStatus
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from readroom.core import humanize, limits
from readroom.core.lru import LruCache
from readroom.server.http import uvicorn_server
from readroom.server.http.auth import TokenVerifier
from readroom.server.http.dispatch import Dispatcher
from readroom.server.http.settings import Settings
from readroom.server.http.tenancy import Tenancy

_METADATA = "/.well-known/oauth-protected-resource"
_SESSION = b"mcp-session-id"


def run(settings: Settings, listener: socket.socket, tenancy: Tenancy) -> None:
    """Serve MCP on a bound socket until a signal comes, then close the handlers."""
    # The SDK's warnings quote what clients sent, and the access log already shows the refusal.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    gc.freeze()
    asyncio.run(_run(settings, listener, tenancy))


async def _run(settings: Settings, listener: socket.socket, tenancy: Tenancy) -> None:
    server: Server[Any] = Server("readroom", get_tool_input_schema=tenancy.tool_schema)
    dispatcher = Dispatcher(tenancy)
    server.middleware[:] = [dispatcher]
    router = SessionRouter(server, tenancy)

    def stop() -> None:
        dispatcher.end_subscriptions()
        AppStatus.should_exit = True

    try:
        async with router.local.run(), router.sessionless.run():
            await uvicorn_server.serve(App(settings, router), listener, stop)
    finally:
        tenancy.close()


class App:
    """Checks the Host, Origin and token of each request, routes it by path, and logs it."""

    def __init__(self, settings: Settings, mcp: ASGIApp) -> None:
        origins = [f"{scheme}://{host}" for host in settings.hosts for scheme in ("http", "https")]
        self._guard = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=settings.hosts, allowed_origins=origins)
        )
        self._routes: dict[str, ASGIApp] = {"/health": PlainTextResponse("ok\n")}
        metadata_url = None
        if settings.issuer and settings.audience:
            audience = urlsplit(settings.audience)
            path = _METADATA + audience.path.rstrip("/")
            metadata_url = AnyHttpUrl(f"{audience.scheme}://{audience.netloc}{path}")
            metadata = {
                "resource": settings.audience,
                "authorization_servers": [settings.issuer],
                "bearer_methods_supported": ["header"],
                **({"scopes_supported": settings.scopes} if settings.scopes else {}),
            }
            self._routes[path] = self._routes[_METADATA] = JSONResponse(metadata)
        if settings.token or settings.issuer:
            required = RequireAuthMiddleware(mcp, list(settings.scopes), metadata_url)
            mcp = AuthenticationMiddleware(required, BearerAuthBackend(TokenVerifier(settings)))
        self._routes["/mcp"] = mcp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, started = scope["path"].rstrip("/"), time.monotonic()

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A query, a header or an unknown path may hold a token, so none is written.
                route = path if path in self._routes else "-"
                client = scope["client"][0] if scope.get("client") else "-"
                sys.stderr.write(
                    f"{humanize.iso_time(int(time.time()))} {client} {scope['method']} {route} "
                    f"{message['status']} {(time.monotonic() - started) * 1000:.0f}ms\n"
                )
            await send(message)

        # A load balancer asks for health by address, and learns nothing from it.
        refusal = None if path == "/health" else await self._guard.validate_request(Request(scope))
        if refusal and refusal.status_code == 421:
            refusal = PlainTextResponse("Unknown Host. The server needs --allow-host NAME.\n", 421)
        missing = PlainTextResponse("Not found. MCP is at /mcp.\n", 404)
        await (refusal or self._routes.get(path) or missing)(scope, receive, send_and_log)


class SessionRouter:
    """Sends each request to the SDK's session manager, so that replicas need not share sessions.

    Revisions with a handshake have sessions, and the SDK knows only its own. If the handlers hold
    no state, a session that began on another replica is served without one.
    """

    def __init__(self, server: Server[Any], tenancy: Tenancy) -> None:
        self._is_stateless = tenancy.is_stateless
        self._issued: LruCache[bool] = LruCache(10 * limits.HTTP_SESSIONS)
        self.local = StreamableHTTPSessionManager(
            server,
            session_idle_timeout=tenancy.idle_seconds,
            max_sessions=limits.HTTP_SESSIONS,
            max_request_body_size=limits.HTTP_BODY_BYTES,
        )
        self.sessionless = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=limits.HTTP_BODY_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        session = next((value for name, value in scope["headers"] if name == _SESSION), None)

        async def record_session(message: Message) -> None:
            for name, value in message.get("headers", ()):
                if name == _SESSION:
                    self._issued.put(value, True)
            await send(message)

        if session is None:
            await self.local.handle_request(scope, receive, record_session)
        elif self._issued.get(session) or not self._is_stateless:
            await self.local.handle_request(scope, receive, send)
        else:
            await self.sessionless.handle_request(scope, receive, send)
