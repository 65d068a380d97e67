"""Run a server as a child process, and exchange messages over its stdin and stdout.

Launchers such as npx start processes of their own, so the whole group is ended, and on POSIX a tiny
watchdog ends it even if this process is killed. On Windows a job object does both.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import IO

from readroom.client import windows
from readroom.client.address import Command
from readroom.client.secrets import Secrets, in_words
from readroom.client.transport import Events, Unreachable
from readroom.core import humanize, limits
from readroom.core.errors import SetupError
from readroom.core.json import Json
from readroom.core.secrets import REACH
from readroom.formats import encodings
from readroom.wire import messages

_STDERR_TAIL = 1500
_GRACE_SECONDS = 1
# Waits for its stdin, which only we hold, to close.
_WATCHDOG = 'read _; kill -TERM -"$0" && sleep 1 && kill -KILL -"$0"'


def which(program: str, path: str | None = None) -> str | None:
    """Return a program's path. Unlike `shutil.which` on Windows, it tries only PATH's folders."""
    if sys.platform != "win32" or os.path.dirname(program):
        return shutil.which(program, path=path)
    folders = (os.environ.get("PATH", "") if path is None else path).replace('"', "").split(";")
    found = (shutil.which(os.path.join(folder, program)) for folder in folders if folder)
    return next(filter(None, found), None)


def locate(command: Command) -> str:
    """Return the absolute path of a command's program. On Windows this finds `npx.cmd` too."""
    program = command.argv[0]
    if command.cwd and not os.path.isdir(command.cwd):
        raise Unreachable(f"The working folder of {command.name} does not exist. Check its `cwd`.")
    if command.cwd and os.path.dirname(program):
        program = os.path.join(command.cwd, program)
    found = which(program, command.env.get("PATH"))
    if found is None:
        shown = Secrets(in_words(command.argv[0].split())).hide(command.argv[0])
        raise Unreachable(
            f"The command {humanize.one_line(shown)} was not found, or cannot be run. "
            "Install it, or give its full path."
        )
    return os.path.abspath(found)


class StdioTransport:
    waits_for_user = False

    def __init__(self, command: Command, events: Events, echo: Callable[[str], object]) -> None:
        self._name, self._events, self._echo = command.name, events, echo
        withheld = {"READROOM_TOKEN", *command.withheld}
        inherited = {k: v for k, v in os.environ.items() if k not in withheld}
        self._secrets = Secrets.given_to(command)
        self._stderr = ""
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        argv = [locate(command), *command.argv[1:]]
        try:
            self._process = subprocess.Popen(
                windows.popen_arguments(argv),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**inherited, **windows.CHILD_ENVIRONMENT, **command.env},
                cwd=command.cwd,
                start_new_session=True,
            )
        except SetupError as error:
            raise Unreachable(f"Cannot start {self._name}. {error}") from None
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or "its command or environment is not valid"
            raise Unreachable(f"Cannot start {self._name}: {why}. Check the command.") from None
        assert self._process.stdin is not None
        self._stdin = self._process.stdin
        self._watchdog = _start_watchdog(self._process.pid)
        self._end_job = windows.job_for(self._process.pid)
        self._readers: list[threading.Thread] = []
        try:
            self._readers.append(_start_thread(self._read, self._process.stdout))
            self._readers.append(_start_thread(self._read_stderr, self._process.stderr))
            _start_thread(self._write)
            self._exit_thread = _start_thread(self._await_exit)
        except RuntimeError:
            _end_group(self._process.pid, force=True)
            self._await_exit()
            raise Unreachable(
                f"Cannot start {self._name}: the system has no thread to spare."
            ) from None

    def send(self, message: Json) -> None:
        self._outbox.put(messages.encode(message))

    def close(self) -> None:
        self._stop()
        self._exit_thread.join(3 * _GRACE_SECONDS)

    def _stop(self) -> None:
        """End the process as the protocol asks: close its input, then signal it, then kill it."""
        self._outbox.put(b"")
        for force in (False, True):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
                return
            _end_group(self._process.pid, force)

    def _await_exit(self) -> None:
        """Wait for the process to exit, end its descendants, and report its status and stderr."""
        status = self._process.wait()
        self._outbox.put(b"")
        if self._end_job:  # taskkill cannot find the descendants of a process that has gone.
            self._end_job()
        else:
            _end_group(self._process.pid, force=True)
        if self._watchdog:
            with self._watchdog:
                self._watchdog.kill()
        for reader in self._readers:
            reader.join(_GRACE_SECONDS)
        how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        tail = self._stderr.strip()
        detail = f"The end of its stderr:\n{tail}" if tail else "It wrote nothing on stderr."
        self._events.closed(f"{self._name} {how}. {detail}")

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while line := self._outbox.get():
                self._stdin.write(line)
                self._stdin.flush()
        with contextlib.suppress(OSError):
            self._stdin.close()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            for line in messages.lines(stream, limits.REPLY_BYTES):
                if isinstance(line, messages.Oversized):
                    detail = f"{self._name} sent a reply over {humanize.size(limits.REPLY_BYTES)}"
                    ambiguity = "" if line.id else ", to this request or to another in flight"
                    self._events.failed(line.id, f"{detail}{ambiguity}. Ask for less.")
                    continue
                message, noise = messages.salvage(line)
                if noise:
                    self._events.noise(self._secrets.hide(noise))
                if message is not None:
                    self._events.received(message)
        _start_thread(self._stop)  # Without its output it is of no use.

    def _read_stderr(self, stream: IO[bytes]) -> None:
        with stream:
            for line in _whole_blocks(stream):
                # Also redact before decoding, since a wrongly guessed encoding alters a secret.
                hidden = self._secrets.hide_known(line.decode("utf-8", "surrogateescape"))
                text = self._secrets.hide(
                    encodings.decode(hidden.encode("utf-8", "surrogateescape"))
                )
                self._stderr = (self._stderr + text)[-_STDERR_TAIL:]
                self._echo(text)


def _whole_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a stream's lines, keeping a PEM block together so that its secret can be redacted."""
    block = b""
    for line in messages.lines(stream, limits.STDERR_LINE_BYTES):
        block += b"[a very long line]\n" if isinstance(line, messages.Oversized) else line
        if block.rfind(b"-----BEGIN") <= block.rfind(b"-----END") or len(block) > REACH:
            yield block
            block = b""
    if block:
        yield block


def _start_watchdog(group: int) -> "subprocess.Popen[bytes] | None":
    if sys.platform == "win32" or not os.path.exists("/bin/sh"):
        return None
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _end_group(pid: int, force: bool) -> None:
    if sys.platform == "win32":
        taskkill = windows.system_program("taskkill.exe")
        subprocess.run([taskkill, "/T", "/F", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)


def _start_thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="readroom-child", daemon=True)
    thread.start()
    return thread
