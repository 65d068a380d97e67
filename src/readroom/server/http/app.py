"""The web application: who gets in, and at which path."""

import sys
import time
from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic import AnyHttpUrl
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from readroom.core import humanize
from readroom.server.http.auth import Verifier
from readroom.server.http.settings import Settings

_METADATA = "/.well-known/oauth-protected-resource"


class App:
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
        if settings.needs_auth:
            required = RequireAuthMiddleware(mcp, list(settings.scopes), metadata_url)
            mcp = AuthenticationMiddleware(required, BearerAuthBackend(Verifier(settings)))
        self._routes["/mcp"] = mcp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, began = scope["path"].rstrip("/"), time.monotonic()

        async def logged(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A query, a header or an unknown path may hold a token, so none is written.
                place = path if path in self._routes else "-"
                who = scope["client"][0] if scope.get("client") else "-"
                sys.stderr.write(
                    f"{humanize.iso_time(int(time.time()))} {who} {scope['method']} {place} "
                    f"{message['status']} {(time.monotonic() - began) * 1000:.0f}ms\n"
                )
            await send(message)

        # A load balancer asks for health by address, and learns nothing from it.
        refusal = None if path == "/health" else await self._guard.validate_request(Request(scope))
        if refusal and refusal.status_code == 421:
            refusal = PlainTextResponse("Unknown Host. The server needs --allow-host NAME.\n", 421)
        missing = PlainTextResponse("Not found. MCP is at /mcp.\n", 404)
        await (refusal or self._routes.get(path) or missing)(scope, receive, logged)
