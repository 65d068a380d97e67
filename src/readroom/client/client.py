"""A server that stays reachable: started when needed, and again after it has gone.

A request is sent once. If the server goes while it is in flight, it fails and is not repeated.
"""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from readroom.client.address import Address, Command
from readroom.client.session import Channel, Handshake, Identity
from readroom.client.transport import TimedOut, Unreachable
from readroom.core import humanize, limits, log
from readroom.core.call import Call
from readroom.core.json import Json, as_object
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_HEALTHY_SECONDS = 30
_LONGEST_BACKOFF = 30
_LONGEST_WAIT = 2
_MOST_PAGES = 100_000
_MOST_EMPTY_PAGES = 100
_NOT_FOUND = re.compile(r"unknown resource|resource\b.*\bnot found|no such resource", re.IGNORECASE)
LIST_FIELDS = {
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "tools/list": "tools",
    "prompts/list": "prompts",
}


class Looping(Unreachable):
    """A list would never end. The pages so far are good."""


class Page(NamedTuple):
    rows: list[Json]
    raw: Json


def is_not_found(error: RpcError) -> bool:
    """Of the error from a read. Servers say so in several ways, and some also say more by them."""
    by_code = error.code in (revisions.RESOURCE_NOT_FOUND, revisions.INVALID_PARAMS)
    return by_code or bool(_NOT_FOUND.search(str(error)[:500]))


class Client:
    def __init__(self, address: Address, timeout: float | None = None) -> None:
        self.address, self.name = address, address.name
        self.list_seconds = timeout or limits.LIST_SECONDS
        self.read_seconds = timeout or limits.READ_SECONDS
        self.start_seconds = max(timeout or 0, limits.START_SECONDS)
        self.identity = Identity()
        self.echo_stderr: Callable[[str], object] | None = None
        self.on_noise: Callable[[str], object] = self._mention_noise
        self.on_request: Callable[[str, Json, Call], Json] | None = None
        self.on_notification: list[Callable[[str, Json], object]] = []
        self.on_ready: list[Callable[[Channel], object]] = []  # After each start.
        self.on_loss: Callable[[str], object] | None = None
        self._channel: Channel | None = None
        self._ready: Channel | None = None
        self._lock = threading.RLock()
        self._may_probe = True
        self._losses, self._not_before, self._last_loss = 0, 0.0, ""
        self._said: set[str] = set()
        self._closed = False

    def greeting(self) -> Handshake:
        """Starts the server if need be, without yet telling it that we are ready."""
        ready = self._ready
        return (ready if ready and not ready.ended else self._greeted()).greeting

    def channel(self) -> Channel:
        ready = self._ready
        if ready and not ready.ended:
            return ready
        with self._lock:
            channel = self._greeted()
            if self._ready is not channel:
                if not channel.greeting.revision.stateless:
                    channel.notify("notifications/initialized", {})
                self._ready = channel
                for restore in self.on_ready:
                    restore(channel)
            return channel

    def request(self, method: str, params: Json, call: Call) -> Json:
        """Return the result as it was sent. Raises `RpcError`, or `Unreachable` with no reply."""
        seconds: float | None = None
        if method in LIST_FIELDS or method.endswith(("subscribe", "/complete", "/setLevel")):
            seconds = self.list_seconds
        elif method == "resources/read":
            seconds = self.read_seconds
        return self.channel().ask(method, params, call, seconds)

    def pages(self, method: str, call: Call, extra: Json | None = None) -> Iterator[Page]:
        """Every page of a list. Raises `Looping` in place of a page that would repeat."""
        params = dict(extra or {})
        seen: set[str] = set()
        empty = 0
        while True:
            raw = self.request(method, params, call)
            rows = raw.get(LIST_FIELDS[method])
            rows = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
            yield Page(rows, raw)
            cursor, empty = raw.get("nextCursor"), 0 if rows else empty + 1
            if cursor is None:
                return
            if str(cursor) in seen or len(seen) >= _MOST_PAGES or empty >= _MOST_EMPTY_PAGES:
                raise Looping(f"{self.name} gives {method} a cursor that never ends.")
            seen.add(str(cursor))
            params = {**params, "cursor": cursor}

    def reintroduce(self, identity: Identity) -> None:
        """A server of the older era hears who we are only once, so it may have to start again."""
        with self._lock:
            channel, self.identity = self._channel, identity
            if channel and channel.greeting.revision.stateless:
                channel.identity = identity
            elif channel and _callbacks(channel.identity) != _callbacks(identity):
                channel.close()

    def say_once(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._said and len(self._said) < 100:
            self._said.add(topic or message)
            log.warn(message)

    def close(self) -> None:
        self._closed = True
        if self._channel:
            self._channel.close()

    def _greeted(self) -> Channel:
        with self._lock:
            if self._channel is None or self._channel.ended:
                self._back_off()
                try:
                    self._start()
                except Unreachable as error:
                    self._note_loss(0, str(error))
                    raise
            assert self._channel is not None
            return self._channel

    def _start(self) -> None:
        if self._channel:
            self._channel.close()
        if self._closed:
            raise Unreachable(f"The connection to {self.name} was closed.")
        channel = self._channel = Channel(self.address, self.identity, self)
        try:
            channel.greet(self.start_seconds, may_probe=self._may_probe)
        except BaseException as error:
            died = (
                isinstance(error, Unreachable) and not isinstance(error, TimedOut) and channel.ended
            )
            channel.close()
            probed = self._may_probe and self.identity.revision.stateless
            if not (died and probed and isinstance(self.address, Command)):
                raise
            # Some older servers die of a first request that is not `initialize`.
            self._may_probe = False
            try:
                self._start()
            except Unreachable:
                self._may_probe = True
                raise

    def _back_off(self) -> None:
        wait = self._not_before - time.monotonic()
        if wait > _LONGEST_WAIT:
            raise Unreachable(
                f"It keeps failing, and is next tried in {wait:.0f} s. {self._last_loss}"
            )
        time.sleep(max(wait, 0))

    def _note_loss(self, age: float, reason: str) -> None:
        self._losses = 1 if age > _HEALTHY_SECONDS else self._losses + 1
        delay = min(2 ** min(self._losses, 10) / 16, _LONGEST_BACKOFF) if self._losses > 1 else 0
        self._not_before, self._last_loss = time.monotonic() + delay, reason

    def _mention_noise(self, line: str) -> None:
        said = f"{self.name} wrote what is not protocol: {humanize.one_line(line)}"
        self.say_once(said, "noise")

    # What the channel calls.

    def notified(self, method: str, params: Json) -> None:
        for listener in self.on_notification:
            listener(method, params)

    def asked(self, method: str, params: Json, call: Call) -> Json:
        if self.on_request is None:
            raise RpcError(revisions.METHOD_NOT_FOUND, "Method not found")
        return self.on_request(method, params, call)

    def heard_noise(self, line: str) -> None:
        self.on_noise(line)

    def lost(self, channel: Channel, reason: str) -> None:
        if channel.greeting.seconds:  # A failed start is noted where it is raised.
            self._note_loss(time.monotonic() - channel.began, reason)
            if self.on_loss:
                with contextlib.suppress(OSError):
                    self.on_loss(reason)


def _callbacks(identity: Identity) -> Json:
    return {name: as_object(identity.capabilities).get(name) for name in revisions.CALLBACKS}
