"""Who is asking, and whether they still want the answer."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from readroom.core.errors import Cancelled

if TYPE_CHECKING:
    from concurrent.futures import Future

_PROGRESS_SECONDS = 0.25


class Call:
    """One request's context. It travels from the front door down to the source."""

    def __init__(self) -> None:
        self.client_name = ""
        self.principal: str | None = None  # Who signed in, where that is asked for.
        self.context: Any = None  # The front door's own view of the request.
        self.memory: dict[Hashable, Any] = {}  # What a source need fetch only once for it.
        self.deadline = math.inf  # On the monotonic clock, for work that can be come back to.
        self.on_progress: Callable[[int, str], object] | None = None
        self.turns: threading.Semaphore | None = None  # The front door's, for large replies.
        self._turn: list[threading.Semaphore] = []
        self._steps, self._quiet_until = 0, 0.0
        self.cancelled = False
        self._cleanups: list[Callable[[], object]] = []

    def attach(self, value: object) -> None:
        """Keep a value for the length of the request, to be found again by its type."""
        self.memory[type(value)] = value

    def attached[Value](self, kind: type[Value]) -> Value | None:
        """Return the attached value of this type, if there is one."""
        found: Value | None = self.memory.get(kind)
        return found

    def check(self) -> None:
        """Long work calls this between steps."""
        if self.cancelled:
            raise Cancelled

    def progress(self, message: str) -> None:
        self._steps += 1
        if self.on_progress and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _PROGRESS_SECONDS
            self.on_progress(self._steps, message)

    def take_turn(self) -> None:
        """Before making a large reply, so that a client that reads slowly cannot fill memory."""
        if self.turns and not self._turn:
            while not self.turns.acquire(timeout=_PROGRESS_SECONDS):
                self.check()
            self._turn.append(self.turns)
            self.on_cancel(self.end_turn)

    def end_turn(self) -> None:
        if self._turn:
            with contextlib.suppress(IndexError):  # Another thread has just ended it.
                self._turn.pop().release()

    def wait_for[Result](self, future: "Future[Result]") -> Result:
        """What another thread or an event loop is working on. Cancelling this cancels that."""
        self.on_cancel(future.cancel)
        try:
            return future.result()
        except Exception:
            if future.cancelled():
                raise Cancelled from None
            raise

    def cancel(self) -> None:
        self.cancelled = True
        self._clean_up()

    def on_cancel(self, cleanup: Callable[[], object]) -> None:
        self._cleanups.append(cleanup)
        if self.cancelled:
            self._clean_up()

    def _clean_up(self) -> None:
        # pop() is atomic, so each cleanup runs once even when two threads get here.
        while True:
            try:
                cleanup = self._cleanups.pop()
            except IndexError:
                return
            cleanup()
