"""Write for people and for scripts. Data goes to stdout, and all else to stderr."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from readroom.core.humanize import escape_controls

# Wraps each write to a terminal. Its argument is whether the write ends a line. `Progress` sets it.
pause_spinner: Callable[[bool], contextlib.AbstractContextManager[object]] = contextlib.nullcontext


@functools.cache  # A system call for each of 100,000 rows would be slow.
def at_terminal() -> bool:
    return sys.stdout.isatty()


def escape_line(text: str) -> str:
    """Escape control characters, line breaks and tabs, so that text stays in one row and column."""
    if text.isprintable():
        return text
    return escape_controls(text).replace("\n", r"\n").replace("\t", r"\t")


def paint(text: str, **style: Any) -> str:
    is_plain = not at_terminal() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if is_plain or not text else click.style(text, **style)


def inform(message: str) -> None:
    """Print a message for the user on stderr, with control characters escaped."""
    with pause_spinner(True):
        click.echo(f"readroom: {escape_controls(message)}", err=True)


def route_logging() -> None:
    """Print logged warnings with control characters escaped, as they may quote a server."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            with contextlib.suppress(OSError):
                inform(self.format(record).removeprefix("readroom: "))

    logging.lastResort = Handler(logging.WARNING)


def write(text: str) -> None:
    """Write text to stdout. A pipe or file gets UTF-8 with unchanged line ends on any system."""
    if at_terminal():
        with pause_spinner(text.endswith("\n")):
            click.echo(text, nl=False)
    else:
        sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))


def write_content(text: str) -> None:
    """Write a resource's text: unchanged to a pipe, with controls escaped to a terminal."""
    write(escape_controls(text.replace("\r\n", "\n")) if at_terminal() else text)


_READABLE, _ASCII = json.JSONEncoder(ensure_ascii=False), json.JSONEncoder()


def to_json(value: object) -> str:
    return (_ASCII if at_terminal() else _READABLE).encode(value)


def write_json(value: object) -> None:
    write(to_json(value) + "\n")


def write_json_array(items: Iterable[object]) -> int:
    """Stream a JSON array and return its length. A failure leaves it unclosed, and so invalid."""
    count = 0
    for count, item in enumerate(items, 1):
        write(("[" if count == 1 else ",") + to_json(item) + "\n")
    write("]\n" if count else "[]\n")
    return count


def check_reader() -> None:
    """Raise BrokenPipeError if stdout's reader has closed the pipe. Does nothing on Windows."""
    if sys.platform != "win32":
        import select

        poll = select.poll()
        poll.register(sys.stdout, select.POLLERR | select.POLLHUP)
        if any(event & (select.POLLERR | select.POLLHUP) for _, event in poll.poll(0)):
            raise BrokenPipeError


def discard_stdout() -> None:
    """Drop buffered output, which Python would otherwise fail to write at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
