"""Put the HTTP front door together, and run it."""

import asyncio
import gc
import logging
import socket
from typing import Any

from mcp.server.lowlevel import Server
from sse_starlette.sse import AppStatus

from readroom.server.http import uvicorn_server
from readroom.server.http.app import App
from readroom.server.http.dispatch import Exchange
from readroom.server.http.sessions import Routing
from readroom.server.http.settings import Settings
from readroom.server.http.tenancy import Tenancy


def run(settings: Settings, listener: socket.socket, tenancy: Tenancy) -> None:
    # The SDK's warnings quote what clients sent, and the access log already shows the refusal.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    gc.freeze()
    asyncio.run(_run(settings, listener, tenancy))


async def _run(settings: Settings, listener: socket.socket, tenancy: Tenancy) -> None:
    server: Server[Any] = Server("readroom", get_tool_input_schema=tenancy.tool_schema)
    exchange = Exchange(tenancy)
    server.middleware[:] = [exchange]
    routing = Routing(server, tenancy)

    def stop() -> None:
        exchange.end_subscriptions()
        AppStatus.should_exit = True

    try:
        async with routing.running():
            await uvicorn_server.serve(App(settings, routing), listener, stop)
    finally:
        tenancy.close()
