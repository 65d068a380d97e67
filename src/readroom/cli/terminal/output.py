"""Write for people and for scripts. Data goes to stdout, and all else to stderr."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from readroom.core.humanize import escape_controls

# Entered around each write to a terminal, and told whether that ends its line. A spinner sets it.
making_room: Callable[[bool], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
_is_terminal: bool | None = None


def at_terminal() -> bool:
    global _is_terminal  # Asking the system for each of 100,000 rows would show.
    if _is_terminal is None:
        _is_terminal = sys.stdout.isatty()
    return _is_terminal


def inert_line(text: str) -> str:
    """The same, for text that must not pass for several rows or columns."""
    return (
        text
        if text.isprintable()
        else escape_controls(text).replace("\n", r"\n").replace("\t", r"\t")
    )


def paint(text: str, **style: Any) -> str:
    is_plain = not at_terminal() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if is_plain or not text else click.style(text, **style)


def tell(message: str) -> None:
    with making_room(True):
        click.echo(f"readroom: {escape_controls(message)}", err=True)


def tell_warnings() -> None:
    """Send what is logged through `tell`. It may hold a server's text."""
    import logging

    class Teller(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            with contextlib.suppress(OSError):
                tell(self.format(record).removeprefix("readroom: "))

    logging.lastResort = Teller(logging.WARNING)


def write(text: str) -> None:
    """To a pipe or a file, UTF-8 with the line ends as given, whatever the locale and system."""
    if at_terminal():
        with making_room(text.endswith("\n")):
            click.echo(text, nl=False)
    else:
        sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))


def write_content(text: str) -> None:
    """A resource's text: exact for a pipe, and escape_controls for a terminal."""
    write(escape_controls(text.replace("\r\n", "\n")) if at_terminal() else text)


_READABLE, _ASCII = json.JSONEncoder(ensure_ascii=False), json.JSONEncoder()


def to_json(value: object) -> str:
    return (_ASCII if at_terminal() else _READABLE).encode(value)


def write_json(value: object) -> None:
    write(to_json(value) + "\n")


def write_json_array(items: Iterable[object]) -> int:
    """An item a line, as they come. A failure leaves it unclosed, so it cannot pass for whole."""
    count = 0
    for count, item in enumerate(items, 1):
        write(("[" if count == 1 else ",") + to_json(item) + "\n")
    write("]\n" if count else "[]\n")
    return count


def check_reader() -> None:
    """Raise BrokenPipeError if nobody reads stdout. On Windows only the next write finds out."""
    if sys.platform != "win32":
        import select

        poll = select.poll()
        poll.register(sys.stdout, select.POLLERR | select.POLLHUP)
        if any(event & (select.POLLERR | select.POLLHUP) for _, event in poll.poll(0)):
            raise BrokenPipeError


def abandon() -> None:
    """Drop what is buffered, or Python would try to write it at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
