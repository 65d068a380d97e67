"""Run an SDK server on stdio, with the same tolerance of unusual input as `readroom serve`.

Left alone, the SDK refuses a request that comes before `initialize`, drops replies at the end of
input, ties the pipe to the protocol revision of its first request, and dies on a lone surrogate.
"""

import asyncio
import functools
import math
import threading
from typing import Any

import anyio
import mcp_types
import pydantic_core
from anyio.abc import ObjectSendStream, TaskGroup
from mcp.server.lowlevel import Server
from mcp.server.runner import serve_dual_era_loop
from mcp.shared.message import SessionMessage

from readroom.core import limits
from readroom.wire import messages, revisions
from readroom.wire.messages import RpcError
from readroom.wire.stdio import StandardStreams

_OUR_HANDSHAKE = "readroom/initialize"
_END = object()


async def serve(server: Server[Any]) -> None:
    streams, loop = StandardStreams(), asyncio.get_running_loop()
    arrived: asyncio.Queue[Any] = asyncio.Queue()
    # The loop blocks while the client does not read. This stops our reading too.
    slots = threading.Semaphore(limits.REQUESTS_IN_FLIGHT)

    def read() -> None:
        for message in streams.incoming():
            slots.acquire()
            loop.call_soon_threadsafe(arrived.put_nowait, message)
        loop.call_soon_threadsafe(arrived.put_nowait, _END)

    threading.Thread(target=read, name="readroom-stdin", daemon=True).start()
    async with server.lifespan(server) as state, anyio.create_task_group() as tasks:
        pipe = _Multiplexer(server, state, streams, tasks)
        while (message := await arrived.get()) is not _END:
            slots.release()
            await pipe.receive(message)
        await pipe.finish()


class _Multiplexer(ObjectSendStream[SessionMessage]):
    """Splits one pipe into two SDK connections, stateless and handshake, and merges replies."""

    def __init__(
        self, server: Server[Any], state: object, streams: StandardStreams, tasks: TaskGroup
    ) -> None:
        self._server, self._state, self._streams, self._tasks = server, state, streams, tasks
        self._connections: dict[bool, ObjectSendStream[SessionMessage | Exception]] = {}
        self._unanswered: set[object] = set()
        self._sent_requests: set[int | str] = set()  # The server's own requests to the client.
        self._message_sent = asyncio.Event()

    async def receive(self, raw: Any) -> None:
        if isinstance(raw, RpcError):
            return self._refuse(None, raw)
        try:
            message = mcp_types.jsonrpc_message_adapter.validate_python(raw, by_name=False)
        except pydantic_core.ValidationError:
            known_id = raw.get("id") if isinstance(raw, dict) and "method" in raw else None
            return self._refuse(known_id, messages.malformed())
        if isinstance(message, mcp_types.JSONRPCRequest):
            return await self._request(message)
        if not isinstance(message, mcp_types.JSONRPCNotification):
            self._sent_requests.discard(raw["id"])
        elif message.method == "notifications/cancelled":
            target = (message.params or {}).get("requestId")
            self._unanswered.discard(target if isinstance(target, int | str) else None)
        for connection in self._connections.values():
            await connection.send(SessionMessage(message))
        return None

    async def finish(self) -> None:
        """Wait until all the client's requests are answered, then close the SDK connections.

        The client's input has ended, so any request that the server sent to it is failed.
        """
        while self._unanswered:
            self._message_sent.clear()
            for request_id in list(self._sent_requests):
                gone = {"code": revisions.INTERNAL_ERROR, "message": "The client has gone."}
                await self.receive({"jsonrpc": "2.0", "id": request_id, "error": gone})
            await self._message_sent.wait()
        self._unanswered.add(_END)
        for connection in self._connections.values():
            await connection.aclose()

    async def send(self, item: SessionMessage) -> None:
        """Write one of the SDK's messages to stdout. Both connections use this as their stream."""
        message = item.message
        if isinstance(message, mcp_types.JSONRPCRequest):
            self._sent_requests.add(message.id)
        elif not isinstance(message, mcp_types.JSONRPCNotification):
            self._unanswered.discard(message.id)
        self._message_sent.set()
        if getattr(message, "id", None) == _OUR_HANDSHAKE or _END in self._unanswered:
            return
        try:
            line = message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        except pydantic_core.PydanticSerializationError:
            line = messages.encode(message.model_dump(by_alias=True, exclude_unset=True))
        self._streams.write(line)

    async def aclose(self) -> None:
        pass

    async def _request(self, request: mcp_types.JSONRPCRequest) -> None:
        if len(self._unanswered) >= limits.REQUESTS_IN_FLIGHT:
            return self._refuse(request.id, messages.too_busy())
        meta = (request.params or {}).get("_meta")
        is_handshake = request.method == "initialize"
        stateless = isinstance(meta, dict) and revisions.META_VERSION in meta and not is_handshake
        if stateless not in self._connections:
            self._connect(stateless)
            if not stateless and not is_handshake:
                await self._connections[False].send(_handshake())
        if request.method != "subscriptions/listen":
            self._unanswered.add(request.id)
        return await self._connections[stateless].send(SessionMessage(request))

    def _connect(self, stateless: bool) -> None:
        send, receive = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._connections[stateless] = send

        run = functools.partial(serve_dual_era_loop, lifespan_state=self._state)
        self._tasks.start_soon(run, self._server, receive, self)

    def _refuse(self, request_id: object, error: RpcError) -> None:
        known = request_id if type(request_id) in (int, str) else None
        self._streams.write(messages.encode(messages.failure(known, error)))


def _handshake() -> SessionMessage:
    """Return a substitute `initialize` request for a client that skipped the handshake."""
    params = {
        "protocolVersion": revisions.NEWEST_HANDSHAKE.name,
        "capabilities": {},
        "clientInfo": {"name": "unknown", "version": "0"},
    }
    request = {"jsonrpc": "2.0", "id": _OUR_HANDSHAKE, "method": "initialize", "params": params}
    return SessionMessage(mcp_types.JSONRPCRequest.model_validate(request))
