"""What `ls`, `read`, `search` and `watch` share: a catalog, opened for a person at a terminal."""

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
_TERMINAL_NAMES = {"list_resources": "`readroom ls`", "query": "QUERY"}


@contextlib.contextmanager
def visit(target: Target, doing: str) -> Iterator[tuple[Catalog, Progress]]:
    # Unwinding, unlike dying, ends a child server and removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with Progress("Connecting") as progress, target.catalog() as catalog:
            progress.label = doing
            yield catalog, progress
    except (ReadroomError, Interruption) as error:
        raise explained(error) from None


def explained(error: ReadroomError | Interruption) -> ReadroomError:
    if isinstance(error, Interruption):
        answer = humanize.one_line(str(error.answer), 500)
        return Unreadable(f"The server did not give the content, but answered: {answer}")
    error.args = (error.message(lambda term: _TERMINAL_NAMES.get(term.name, f"--{term.name}")),)
    return error


def tell_of_gaps(catalog: Catalog) -> None:
    """Say so if a listing was incomplete."""
    for source in catalog.served:
        if warning := source.warning:
            output.tell(warning)
