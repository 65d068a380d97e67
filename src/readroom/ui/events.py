"""The stream that tells a page of changes: to a server's state, a list, or the open resource."""

import collections
import contextlib
import functools
import queue
from collections.abc import Iterator, Mapping

from readroom.catalog.tail import Follower
from readroom.catalog.watch import Listener
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.json import Json
from readroom.ui.line_windows import truncate
from readroom.ui.targets import BrowseTarget

_EARLIER_LINES = 1000


def stream(
    targets: Mapping[str, BrowseTarget], call: Call, server: str, uri: str
) -> Iterator[Json]:
    """Yield the servers' states, then each change. The page asks anew after a server restarts."""
    events: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
    call.on_cancel(lambda: events.put(None))

    def on_state() -> None:
        events.put({"servers": None})  # Filled in when it is sent, so that it is never outdated.

    def on_list(name: str, which: str) -> None:
        events.put({"list": which, "server": name})

    def states() -> list[Json]:
        return [target.describe() for target in targets.values()]

    with contextlib.ExitStack() as stack:
        history = None
        for target in targets.values():
            if target.supervisor:
                target.supervisor.listeners.add(on_state)
                stack.callback(target.supervisor.listeners.discard, on_state)
        first = states()
        for name, target in targets.items():
            on_list_change = functools.partial(on_list, name)
            listener = Listener(lambda _: events.put({"updated": uri}), on_list_change)
            watcher = target.watcher
            stack.callback(watcher.remove, listener)
            watcher.follow_lists(listener, ("resources", "tools"))
            if uri and name == server and target.state.status in ("live", "polled"):
                with contextlib.suppress(ReadroomError):  # The page's read will report it.
                    watcher.subscribe(listener, uri)
                follower = Follower(target.catalog, uri, call, _EARLIER_LINES)
                if follower.is_log and not target.supervisor:
                    history = _LogHistory(follower)
                    history.poll()
        yield {"ready": True, "servers": first}
        while message := events.get():
            if "servers" in message:
                message["servers"] = states()
            elif history and "updated" in message:
                message["earlier"] = history.poll()
            yield message


class _LogHistory:
    """A log's last lines, which stay on the page after it is rotated."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._lines: collections.deque[str | None] = collections.deque(maxlen=_EARLIER_LINES)

    def poll(self) -> list[str | None] | None:
        """If it was rotated, return the lines before the new file, with None for each rotation."""
        earlier = None
        with contextlib.suppress(ReadroomError):
            for change in self._follower.poll():
                if change.kind == "lines":
                    lines = change.text.removesuffix("\n").split("\n")
                    self._lines.extend(map(truncate, lines[-_EARLIER_LINES:]))
                elif change.is_rotation:
                    self._lines.append(None)
                    earlier = list(self._lines)
                elif change.kind != "gone":
                    self._lines.clear()
                    earlier = []
        return earlier
