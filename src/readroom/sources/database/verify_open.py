"""Verify that SQLite opened the files that the hiding rules allowed.

It opens a database and its log by path, so a folder that is a link for just that moment would lead
it to files that no rule has checked. On Linux, /proc shows which files it really opened.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

from readroom.core.errors import Changed
from readroom.core.files import FOLDER_FLAGS, OPENS_BY_DESCRIPTOR, identity

type StatusOf = Callable[[str], os.stat_result]  # Stats a name in the folder that was checked.

_ENDINGS = ("", "-wal", "-shm")
_DESCRIPTORS = "/proc/self/fd"


class Replaced(Changed):
    def __init__(self, reason: str = "it was replaced while it was opened. Read it again.") -> None:
        super().__init__(reason)


@contextlib.contextmanager
def statuses(folder: str, folder_identity: tuple[int, int]) -> Iterator[StatusOf]:
    """Yield a function that stats a name in the folder that was checked, even if it moves."""
    with contextlib.ExitStack() as closing:
        descriptor = None
        try:
            if OPENS_BY_DESCRIPTOR:
                closing.callback(os.close, descriptor := os.open(folder, FOLDER_FLAGS))
            if identity(os.stat(folder if descriptor is None else descriptor)) != folder_identity:
                raise Replaced
        except OSError:
            raise Replaced from None
        start = folder if descriptor is None else ""
        yield lambda name: os.lstat(os.path.join(start, name), dir_fd=descriptor)


@contextlib.contextmanager
def verifying(name: str, status_of: StatusOf) -> Iterator[None]:
    """Raise `Replaced` if the `with` block opens a different file named `name` than was checked."""
    before = _open_files(name)
    try:
        yield
    finally:  # Even an error may quote the wrong file.
        for _, ending, device, inode in _open_files(name) - before:
            try:
                checked = status_of(name + ending)
            except OSError:
                raise Replaced from None
            if (checked.st_dev, checked.st_ino) != (device, inode):
                raise Replaced


def _open_files(name: str) -> set[tuple[int, str, int, int]]:
    if sys.platform != "linux" or not os.path.isdir(_DESCRIPTORS):
        return set()
    endings, found = {name + ending: ending for ending in _ENDINGS}, set()
    for number in map(int, os.listdir(_DESCRIPTORS)):
        with contextlib.suppress(OSError):  # Closed since it was listed.
            ending = endings.get(os.readlink(f"{_DESCRIPTORS}/{number}").rpartition("/")[2])
            if ending is not None:
                status = os.fstat(number)
                found.add((number, ending, status.st_dev, status.st_ino))
    return found
