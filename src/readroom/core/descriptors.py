"""Open and close served files without dropping this process's locks on a SQLite database.

On POSIX, closing any descriptor of a file drops every lock that the process holds on that file,
which lets another process corrupt a database. So where the user's own code shares the process,
the descriptor of a possible database is set aside for the next open, as SQLite does with its own.
"""

import contextlib
import os
import sys
import threading
import time

_SPARE = 128
# A database, and the index of its write-ahead log. Either is empty or all zeros while it is made.
_HEADS = (b"SQLite format 3\0", (3007000).to_bytes(4, sys.byteorder))

_is_guarding = False
_spare: dict[int, tuple[int, int]] = {}  # Each descriptor's device and inode.
_lock = threading.RLock()  # A finalizer may close a file while this thread holds it.
_next_sweep = 0.0


def guard_locks() -> None:
    """Declare that other code in this process may write to the databases that are served."""
    global _is_guarding
    _is_guarding = True


def open_file(path: str | os.PathLike[str], flags: int, dir_fd: int | None = None) -> int:
    """Return a descriptor for positioned reads. Close it with `close_file`."""
    if sys.platform != "win32" and _spare:
        status = os.stat(path, dir_fd=dir_fd, follow_symlinks=not flags & os.O_NOFOLLOW)
        with _lock:
            if (file := (status.st_dev, status.st_ino)) in _spare.values():
                descriptor = next(one for one, other in _spare.items() if other == file)
                del _spare[descriptor]
                return descriptor
    return os.open(path, flags, dir_fd=dir_fd)


def close_file(descriptor: int) -> None:
    if sys.platform != "win32" and _is_guarding:
        with contextlib.suppress(OSError):
            head, status = os.pread(descriptor, 16, 0), os.fstat(descriptor)
            if head.startswith(_HEADS) or not any(head):
                with _lock:
                    _spare[descriptor] = status.st_dev, status.st_ino
                    with contextlib.suppress(OSError):
                        _sweep()
                return
    os.close(descriptor)


def _sweep() -> None:
    """Close the cached descriptors of deleted files and, past a limit, of unused files."""
    global _next_sweep
    if len(_spare) <= _SPARE and time.monotonic() < _next_sweep:
        return
    _next_sweep = time.monotonic() + 1
    unwanted = [one for one in _spare if not os.fstat(one).st_nlink]
    if len(_spare) > _SPARE:  # Empty files go first, as few of them are databases.
        unwanted += sorted(_spare, key=lambda one: os.fstat(one).st_size)[: _SPARE // 2]
    in_use = set()
    for other in set(map(int, os.listdir("/dev/fd") if unwanted else ())) - _spare.keys():
        with contextlib.suppress(OSError):
            status = os.fstat(other)
            in_use.add((status.st_dev, status.st_ino))
    for descriptor in set(unwanted):
        if _spare[descriptor] not in in_use:
            del _spare[descriptor]
            os.close(descriptor)
