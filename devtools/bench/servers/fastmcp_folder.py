"""Serve a folder with FastMCP, in pages of the same size as readroom's: FOLDER [HTTP-PORT]."""

import sys

from fastmcp import FastMCP
from fastmcp.resources import FileResource
from walk import files

server = FastMCP("folder", list_page_size=1000)
for name, path in files(sys.argv[1]):
    server.add_resource(FileResource(uri=f"room://folder/{name}", name=name, path=path))
# The banner would also look online for a newer version.
if len(sys.argv) > 2:
    server.run("http", show_banner=False, host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run(show_banner=False)
