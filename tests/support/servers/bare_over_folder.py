"""A server on the SDK alone: one unpaged list, its default labels, and no notices."""

import sys
from pathlib import Path
from urllib.parse import quote

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ResourceNotFoundError
from mcp_types import Resource

folder = Path(sys.argv[1])


class Server(MCPServer):
    async def list_resources(self):
        names = sorted(path.name for path in folder.iterdir())
        return [Resource(uri=f"t://docs/{quote(name)}", name=name) for name in names]


server = Server("bare", subscriptions=False, log_level="ERROR")


@server.resource("t://docs/{name}")
def document(name: str):
    if not (folder / name).exists():
        raise ResourceNotFoundError(f"Unknown resource: {name}")
    data = (folder / name).read_bytes()
    return data.decode() if name.endswith(".txt") else data


server.run()
