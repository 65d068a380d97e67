"""Send each request to the SDK's session manager, so that replicas need not share sessions.

Revisions with a handshake have sessions, and the SDK knows only its own. If the handlers hold no
state, a session that began on another replica is served without one.
"""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from readroom.core import limits
from readroom.core.lru import LruCache
from readroom.server.http.tenancy import Tenancy

_SESSION = b"mcp-session-id"


class SessionRouter:
    def __init__(self, server: Server[Any], tenancy: Tenancy) -> None:
        self._is_stateless = tenancy.is_stateless
        self._issued: LruCache[bool] = LruCache(10 * limits.HTTP_SESSIONS)
        self._local = StreamableHTTPSessionManager(
            server,
            session_idle_timeout=tenancy.idle_seconds,
            max_sessions=limits.HTTP_SESSIONS,
            max_request_body_size=limits.HTTP_BODY_BYTES,
        )
        self._sessionless = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=limits.HTTP_BODY_BYTES
        )

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._local.run(), self._sessionless.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        session = next((value for name, value in scope["headers"] if name == _SESSION), None)

        async def record_session(message: Message) -> None:
            for name, value in message.get("headers", ()):
                if name == _SESSION:
                    self._issued.put(value, True)
            await send(message)

        if session is None:
            await self._local.handle_request(scope, receive, record_session)
        elif self._issued.get(session) or not self._is_stateless:
            await self._local.handle_request(scope, receive, send)
        else:
            await self._sessionless.handle_request(scope, receive, send)
