"""Run a web application on a socket until a signal comes, dropping clients that stall."""

import asyncio
import contextlib
import socket
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from readroom.core import limits
from readroom.core.errors import SetupError

_SHUTDOWN_SECONDS = 5


def bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise SetupError(f"Cannot listen on {host}:{port}: {why}. Choose another port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(app: ASGIApp, listener: socket.socket, on_stop: Callable[[], object]) -> None:
    """Serve until SIGINT or SIGTERM, then call `on_stop`, which must end any endless streams."""
    _raise_file_limit(4 * limits.HTTP_CONNECTIONS)
    loop = asyncio.get_running_loop()

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # uvicorn's own would raise the signal again, before our children have been ended.
            self.force_exit, self.should_exit = self.should_exit, True
            loop.call_soon_threadsafe(on_stop)

    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        limit_concurrency=limits.HTTP_CONNECTIONS + 1,
        timeout_keep_alive=2 * limits.STALL_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    await Server(config).serve([listener])


class _Connection(HttpToolsProtocol):
    """An HTTP connection that is dropped if the client stalls while sending or receiving."""

    _last_state: object = None
    _head_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._schedule_check()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        is_in_head = self.cycle is None or self.cycle.response_complete
        self._head_bytes = self._head_bytes + len(data) if is_in_head else 0
        if self._head_bytes > limits.HTTP_BODY_BYTES:  # The parser itself sets no limit.
            self.transport.abort()

    def _schedule_check(self) -> None:
        self._next_check = self.loop.call_later(limits.STALL_SECONDS, self._check_stall)

    def _check_stall(self) -> None:
        """Drop the connection if the client has made no progress since the previous check."""
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        is_waiting = cycle is None or cycle.response_complete or cycle.more_body or unsent
        state = (cycle, unsent) if is_waiting else None
        if state and state == self._last_state:
            self.transport.abort()
        else:
            self._last_state = state
            self._schedule_check()


def _raise_file_limit(count: int) -> None:
    """Raise the limit on open files toward `count`. The default on macOS is only 256."""
    if sys.platform == "win32":
        return
    with contextlib.suppress(ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            wanted = count if hard < 0 else min(count, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
