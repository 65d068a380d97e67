"""Connect over Streamable HTTP or legacy SSE, by the SDK's transports on a thread of their own."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter

from readroom.client.address import Remote
from readroom.client.http import httpx_client
from readroom.client.http.headers import RoutingHeaders
from readroom.client.http.oauth import SignIn
from readroom.client.secrets import Secrets
from readroom.client.transport import Events
from readroom.core import limits
from readroom.core.json import Json
from readroom.wire.messages import RpcError, failure
from readroom.wire.revisions import METHOD_NOT_FOUND, UNSUPPORTED_VERSION

_CLOSE_SECONDS = 7  # The SDK gives a server 5 to end the session.
_OVERSIZED = "Server-sent event exceeded"
# The SDK reports these as if the server had sent them, and may quote the body.
_UNPARSED = ("Failed to parse JSON response:", "Failed to parse SSE", "Unexpected content type")

# They log URLs and tracebacks. Failures reach us as an event.
for _name in ("mcp.client", "httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class HttpTransport:
    def __init__(self, address: Remote, events: Events) -> None:
        self._address, self._events, self._secrets = address, events, Secrets.given_to(address)
        self._routing = RoutingHeaders()
        self._sign_in: SignIn | None = None
        self._in_flight: dict[Any, Json] = {}  # Requests in flight, by id.
        self._outbox: asyncio.Queue[Json] = asyncio.Queue()
        self._legacy = address.transport == "sse"
        self._scope: anyio.CancelScope | None = None
        self._is_closed = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="readroom remote", daemon=True)
        self._thread.start()

    @property
    def waits_for_user(self) -> bool:
        return not self._is_closed and self._sign_in is not None and self._sign_in.is_waiting

    def send(self, message: Json) -> None:
        self._call_soon(lambda: self._outbox.put_nowait(message))

    def close(self) -> None:
        self._is_closed = True
        self._call_soon(self._stop)
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLOSE_SECONDS)

    def _call_soon(self, action: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(action)

    def _stop(self) -> None:
        if self._scope:
            self._scope.cancel()

    def _end(self, reason: str) -> None:
        self._stop()
        if not self._is_closed:
            self._is_closed = True
            self._events.closed(reason)

    def _run(self) -> None:
        self._loop.set_exception_handler(lambda loop, context: None)
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._connect())

    async def _connect(self) -> None:
        address = self._address
        try:
            has_header = any(name.lower() == "authorization" for name in address.headers)
            if not has_header and "@" not in urlsplit(address.url).netloc:
                self._sign_in = SignIn(address.name)
            if not self._legacy:
                await self._exchange_messages()
            if self._legacy:  # From the start, or as the fallback.
                await self._exchange_messages()
        except Exception as error:
            self._end(self._explain(error))

    @contextlib.asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        url, most = self._address.url, limits.REPLY_BYTES
        client = httpx_client.HttpxClient(self._address, self._sign_in, self._end, self._legacy)
        if self._legacy:
            factory: Any = lambda **_: client  # noqa: E731
            async with sse_client(url, httpx_client_factory=factory, max_sse_event_size=most) as io:
                yield io
        else:
            transport = streamable_http_client(
                url, http_client=client, max_sse_event_size=most, keep_open_on_network_error=True
            )
            async with client, transport as io:
                yield io

    async def _exchange_messages(self) -> None:
        with anyio.CancelScope() as self._scope:
            if self._is_closed:
                return
            async with (
                self._transport() as (incoming, outgoing),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(self._write, outgoing)
                async for item in incoming:
                    self._receive(item)
                tasks.cancel_scope.cancel()
            if not self._scope.cancel_called:
                self._end(httpx_client.dropped(self._address.name))

    async def _write(self, outgoing: Any) -> None:
        while True:
            message = await self._outbox.get()
            is_request = "method" in message and "id" in message
            try:
                typed = jsonrpc_message_adapter.validate_python(message, by_name=False)
                typed.model_dump_json()  # A lone surrogate would end the whole transport.
            except ValueError:
                if is_request:
                    reason = "The request is not valid JSON-RPC in Unicode. Correct it."
                    self._events.failed(message["id"], reason)
                continue
            if is_request:
                self._in_flight[message["id"]] = message
            elif message.get("method") == "notifications/cancelled":
                with contextlib.suppress(LookupError, TypeError):
                    del self._in_flight[message["params"]["requestId"]]
            metadata = ClientMessageMetadata(headers=self._routing.headers(message))
            await outgoing.send(SessionMessage(typed, metadata))

    def _receive(self, item: SessionMessage | Exception) -> None:
        if self._is_closed:
            return
        if isinstance(item, Exception):
            if not isinstance(item, httpx2.RequestError):  # The end of the stream follows that.
                self._events.noise("An event that is not a JSON-RPC message.")
            return
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        request = None if "method" in message else self._in_flight.pop(message.get("id"), None)
        if request and "error" in message:
            self._receive_error(request, message, item.metadata)
            return
        if request:
            self._routing.learn(request["method"], message["result"])
        self._events.received(message)

    def _receive_error(self, request: Json, reply: Json, metadata: object) -> None:
        """Forward a server's error reply, or reword an error that the SDK generated locally."""
        name, method, text = self._address.name, request["method"], reply["error"]["message"]
        cause = getattr(metadata, "cause", None)
        if not isinstance(cause, httpx_client.RequestFailed):
            if _OVERSIZED in text:
                cause = httpx_client.RequestFailed(httpx_client.too_large(name))
            elif text.startswith(_UNPARSED):
                cause = httpx_client.RequestFailed(httpx_client.not_mcp(name))
            elif metadata is None:
                self._events.received(reply)
                return
            elif method == "server/discover":
                cause = httpx_client.RequestFailed(httpx_client.dropped(name))
            else:
                self._end(httpx_client.dropped(name))
                return
        wants_newer = cause.error and cause.error["code"] == UNSUPPORTED_VERSION
        is_rejected = method == "initialize" and 400 <= cause.status < 500 and not wants_newer
        if is_rejected and self._address.transport == "auto" and not self._legacy:
            self._legacy = True
            self._stop()
            # After the cancellation has been delivered, or the old writer would take it.
            self._loop.call_soon(self._outbox.put_nowait, request)
        elif cause.error:
            self._events.received({**reply, "error": self._redacted(cause.error)})
        elif method == "server/discover":
            self._events.received(failure(request["id"], RpcError(METHOD_NOT_FOUND, str(cause))))
        elif is_rejected:
            self._end(httpx_client.not_mcp(name, cause.status))
        else:
            self._events.failed(request["id"], str(cause))

    def _redacted(self, value: Any) -> Any:
        """Return a JSON value with secrets hidden in its strings."""
        if isinstance(value, dict):
            return {key: self._redacted(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(self._redacted, value))
        return self._secrets.hide(value) if isinstance(value, str) else value

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        name = self._address.name
        if isinstance(error, httpx_client.RequestFailed):
            return str(error)
        if isinstance(error, httpx2.SSEError) and _OVERSIZED in str(error):
            self._events.failed(None, httpx_client.too_large(name))
            return httpx_client.too_large(name)
        if isinstance(error, httpx2.HTTPStatusError):
            return httpx_client.not_mcp(name, error.response.status_code)
        if isinstance(error, httpx2.SSEError | RuntimeError):  # No stream, or no endpoint in it.
            return httpx_client.not_mcp(name)
        if isinstance(error, anyio.BrokenResourceError | anyio.ClosedResourceError):
            return httpx_client.dropped(name)
        return (
            f"The connection to {name} failed ({type(error).__name__}). "
            "Check the URL, and any proxy or certificate settings in the environment."
        )
