"""Write a file that the user named, all of it or none of it."""

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from readroom.core.atomic import atomic_write
from readroom.core.errors import SetupError


@contextlib.contextmanager
def saving(path: str) -> Iterator[BinaryIO]:
    """Yield a file to write to, which replaces `path` if the block ends without an error."""
    try:
        # A device or a named pipe must be written to, not replaced.
        is_special = os.path.exists(path) and not os.path.isfile(path)
        with open(path, "wb") if is_special else atomic_write(os.path.realpath(path)) as file:
            if file.isatty():
                raise SetupError(f"{path} is a terminal. Leave -o out, or name a file.")
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Give -o another path.") from None
