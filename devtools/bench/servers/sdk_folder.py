"""Serve a folder with the official SDK, which lists everything in one page."""

import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.resources import FileResource
from walk import files

server = MCPServer("folder")
for name, path in files(sys.argv[1]):
    server.add_resource(FileResource(uri=f"room://folder/{name}", name=name, path=path))
server.run()
