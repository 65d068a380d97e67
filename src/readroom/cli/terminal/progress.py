"""A spinner on stderr, shown only while a terminal has had nothing new for a while."""

import contextlib
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from readroom.cli.terminal import output

if TYPE_CHECKING:
    from rich.live import Live

_QUIET_SECONDS = 0.4
_FRAME_SECONDS = 0.1


class Progress:
    def __init__(self, label: str) -> None:
        self.label = label  # Set it at any time. With "", nothing is shown.
        self._lock = threading.RLock()
        self._ended = threading.Event()
        self._quiet_since = time.monotonic()
        self._live: Live | None = None

    def __enter__(self) -> Self:
        # The other end of a pipe, such as a pager, may be drawing on the same terminal.
        mode = os.fstat(sys.stdout.fileno()).st_mode
        if sys.stderr.isatty() and not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            output.pause_spinner = self._paused
            threading.Thread(target=self._spin, name="readroom-progress", daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        with self._lock:
            self._hide()
        output.pause_spinner = contextlib.nullcontext

    @contextlib.contextmanager
    def _paused(self, ends_line: bool) -> Iterator[None]:
        with self._lock:
            self._hide()
            yield
            # In the middle of a line, the spinner would erase it.
            self._quiet_since = time.monotonic() if ends_line else float("inf")

    def _hide(self) -> None:
        live, self._live = self._live, None
        if live:
            live.stop()

    def _spin(self) -> None:
        while not self._ended.wait(_FRAME_SECONDS):
            with self._lock:
                is_quiet = time.monotonic() - self._quiet_since > _QUIET_SECONDS
                if self.label and is_quiet and not self._ended.is_set():
                    self._draw()
                else:
                    self._hide()

    def _draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        if self._live is None:
            console = Console(stderr=True)
            self._spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")
            self._live = Live(
                self._spinner,
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._spinner.update(text=Text(output.escape_line(self.label)))
        self._live.refresh()
