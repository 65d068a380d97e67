"""Messages for the person who runs readroom. They go to stderr, never to a client."""

import sys

from readroom.core import humanize


def warn(message: str, *, trace: bool = False) -> None:
    # logging takes 5 ms to import, and most runs log nothing.
    try:
        import logging
    except (OSError, ImportError, MemoryError):  # The very shortage that is being reported.
        print("readroom:", humanize.escape_controls(message), file=sys.stderr)
        return
    logging.getLogger("readroom").warning(
        "readroom: %s", humanize.escape_controls(message), exc_info=trace
    )
