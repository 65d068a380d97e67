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

# The catalog words its advice for a model, which has tools and arguments instead of commands.
_ADVICE = {
    "Use list_resources to": "Use `readroom ls` to",
    "`line`": "--line",
    "`lines`": "--lines",
    "`query`": "QUERY",
    "`regex`": "--regex",
    "`filter`": "--filter",
}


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
    message = str(error)
    for for_model, for_person in _ADVICE.items():
        message = message.replace(for_model, for_person)
    error.args = (message,)
    return error


def tell_of_gaps(catalog: Catalog) -> None:
    """Say so if a listing was incomplete."""
    for source in catalog.served:
        if warning := source.warning():
            output.tell(warning)
