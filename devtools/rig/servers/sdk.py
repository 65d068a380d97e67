"""Resources alone, on the official SDK: sdk.py SAMPLES."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

samples = Path(sys.argv[1])
server = MCPServer("plain")


@server.resource("plain://motto")
def motto() -> str:
    return "Slow water runs clear"


@server.resource("plain://tides/{harbour}")
def tides(harbour: str) -> str:
    return f"High tide in {harbour.upper()}"


@server.resource("plain://picture", mime_type="image/png")
def picture() -> bytes:
    return (samples / "picture.png").read_bytes()


@server.resource("plain://large", mime_type="image/png")
def large() -> bytes:
    return (samples / "large.png").read_bytes()


@server.resource("plain://long")
def long() -> str:
    return (samples / "long.txt").read_text("utf-8")


server.run()
