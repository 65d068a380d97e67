"""What `serve` tells the person who started it."""

import json
import os
import sys
from collections.abc import Sequence

import click

from readroom.cli.output import tell
from readroom.sources.folder import advice
from readroom.sources.folder.source import Folder, Mount


def introduce(mounts: Sequence[Mount]) -> None:
    options = click.get_current_context().params
    arguments = ["-m", "readroom", "serve", *(f"{mount.name}={mount.path}" for mount in mounts)]
    for name in ("include", "exclude", "encoding", "tool_prefix"):
        values = options[name] if isinstance(options[name], tuple) else [options[name]]
        arguments += [f"--{name.replace('_', '-')}={value}" for value in values if value]
    entry = {"command": os.path.abspath(sys.executable), "args": arguments}
    served = "".join(f"  {mount.summary()}  from  {mount.path}\n" for mount in mounts)
    tell(
        f"serving on stdio\n{served}\n"
        "An MCP client starts this command itself. Add this to the client's mcpServers:\n"
        f'  "readroom": {json.dumps(entry, ensure_ascii=False)}\n\n'
        "`readroom ls` shows every file that is served. Ctrl-C stops."
    )


def advise(mounts: Sequence[Mount]) -> None:
    for mount in mounts:
        if isinstance(mount, Folder) and (words := advice.about_ignored(mount)):
            tell(words)
