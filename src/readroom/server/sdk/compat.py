"""The private SDK names that the server uses. tests/server/test_sdk_compat.py checks each one."""

from typing import Any

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import MCPServer
from mcp.shared.dispatcher import DispatchContext

type Context = ServerRequestContext[Any, Any]


def low_level_server(server: MCPServer[Any]) -> Server[Any]:
    return server._lowlevel_server


def connection_of(ctx: Context) -> Connection:
    return ctx.session._connection


def channel_of(ctx: Context) -> DispatchContext[Any]:
    """Return the channel that sends messages to the client on this request's own stream."""
    return ctx.session._request_outbound
