"""Write a file that the user named, all of it or none of it."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import BinaryIO

from readroom.core.errors import SetupError


@contextlib.contextmanager
def saving(path: str) -> Iterator[BinaryIO]:
    try:
        # A device or a named pipe must be written to, not replaced.
        is_special = os.path.exists(path) and not os.path.isfile(path)
        with open(path, "wb") if is_special else _replacing(os.path.realpath(path)) as file:
            if file.isatty():
                raise SetupError(f"{path} is a terminal. Leave -o out, or name a file.")
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Give -o another path.") from None


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    draft = os.path.join(os.path.dirname(path), f".readroom-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                open(path, "ab").close()  # Replacing alone would get past a read-only file.
                shutil.copymode(path, draft)
            yield file
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
