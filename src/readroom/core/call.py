"""The context of one request: who sent it, its deadline, its progress and its cancellation."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from readroom.core.errors import Cancelled

if TYPE_CHECKING:
    from concurrent.futures import Future

_PROGRESS_SECONDS = 0.25


class Call:
    """One request's context, which is passed from the transport down to the source."""

    def __init__(self) -> None:
        self.client_name = ""
        self.principal: str | None = None  # The authenticated user, if the server has any.
        self.memory: dict[object, Any] = {}  # A cache that lasts as long as the request.
        self.deadline = math.inf  # Monotonic time at which resumable work should stop.
        self.on_progress: Callable[[int, str], object] | None = None
        self.on_finish: list[Callable[[], object]] = []
        self._steps, self._next_report = 0, 0.0
        self.cancelled = False
        self._cleanups: list[Callable[[], object]] = []

    def attach(self, value: object) -> None:
        """Store a value for the rest of the request. `attached` looks the value up by its type."""
        self.memory[type(value)] = value

    def attached[Value](self, kind: type[Value]) -> Value | None:
        """Return the attached value of this type, if there is one."""
        found: Value | None = self.memory.get(kind)
        return found

    def check(self) -> None:
        """Raise `Cancelled` if the request was cancelled. Long work calls this between steps."""
        if self.cancelled:
            raise Cancelled

    def progress(self, message: str) -> None:
        """Count a step of work, and report it to the client at most four times a second."""
        self._steps += 1
        if self.on_progress and time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + _PROGRESS_SECONDS
            self.on_progress(self._steps, message)

    def finish(self) -> None:
        """Run the `on_finish` callbacks. The transport calls this when the reply is ready."""
        while self.on_finish:
            self.on_finish.pop()()

    def wait_for[Result](self, future: "Future[Result]") -> Result:
        """Block until a future has its result. Cancelling the request cancels the future."""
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
        """Run `cleanup` once when the request is cancelled, or now if it already is."""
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
