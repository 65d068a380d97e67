"""A link over Streamable HTTP or legacy SSE: the SDK's transports, on a thread of their own."""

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
from readroom.client.http.headers import Routing
from readroom.client.http.oauth import SignIn
from readroom.client.transport import Events
from readroom.core import limits
from readroom.core.json import Json
from readroom.wire.messages import RpcError, failure
from readroom.wire.revisions import METHOD_NOT_FOUND, UNSUPPORTED_VERSION

_CLOSE_SECONDS = 7  # The SDK gives a server 5 to end the session.
_OVERSIZED = "Server-sent event exceeded"
# The SDK reports these as if the server had sent them, and may quote the body.
_NOT_A_MESSAGE = (
    "Failed to parse JSON response:",
    "Failed to parse SSE",
    "Unexpected content type",
)

# They log URLs and tracebacks. What matters of that arrives as an event.
for _name in ("mcp.client", "httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class RemoteLink:
    def __init__(self, address: Remote, events: Events) -> None:
        self._address, self._events = address, events
        self._routing = Routing()
        self._sign_in: SignIn | None = None
        self._asked: dict[Any, Json] = {}  # Requests in flight, by id.
        self._outbox: asyncio.Queue[Json] = asyncio.Queue()
        self._legacy = address.transport == "sse"
        self._scope: anyio.CancelScope | None = None
        self._is_over = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="readroom remote", daemon=True)
        self._thread.start()

    @property
    def waits_for_user(self) -> bool:
        return not self._is_over and self._sign_in is not None and self._sign_in.is_waiting

    def send(self, message: Json) -> None:
        self._soon(lambda: self._outbox.put_nowait(message))

    def close(self) -> None:
        self._is_over = True
        self._soon(self._stop)
        if threading.current_thread() is not self._thread:
            self._thread.join(_CLOSE_SECONDS)

    def _soon(self, action: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(action)

    def _stop(self) -> None:
        if self._scope:
            self._scope.cancel()

    def _end(self, reason: str) -> None:
        self._stop()
        if not self._is_over:
            self._is_over = True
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
                await self._carry()
            if self._legacy:  # From the start, or as the fallback.
                await self._carry()
        except Exception as error:
            self._end(self._explain(error))

    @contextlib.asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        url, most = self._address.url, limits.REPLY_BYTES
        client = httpx_client.Web(self._address, self._sign_in, self._end, self._legacy)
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

    async def _carry(self) -> None:
        with anyio.CancelScope() as self._scope:
            if self._is_over:
                return
            async with (
                self._transport() as (incoming, outgoing),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(self._write, outgoing)
                async for item in incoming:
                    self._take(item)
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
                self._asked[message["id"]] = message
            elif message.get("method") == "notifications/cancelled":
                with contextlib.suppress(LookupError, TypeError):
                    del self._asked[message["params"]["requestId"]]
            metadata = ClientMessageMetadata(headers=self._routing.headers(message))
            await outgoing.send(SessionMessage(typed, metadata))

    def _take(self, item: SessionMessage | Exception) -> None:
        if self._is_over:
            return
        if isinstance(item, Exception):
            if not isinstance(item, httpx2.RequestError):  # The end of the stream follows that.
                self._events.noise("An event that is not a JSON-RPC message.")
            return
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        request = None if "method" in message else self._asked.pop(message.get("id"), None)
        if request and "error" in message:
            self._refused(request, message, item.metadata)
            return
        if request:
            self._routing.learn(request["method"], message["result"])
        self._events.received(message)

    def _refused(self, request: Json, reply: Json, metadata: object) -> None:
        """Tell the server's own errors from those that the transport made up."""
        name, method, said = self._address.name, request["method"], reply["error"]["message"]
        trouble = getattr(metadata, "cause", None)
        if not isinstance(trouble, httpx_client.RequestFailed):
            if _OVERSIZED in said:
                trouble = httpx_client.RequestFailed(httpx_client.too_large(name))
            elif said.startswith(_NOT_A_MESSAGE):
                trouble = httpx_client.RequestFailed(httpx_client.not_mcp(name))
            elif metadata is None:
                self._events.received(reply)
                return
            elif method == "server/discover":
                trouble = httpx_client.RequestFailed(httpx_client.dropped(name))
            else:
                self._end(httpx_client.dropped(name))
                return
        is_new = trouble.error and trouble.error["code"] == UNSUPPORTED_VERSION
        turned_away = method == "initialize" and 400 <= trouble.status < 500 and not is_new
        if turned_away and self._address.transport == "auto" and not self._legacy:
            self._legacy = True
            self._stop()
            # After the cancellation has been delivered, or the old writer would take it.
            self._loop.call_soon(self._outbox.put_nowait, request)
        elif trouble.error:
            self._events.received({**reply, "error": trouble.error})
        elif method == "server/discover":
            self._events.received(failure(request["id"], RpcError(METHOD_NOT_FOUND, str(trouble))))
        elif turned_away:
            self._end(httpx_client.not_mcp(name, trouble.status))
        else:
            self._events.failed(request["id"], str(trouble))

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
