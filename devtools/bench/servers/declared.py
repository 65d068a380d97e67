"""The same resources on `Room` or on the SDK's bare `MCPServer`."""

import sys

if sys.argv[1] == "room":
    from readroom import Room as Server
else:
    from mcp.server import MCPServer as Server

server = Server("declared")
TEXT = "A small note about the warehouse.\n" * 30


@server.resource("note://sync")
def sync_note() -> str:
    return TEXT


@server.resource("note://async/{name}")
async def async_note(name: str) -> str:
    return TEXT


server.run()
