"""Read an open file through the `Body` interface, and detect when a file changes.

Reads use `pread`, never `mmap`: truncating a mapped file kills the process.
"""

import os
import stat
import sys
import threading
import time
from collections.abc import Hashable

from readroom.core import descriptors
from readroom.core.errors import Changed, TransientError, Unreadable
from readroom.core.source import Body, BodyInfo

# Without O_NONBLOCK, opening a FIFO waits for a writer.
READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
NO_LINKS = getattr(os, "O_NOFOLLOW", 0)
FILE_FLAGS = READ_FLAGS | NO_LINKS  # For a name that was judged to be a plain file.
FOLDER_FLAGS = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
OPENS_BY_DESCRIPTOR = os.open in os.supports_dir_fd and os.scandir in os.supports_fd
_SMALL_BYTES = 16 * 1024

if sys.platform == "win32":
    _seeking = threading.Lock()  # Threads that share a body share its file position.

    def read_at(descriptor: int, length: int, offset: int) -> bytes:
        with _seeking:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.read(descriptor, length)

else:
    read_at = os.pread


def identity(status: os.stat_result) -> tuple[int, int]:
    """Return the device and inode, which distinguish a file from its replacement at that path."""
    return status.st_dev, status.st_ino


def stamp(status: os.stat_result) -> Hashable:
    """Return a token that changes when a file is written or replaced, whatever its mtime."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def settled_stamp(status: os.stat_result) -> Hashable | None:
    """Return a file's change token, or None if its timestamps are too recent to reveal a write."""
    newest = max(status.st_mtime_ns, status.st_ctime_ns)
    clock_tick = 2.1 if newest % 10_000_000 == 0 else 0.05
    return stamp(status) if time.time() - newest / 1e9 > clock_tick else None


def path_stamp(path: str) -> Hashable:
    """Return the change token of the file at a path, or None if the file changed too recently."""
    try:
        return settled_stamp(os.stat(path))
    except OSError:
        return "absent"


def unreadable(error: OSError) -> Unreadable:
    """Convert an `OSError` to an error for clients, leaving out the absolute path in its text."""
    return TransientError(f"{error.strerror or 'I/O error'}. Check the file, then read it again.")


class FileBody(Body):
    """The content of an open regular file. Other file types raise FileNotFoundError."""

    def __init__(
        self,
        descriptor: int,
        name: str,
        encoding: str | None = None,
        path: str = "",
        needs_masking: bool = False,
    ) -> None:
        """Wrap an open file, which `close` then closes. `path` lets another process open it."""
        self.descriptor, self.path = descriptor, path
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            self.close()
            raise FileNotFoundError
        self.size, self.identity = status.st_size, identity(status)
        self.info = BodyInfo(
            name=name,
            encoding=encoding,
            modified=status.st_mtime,
            version=settled_stamp(status),
            needs_masking=needs_masking,
        )
        self._whole: bytes | None = None

    def read(self, offset: int, length: int) -> bytes:
        if self.size > _SMALL_BYTES:
            return self._read(offset, min(length, self.size - offset))
        if self._whole is None:  # One system call, and later reads all see one version.
            self._whole = self._read(0, self.size)
        return self._whole[offset : offset + length]

    def _read(self, offset: int, length: int) -> bytes:
        data = b""
        while len(data) < length:
            try:
                more = read_at(self.descriptor, length - len(data), offset + len(data))
            except OSError as error:
                raise unreadable(error) from None
            if not more:
                raise Changed("it was truncated while being read. Read it again.")
            data += more
        return data

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            descriptors.close_file(descriptor)
