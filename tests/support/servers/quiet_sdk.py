"""A default SDK server, which offers subscriptions and never notifies. It serves a folder's files.

It does not start while the folder holds `broken`, and ends when the folder holds `die`.
"""

import os
import sys
import threading
import time
from pathlib import Path

from mcp.server.mcpserver import MCPServer

folder = Path(sys.argv[1])
if (folder / "broken").exists():
    sys.exit("no database")
server = MCPServer("quiet")


def watch_folder():
    served = set()
    while not (folder / "die").exists():
        for path in set(folder.glob("*.txt")) - served:
            server.resource(f"x://{path.stem}", name=path.stem)(reader(path))
            served.add(path)
        time.sleep(0.1)
    (folder / "die").unlink()
    os._exit(3)


def reader(path):
    return lambda: path.read_text("utf-8")


threading.Thread(target=watch_folder, daemon=True).start()
server.run()
