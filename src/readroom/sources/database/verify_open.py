"""Verify that SQLite opened the files that the hiding rules allowed.

It opens a database and its log by path, so a folder that is a link for just that moment would lead
it to files that no rule has checked. On Linux, /proc shows which files it really opened.
"""

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator

from readroom.core.errors import Changed, Unreadable

type StatusOf = Callable[[str], os.stat_result]  # Stats the checked name plus this ending.

_ENDINGS = ("", "-wal", "-shm")
_DESCRIPTORS = "/proc/self/fd"

_locks: "weakref.WeakValueDictionary[str, threading.Lock]" = weakref.WeakValueDictionary()
_locks_lock = threading.Lock()


class Replaced(Changed):
    def __init__(self, reason: str = "it was replaced while it was opened. Read it again.") -> None:
        super().__init__(reason)


def locked() -> Unreadable:
    return Unreadable("a writer has the database locked. Read it again in a moment.")


@contextlib.contextmanager
def exclusive(name: str, seconds: float) -> Iterator[None]:
    """Hold the lock for opening files of this name, so that new descriptors are known as ours."""
    with _locks_lock:
        lock = _locks.setdefault(name, threading.Lock())
    if not lock.acquire(timeout=seconds):
        raise locked()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def verifying(name: str, status_of: StatusOf) -> Iterator[None]:
    """Raise `Replaced` if the block opens a file of this name other than the one checked."""
    before = _open_files(name)
    try:
        yield
    finally:  # Even an error may quote the wrong file.
        for _, ending, device, inode in _open_files(name) - before:
            try:
                checked = status_of(ending)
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
            # readroom's own descriptors never block, and SQLite's do.
            if ending is not None and os.get_blocking(number):
                status = os.fstat(number)
                found.add((number, ending, status.st_dev, status.st_ino))
    return found
