"""A Room whose resources are a folder's files: mounted, or read by a function."""

import sys
from pathlib import Path

from readroom import Room

how, folder = sys.argv[1], Path(sys.argv[2])
room = Room("contract")

if how == "mount":
    room.mount(folder)
else:

    @room.resource("t://docs/{name}", values={"name": lambda: [p.name for p in folder.iterdir()]})
    def document(name: str):
        data = (folder / name).read_bytes()
        return data.decode() if name.endswith(".txt") else data

    @room.tool()
    def announce(uri: str) -> None:
        room.changed(uri)


room.run()
