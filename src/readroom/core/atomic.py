"""Write a file so that readers see its old content or all of the new, never a part."""

import contextlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO

TEMPORARY_SUFFIX = ".part"
# Windows refuses to replace a file while a reader or a virus scanner has it open.
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6) if sys.platform == "win32" else ()


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a temporary file that is renamed to `path` on success, and removed on failure.

    A new file gets the permissions in `mode`, less the umask. An existing file keeps its own,
    and raises PermissionError if it is read-only. A symbolic link is replaced, not followed.
    """
    old_mode = None
    with contextlib.suppress(FileNotFoundError):
        os.close(os.open(path, os.O_WRONLY))  # A rename alone would get past a read-only file.
        old_mode, mode = stat.S_IMODE(os.stat(path).st_mode), 0o600
    name = f".readroom-{os.urandom(6).hex()}{TEMPORARY_SUFFIX}"
    temporary = os.path.join(os.path.dirname(path), name)
    try:
        with open(temporary, "xb", opener=lambda at, flags: os.open(at, flags, mode)) as file:
            yield file
        if old_mode is not None:
            os.chmod(temporary, old_mode)
        retrying(lambda: os.replace(temporary, path), PermissionError)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)


def retrying(action: Callable[[], object], refusal: type[Exception]) -> None:
    """Run an action that replaces a file. On Windows, repeat it while it raises `refusal`."""
    for seconds in _RETRY_SECONDS:
        with contextlib.suppress(refusal):
            action()
            return
        time.sleep(seconds)
    action()
