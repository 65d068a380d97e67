"""Start an index's builder process when it is needed, and not too often."""

import contextlib
import functools
import pickle
import subprocess
import sys
import threading
import time

from readroom.core.source import Recipe
from readroom.core.threads import try_start
from readroom.search.index.storage import Store

PROBLEM = "the index cannot be stored. Run `readroom index` on the folder to see why"

_LONGEST_REST_SECONDS = 300
_REST_PER_CATCH_UP = 20  # The pause after a small catch-up, as a multiple of its time.
_WINDOWS_FLAGS = 0
if sys.platform == "win32":
    _WINDOWS_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS


class Launcher:
    """Starts the builder process of one index, and tracks its failures and restart delays."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._running = threading.Lock()
        self._failures = 0
        self._retry_at = self._catch_up_at = 0.0

    @property
    def problem(self) -> str:
        return PROBLEM if self._failures and not self.is_running() else ""

    def is_running(self) -> bool:
        """Return whether any process is building the index."""
        return self._running.locked() or self._store.is_locked()

    def start(self, recipe: Recipe, is_urgent: bool) -> None:
        """Start the builder, unless it is running, or failed or finished too recently."""
        rests_until = max(self._retry_at, 0 if is_urgent else self._catch_up_at)
        if time.monotonic() < rests_until or self.is_running():
            return
        run = functools.partial(self._run, recipe, is_urgent)
        if self._running.acquire(blocking=False) and not try_start(run, "readroom-index"):
            self._running.release()

    def _run(self, recipe: Recipe, is_urgent: bool) -> None:
        began, status = time.monotonic(), None
        try:
            with contextlib.suppress(OSError):
                self._store.create(recipe.path)
                status = self._build(recipe)
            now = time.monotonic()
            self._failures = 0 if status == 0 else self._failures + 1
            # A builder that was killed once is restarted at once.
            backoff = 10 ** min(self._failures - 1, 3) if self._failures > 1 else 0
            self._retry_at = now + min(backoff, _LONGEST_REST_SECONDS)
            self._catch_up_at = 0 if is_urgent else now + (now - began) * _REST_PER_CATCH_UP
        finally:
            self._running.release()

    def _build(self, recipe: Recipe) -> int:
        """Run the builder process and return its exit status. It stops if this process exits."""
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "readroom.search.index.builder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=_WINDOWS_FLAGS,
        ) as process:
            assert process.stdin
            pickle.dump((self._store, recipe), process.stdin)
            process.stdin.flush()
            return process.wait()


of = functools.cache(Launcher)  # The one launcher of a store.
