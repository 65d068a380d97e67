"""The web application: the static files for anyone on loopback, and data only with the token.

The token travels in the URL's fragment and then in a header, so no log or Referer holds it.
"""

import asyncio
import contextlib
import json
import secrets
import threading
from collections.abc import AsyncIterator
from importlib import resources

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from readroom.core import humanize, limits, log
from readroom.core.call import Call
from readroom.core.errors import Cancelled, Interruption, ReadroomError
from readroom.core.json import Json
from readroom.ui.api import Api
from readroom.wire.messages import RpcError

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_PAGE_NAMES = {"list_resources": "the tree"}  # What an error message calls a tool.
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class App:
    def __init__(self, api: Api, port: int) -> None:
        self._api, self._origin = api, f"http://127.0.0.1:{port}"
        self._token = secrets.token_urlsafe(32)
        self._ticket: str | None = None
        self._calls: set[Call] = set()
        port_suffix = "" if port == 80 else f":{port}"
        hosts = [f"127.0.0.1{port_suffix}", f"localhost{port_suffix}"]
        origins = [f"http://{host}" for host in hosts]
        self._guard = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        )
        self._files = {
            f"/{file.name}".removesuffix("index.html"): (file.read_bytes(), kind)
            for file in (resources.files("readroom.ui") / "static").iterdir()
            if (kind := _TYPES.get(file.name.rpartition(".")[2]))
        }

    @property
    def url(self) -> str:
        return f"{self._origin}/#token={self._token}"

    def one_time_url(self) -> str:
        """Return a link that works once, since other users can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(32)
        return f"{self._origin}/#ticket={self._ticket}"

    def stop(self) -> None:
        for call in list(self._calls):
            call.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with contextlib.suppress(ClientDisconnect):
            response = await self._guard.validate_request(request) or await self._route(request)
            response.headers.update(_HEADERS)
            await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        path = request.scope["path"]
        if request.method in ("GET", "HEAD") and path in self._files:
            content, kind = self._files[path]
            return Response(content, media_type=kind)
        if request.method != "POST" or not path.startswith("/api/"):
            return _error_response("Not found. The page is at /.", 404)
        if path == "/api/token" and _has_bearer(request, self._ticket):
            self._ticket = None
            return JSONResponse({"token": self._token})
        if not _has_bearer(request, self._token):
            advice = "Open the whole link that `readroom ui` printed in the terminal."
            return _error_response(advice, 401)
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > limits.HTTP_BODY_BYTES:
                return _error_response("The request is too large. Shorten it.", 413)
        try:
            arguments = json.loads(body)
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return _error_response("The body must be a JSON object.", 400)
        messages = self._stream(path.removeprefix("/api/"), arguments)
        return StreamingResponse(messages, media_type="application/jsonl")

    async def _stream(self, name: str, arguments: Json) -> AsyncIterator[str]:
        """Run a request in a thread and yield its JSON lines. Cancel it if the page disconnects."""
        loop, call = asyncio.get_running_loop(), Call()
        lines: asyncio.Queue[str] = asyncio.Queue()

        def put(message: Json | None) -> None:
            line = "" if message is None else json.dumps(message, separators=(",", ":")) + "\n"
            with contextlib.suppress(RuntimeError):  # The loop has ended.
                loop.call_soon_threadsafe(lines.put_nowait, line)

        def work() -> None:
            try:
                for message in self._api.answer(name, arguments, call):
                    put(message)
            except Cancelled:
                pass
            except (ReadroomError, RpcError, Interruption) as error:
                put({"error": _error_message(error)})
            except Exception as error:
                log.warn(f"the page's `{name}` failed: {error!r}")
                put({"error": "readroom failed on this. The terminal says why."})
            put(None)

        self._calls.add(call)
        call.on_cancel(lambda: put(None))
        threading.Thread(target=work, name="readroom-page", daemon=True).start()
        try:
            while line := await lines.get():
                yield line
        finally:
            self._calls.discard(call)
            # Cancelling may write to a server that is not reading.
            threading.Thread(target=call.cancel, daemon=True).start()


def _has_bearer(request: Request, secret: str | None) -> bool:
    sent = request.headers.get("authorization", "").encode()
    return secret is not None and secrets.compare_digest(sent, f"Bearer {secret}".encode())


def _error_response(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def _error_message(error: Exception) -> str:
    if isinstance(error, Interruption):
        answer = humanize.one_line(str(error.answer), 500)
        return f"The server gave no content, but answered: {answer}"
    if isinstance(error, ReadroomError):
        return error.message(lambda term: _PAGE_NAMES.get(term.name, str(term)))
    return str(error)
