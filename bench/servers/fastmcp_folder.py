"""Serve a folder with FastMCP, in pages of the same size as readroom's."""

import sys

from fastmcp import FastMCP
from fastmcp.resources import FileResource
from walk import files

server = FastMCP("folder", list_page_size=1000)
for name, path in files(sys.argv[1]):
    server.add_resource(FileResource(uri=f"room://folder/{name}", name=name, path=path))
# The banner would also look online for a newer version.
server.run(show_banner=False)
