"""Learn from Linux which folders have not changed, so that their files need no `stat`.

The kernel queues an event before the write returns, so nothing has to be waited for. A folder that
cannot be watched is simply never called quiet.
"""

import contextlib
import functools
import io
import struct
from collections.abc import Hashable, Iterable
from os import fsencode

_NONBLOCK_CLOEXEC = 0o4000 | 0o2000000
_CHANGES = 0xFCE  # Everything but reads: writes, attributes, and names that come, go or move.
# A folder was deleted, moved or unmounted, or events were lost. Watches may be on the wrong paths.
_START_OVER = 0x400 | 0x800 | 0x2000 | 0x4000
# So was a subfolder. While it is open somewhere, only its parent is told.
_IS_FOLDER, _REMOVED = 0x40000000, 0x200 | 0x80
_EVENT = struct.Struct("iIII")  # The watch, the mask, a cookie, and the length of a name.


class Watches:
    """The watches on the folders of one tree."""

    def __init__(self) -> None:
        import ctypes

        self._libc = ctypes.CDLL(None)
        self._events: io.FileIO | None = None
        self._root: Hashable = None
        self._numbers: dict[str, int] = {}  # By folder. Negative if it cannot be watched.

    def __del__(self) -> None:
        self._close()

    def quiet(self, folders: Iterable[str], root: Hashable) -> set[str]:
        """Return the folders that have been watched, and unchanged, since the last call."""
        busy, has_moved = {-1}, root != self._root
        while self._events and (data := self._events.read(1 << 16)):
            at = 0
            while at < len(data):
                number, mask, _, length = _EVENT.unpack_from(data, at)
                busy.add(number)
                has_moved |= bool(mask & _START_OVER or (mask & _IS_FOLDER and mask & _REMOVED))
                at += _EVENT.size + length
        if has_moved:
            self._close()
            descriptor, self._root = self._libc.inotify_init1(_NONBLOCK_CLOEXEC), root
            self._events = io.FileIO(descriptor) if descriptor >= 0 else None
        found = {folder for folder, number in self._numbers.items() if number not in busy}
        for folder in folders:
            if folder not in self._numbers and self._events and len(self._numbers) < _most():
                watch = self._events.fileno(), fsencode(folder), _CHANGES
                self._numbers[folder] = self._libc.inotify_add_watch(*watch)
        return found

    def _close(self) -> None:
        if self._events:
            self._events.close()
        self._events, self._numbers = None, {}


@functools.cache
def _most() -> int:
    """Return how many watches one tree may take. The user's editor needs some too."""
    with contextlib.suppress(OSError), open("/proc/sys/fs/inotify/max_user_watches", "rb") as file:
        return int(file.read()) // 5
    return 0
