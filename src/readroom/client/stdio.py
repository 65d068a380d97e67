"""A server that runs as our child, spoken to over its stdin and stdout.

Launchers such as npx start processes of their own, so the whole group is ended, and on POSIX a tiny
keeper ends it even if this process is killed. On Windows a job object does both.
"""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import IO, Any

from readroom.client import windows
from readroom.client.address import Command
from readroom.client.transport import Events, Unreachable
from readroom.core import humanize, limits
from readroom.core.json import Json
from readroom.formats import encodings
from readroom.wire import messages

_STDERR_TAIL = 1500
_GRACE_SECONDS = 1
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN|_URL|COOKIE", re.IGNORECASE)
# Waits for its stdin, which only we hold, to close.
_KEEPER = 'read _; kill -TERM -"$0" && sleep 1 && kill -KILL -"$0"'


def locate(command: Command) -> str:
    """The program's path. On Windows this is also what finds `npx.cmd`."""
    program = command.argv[0]
    if command.cwd and not os.path.isdir(command.cwd):
        raise Unreachable(f"The working folder of {command.name} does not exist. Check its `cwd`.")
    if command.cwd and os.path.dirname(program):
        program = os.path.join(command.cwd, program)
    found = shutil.which(program, path=command.env.get("PATH"))
    if found is None:
        raise Unreachable(
            f"The command {humanize.one_line(command.argv[0])} was not found, or cannot be run. "
            "Install it, or give its full path."
        )
    return os.path.abspath(found)


class Child:
    waits_for_user = False

    def __init__(
        self, command: Command, events: Events, echo: Callable[[str], object] | None
    ) -> None:
        self._name, self._events, self._echo = command.name, events, echo
        withheld = {"READROOM_TOKEN", *command.withheld}
        inherited = {k: v for k, v in os.environ.items() if k not in withheld}
        self._redact = _redactor(
            [*command.env.values(), *(v for k, v in inherited.items() if SECRET_NAME.search(k))]
        )
        self._stderr = ""
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._room: Any = None
        self._sending, self._queued = threading.Lock(), 0
        argv = [locate(command), *command.argv[1:]]
        is_batch = sys.platform == "win32" and argv[0].lower().endswith((".cmd", ".bat"))
        try:
            self._process = subprocess.Popen(
                windows.batch_line(argv) if is_batch else argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**inherited, **command.env},
                cwd=command.cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or "its command or environment is not valid"
            raise Unreachable(f"Cannot start {self._name}: {why}. Check the command.") from None
        assert self._process.stdin is not None
        self._stdin = self._process.stdin
        self._keeper = _keeper_for(self._process.pid)
        self._end_job = windows.job_for(self._process.pid)
        self._readers: list[threading.Thread] = []
        try:
            self._readers.append(_thread(self._read, self._process.stdout))
            self._readers.append(_thread(self._read_stderr, self._process.stderr))
            _thread(self._write)
            self._watcher = _thread(self._await_exit)
        except RuntimeError:
            _end_group(self._process.pid, force=True)
            self._await_exit()
            raise Unreachable(
                f"Cannot start {self._name}: the system has no thread to spare."
            ) from None

    def send(self, message: Json) -> None:
        line = messages.encode(message)
        with self._sending:
            # Waking the writer would be a large part of what the bridge adds to a request.
            if not self._queued and self._takes_at_once(line):
                with contextlib.suppress(OSError, ValueError):
                    os.write(self._stdin.fileno(), line)
            else:
                self._queued += 1
                self._outbox.put(line)

    def _takes_at_once(self, line: bytes) -> bool:
        if sys.platform == "win32" or self._stdin.closed or len(line) > select.PIPE_BUF:
            return False
        if self._room is None:
            self._room = select.poll()
            self._room.register(self._stdin, select.POLLOUT)
        return bool(self._room.poll(0))

    def close(self) -> None:
        self._stop()
        self._watcher.join(3 * _GRACE_SECONDS)

    def _stop(self) -> None:
        """As the protocol asks: close its input, then signal, then kill."""
        self._outbox.put(b"")
        for force in (False, True):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
                return
            _end_group(self._process.pid, force)

    def _await_exit(self) -> None:
        status = self._process.wait()
        self._outbox.put(b"")
        if self._end_job:  # taskkill cannot find the descendants of a process that has gone.
            self._end_job()
        else:
            _end_group(self._process.pid, force=True)
        if self._keeper:
            with self._keeper:
                self._keeper.kill()
        for reader in self._readers:
            reader.join(_GRACE_SECONDS)
        how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        tail = self._stderr.strip()
        said = f"The end of its stderr:\n{tail}" if tail else "It wrote nothing on stderr."
        self._events.closed(f"{self._name} {how}. {said}")

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while line := self._outbox.get():
                self._stdin.write(line)
                self._stdin.flush()
                with self._sending:
                    self._queued -= 1
        with self._sending, contextlib.suppress(OSError):
            self._stdin.close()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            for line in messages.lines(stream, limits.REPLY_BYTES):
                if isinstance(line, messages.Oversized):
                    said = f"{self._name} sent a reply over {humanize.size(limits.REPLY_BYTES)}"
                    doubt = "" if line.answers else ", to this request or to another in flight"
                    self._events.failed(line.answers, f"{said}{doubt}. Ask for less.")
                    continue
                message, noise = messages.salvage(line)
                if noise:
                    self._events.noise(self._redact(noise))
                if message is not None:
                    self._events.received(message)
        _thread(self._stop)  # Without its output it is of no use.

    def _read_stderr(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(64 * limits.KIB):
                # Before the guess too: a wrong one would respell a secret, and so let it through.
                hidden = self._redact(line.decode("utf-8", "surrogateescape"))
                text = self._redact(encodings.decode(hidden.encode("utf-8", "surrogateescape")))
                self._stderr = (self._stderr + text)[-_STDERR_TAIL:]
                if self._echo:
                    self._echo(text)


def _redactor(values: Iterable[str]) -> Callable[[str], str]:
    lines = {line for value in values for line in value.splitlines() if len(line) >= 6}
    secrets = sorted(lines, key=len, reverse=True)

    def redact(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "[hidden]")
        return text

    return redact


def _keeper_for(group: int) -> "subprocess.Popen[bytes] | None":
    if sys.platform == "win32" or not os.path.exists("/bin/sh"):
        return None
    return subprocess.Popen(
        ["/bin/sh", "-c", _KEEPER, str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _end_group(pid: int, force: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)


def _thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="readroom-child", daemon=True)
    thread.start()
    return thread
