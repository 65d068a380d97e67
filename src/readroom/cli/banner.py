"""Messages that `serve` prints for the person who started it."""

import contextlib
import json
import os
import sys
from collections.abc import Sequence

from readroom.cli.terminal.output import inform
from readroom.core.source import Source
from readroom.sources.folder import hidden_report
from readroom.sources.folder.source import Folder


def print_setup_help(
    sources: Sequence[Source], arguments: Sequence[str], variables: Sequence[str]
) -> None:
    args = ["-P", "-m", "readroom", "serve", *arguments]
    entry: dict[str, object] = {"command": os.path.abspath(sys.executable), "args": args}
    if variables:
        entry["env"] = dict.fromkeys(variables, "<the database's URL, with its password>")
    inform(
        f"serving {', '.join(source.summary() for source in sources)} on stdio\n\n"
        "An MCP client starts this command itself. To set one up, put `install CLIENT` in place "
        "of `serve`,\nas in `readroom install claude-code ...`. Or add this to its mcpServers:\n"
        f'  "readroom": {json.dumps(entry, ensure_ascii=False)}\n\n'
        "`readroom ls` shows every file that is served. Ctrl-C stops."
    )


def print_hidden_notice(sources: Sequence[Source]) -> None:
    for source in sources:
        with contextlib.suppress(OSError):  # A request that meets the same fault explains it.
            if isinstance(source, Folder) and (notice := hidden_report.ignored_warning(source)):
                inform(notice)
