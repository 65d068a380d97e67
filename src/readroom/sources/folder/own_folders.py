"""Hide readroom's cache and state folders, and delete cached text whose file is not served."""

import contextlib
import functools
import os
import threading
import time
import weakref
from typing import Protocol

from readroom.core import uris
from readroom.core.threads import try_start
from readroom.sources.folder.directory import Directory, from_system

NAMES = ("derived", "indexes", "sign-in", "backups")
_SWEEP_DELAY_SECONDS = 1
_REST_PER_SWEEP = 200  # The pause after a sweep, as a multiple of its processor time.


class Served(Protocol):
    path: str

    def find(self, names: list[str]) -> object: ...


class Sweeper:
    """Deletes stale cache entries in the background, soon after a mount is created or used.

    Only the first sweep deletes hidden text that this process has not read, so that a server
    does not keep deleting what another one serves.
    """

    def __init__(self) -> None:
        self._mounts: weakref.WeakSet[Served] = weakref.WeakSet()
        self._scheduled = threading.Lock()
        self._rest: float | None = None

    def add(self, mount: Served) -> None:
        self._mounts.add(mount)
        self.schedule()

    def schedule(self) -> None:
        if self._scheduled.acquire(blocking=False) and not try_start(self._sweep):
            self._scheduled.release()

    def _sweep(self) -> None:
        try:
            time.sleep(max(_SWEEP_DELAY_SECONDS, self._rest or 0))
            from readroom.formats.conversion import cache

            began = time.thread_time()
            cache.sweep(self._is_hidden, only_used=self._rest is not None)
            self._rest = (time.thread_time() - began) * _REST_PER_SWEEP
        finally:
            self._scheduled.release()

    def _is_hidden(self, path: str) -> bool:
        """Return whether a file is inside some mount, and no mount serves it."""
        served = []
        for mount in list(self._mounts):
            if path == (root := os.path.realpath(mount.path)):
                return False
            if path.startswith(inside := os.path.join(root, "")):
                served.append(mount.find(from_system(path[len(inside) :]).split(os.sep)))
        return bool(served) and not any(served)


sweeper = Sweeper()


def includes(directory: Directory, name: str) -> bool:
    """Return whether a subfolder holds readroom's cached text, sign-in tokens or backups."""
    for own_name, path in _locate():
        if own_name == uris.fold(name):
            with contextlib.suppress(OSError):
                if os.path.samestat(directory.status(name), os.stat(path)):
                    return True
    return False


@functools.cache
def _locate() -> list[tuple[str, str]]:
    """Return the case-folded name and the path of each of readroom's cache and state folders."""
    import platformdirs

    own = platformdirs.PlatformDirs("readroom", appauthor=False)
    paths = [own.user_cache_dir + "/derived", own.user_cache_dir + "/sign-in"]
    paths.append(own.user_cache_dir + "/indexes")
    paths.append(own.user_state_dir + "/backups")
    if chosen := os.environ.get("READROOM_CACHE_DIR"):
        paths += [chosen + "/derived", chosen + "/indexes"]
    return [(uris.fold(from_system(os.path.basename(os.path.realpath(p)))), p) for p in paths]
