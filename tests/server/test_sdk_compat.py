"""The private names of the SDK that the server relies on are still where it expects them."""

import asyncio

import mcp
from mcp.server import MCPServer
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server

from readroom.server.sdk import compat


def test_a_server_has_its_low_level_server():
    assert isinstance(compat.low_level_server(MCPServer("a")), Server)


def test_a_request_has_its_connection_and_its_channel():
    contexts = []

    async def list_tools(ctx, params):
        contexts.append(ctx)
        return {"tools": [], "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    async def ask():
        async with mcp.Client(Server("a", on_list_tools=list_tools)) as client:
            await client.list_tools()

    asyncio.run(ask())
    assert isinstance(compat.connection_of(contexts[0]), Connection)
    channel = compat.channel_of(contexts[0])
    assert callable(channel.notify) and callable(channel.send_raw_request)
