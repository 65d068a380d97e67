"""Rule out small files by their raw bytes, which is far cheaper than opening each as a resource.

In a large tree a second process takes a share of each folder. It gets only names that the policy
has passed, and whatever it does not answer for is read here.
"""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Self

from readroom.core.files import FILE_FLAGS
from readroom.formats import mime
from readroom.formats.detect import may_differ_from
from readroom.search import matchers, parallel
from readroom.search.matchers import Matcher, Regex

WORTH_FILES = 3000  # Sifting these takes a third as long as the helper's start.
_FEWEST_TO_SHARE = 12
_BETWEEN_CHECKS = 1024
_PEEK_BYTES = 120_000  # Larger buffers cost a system call each to allocate.
_PAGE_BYTES = 4095  # No file system cuts a read shorter than this before the end.
_PATIENCE_SECONDS = 1
_MESSAGE_BYTES = 65536


class Sieve:
    def __init__(self, needed: Sequence[Matcher], *, may_share: bool) -> None:
        """A file is worth opening only if it may match all that are needed."""
        self._needed, self._may_share = needed, may_share and parallel.is_possible()
        self._sifted = 0
        self._partner: Partner | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._partner:
            self._partner.close()

    def __call__(self, folder: int | None, names: list[str]) -> bytes:
        if self._may_share and self._sifted >= WORTH_FILES and len(names) >= _FEWEST_TO_SHARE:
            self._may_share = False
            with contextlib.suppress(OSError):
                self._partner = Partner(self._needed)
        shared = self._partner.take(folder, names) if self._partner else 0
        verdicts = sift(self._needed, folder, names[shared:])
        if shared and self._partner:
            theirs = self._partner.verdicts(shared) or sift(self._needed, folder, names[:shared])
            verdicts = theirs + verdicts
        before, self._sifted = self._sifted, self._sifted + len(names)
        # Now and then one is let through, so that the search looks at the time.
        is_due = before // _BETWEEN_CHECKS != self._sifted // _BETWEEN_CHECKS
        return verdicts[:-1] + b"\0" if is_due else verdicts


def sift(needed: Sequence[Matcher], folder: int | None, names: list[str]) -> bytes:
    """A byte for each name, which is 1 if that file surely lacks one that is needed."""
    verdicts = bytearray(len(names))
    for at, name in enumerate(names):
        try:
            descriptor = os.open(name, FILE_FLAGS, dir_fd=folder)
            try:
                data = os.read(descriptor, _PEEK_BYTES)
                is_whole = len(data) <= _PAGE_BYTES or not os.read(descriptor, 1)
            finally:
                os.close(descriptor)
        except OSError:
            continue
        # A text file that reads as binary is opened, so that the search can say so.
        if is_whole and not may_differ_from(data) and not (0 in data and mime.by_name(name)):
            for matcher in needed:
                if matcher.rules_out(data):
                    verdicts[at] = 1
                    break
    return bytes(verdicts)


class Partner:
    """The second process. It says that it is ready, then answers each message with verdicts."""

    def __init__(self, needed: Sequence[Matcher]) -> None:
        import socket

        self._line, theirs = socket.socketpair()
        self._line.setblocking(False)
        self._is_ready = False
        with theirs, contextlib.ExitStack() as failure:
            failure.callback(self._line.close)
            job = [(matcher.query, isinstance(matcher, Regex)) for matcher in needed]
            self._process = parallel.start(__name__, job, theirs.fileno())
            failure.pop_all()

    def take(self, folder: int | None, names: list[str]) -> int:
        """Hand over the first of these names. Gives how many."""
        import socket

        if sys.platform == "win32" or folder is None or len(names) < _FEWEST_TO_SHARE:
            return 0
        # Less than half, because it must first be woken.
        share = (len(names) - _FEWEST_TO_SHARE // 2) // 2
        message = os.fsencode("/".join(names[:share])) + b"\0"
        try:
            if not self._is_ready:
                self._line.recv(1)
                self._line.settimeout(_PATIENCE_SECONDS)
                self._is_ready = True
            sent = socket.send_fds(self._line, [message], [folder])
            if sent < len(message):
                self._line.sendall(message[sent:])
        except BlockingIOError:
            return 0
        except OSError:
            self.close()
            return 0
        return share

    def verdicts(self, count: int) -> bytes | None:
        with contextlib.suppress(OSError):
            if len(answer := self._line.recv(count)) == count:
                return answer
        self.close()  # A late answer must not be taken for the next one.
        return None

    def close(self) -> None:
        self._line.close()
        with self._process:
            self._process.kill()


def _main(queries: list[tuple[str, bool]]) -> None:
    import socket

    if sys.platform == "win32":
        return
    needed = [matchers.compile_query(*query) for query in queries]
    line = socket.socket(fileno=0)
    line.sendall(b"\1")
    while True:
        message, folders, *_ = socket.recv_fds(line, _MESSAGE_BYTES, 1)
        while message[-1:] != b"\0" and (more := line.recv(_MESSAGE_BYTES)):
            message += more
        if not folders:
            return
        line.sendall(sift(needed, folders[0], os.fsdecode(message[:-1]).split("/")))
        os.close(folders[0])


if __name__ == "__main__":
    _main(parallel.arguments())
