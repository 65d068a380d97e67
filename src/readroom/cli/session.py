"""Open a command's catalog and reword its errors for the terminal, for all interactive commands."""

import contextlib
import signal
import sys
from collections.abc import Iterator

from readroom.catalog.catalog import Catalog
from readroom.cli.target import Target
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.core import humanize
from readroom.core.errors import Interruption, ReadroomError, Unreadable

# What stands for a tool or its argument at the terminal. Other arguments are options of that name.
_TERMINAL_NAMES = {"list_resources": "`readroom ls`", "query": "QUERY", "sql": "SQL"}


def unwind_on_sigterm() -> None:
    """Make SIGTERM run cleanup code, which ends child servers and removes half-written files."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@contextlib.contextmanager
def open_catalog(target: Target, label: str) -> Iterator[tuple[Catalog, Progress]]:
    """Open the target's catalog with a spinner, and word its errors for the terminal."""
    unwind_on_sigterm()
    try:
        with Progress("Connecting") as progress, target.catalog() as catalog:
            progress.label = label
            yield catalog, progress
    except (ReadroomError, Interruption) as error:
        raise for_terminal(error) from None


def for_terminal(error: ReadroomError | Interruption) -> ReadroomError:
    """Return the error with commands and options in place of tool and argument names."""
    if isinstance(error, Interruption):
        answer = humanize.one_line(str(error.answer), 500)
        return Unreadable(f"The server did not give the content, but answered: {answer}")
    error.args = (error.message(lambda term: _TERMINAL_NAMES.get(term.name, f"--{term.name}")),)
    return error


def print_warnings(catalog: Catalog) -> None:
    """Print each source's warning that its listing may be incomplete."""
    for source in catalog.served:
        if warning := source.warning:
            output.inform(warning)
