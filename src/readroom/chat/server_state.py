"""A chat's state for one server: its cached lists, and the versions of what was read."""

import contextlib
import re
from collections.abc import Hashable
from typing import NamedTuple

from readroom.connections import ServerConnection
from readroom.core import selectors, uris
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.filter import Filter
from readroom.core.json import Json, as_object
from readroom.core.source import Entry, Template
from readroom.tools import registry
from readroom.tools.definition import META_TEMPLATE

# Listing, reading and searching: the only tools that need no approval.
READ_TOOLS = registry.BUILT_IN
_MOST_TRACKED = 100


class Lists(NamedTuple):
    entries: list[Entry]
    templates: list[Template]
    tools: list[Json]  # The server's own.
    read_tool_names: dict[str, str]  # A readroom server's name for each of READ_TOOLS.
    problem: str


class ServerState:
    def __init__(self, connection: ServerConnection) -> None:
        self.connection, self.name = connection, connection.name
        self.lists = Lists([], [], [], {}, "")
        self._is_stale = True
        self._versions: dict[str, Hashable] = {}
        self._last_listed: set[str] | None = None  # The URIs at the last `changes()`.
        connection.client.notification_listeners.append(self._notified)
        connection.client.session_listeners.append(lambda _: self._expire())

    def refresh(self) -> None:
        """Fetch the server's lists again, if they may have changed."""
        if not self._is_stale:
            return
        self._is_stale = False  # First, so that a change during the listing is not lost.
        try:
            self.lists = self._fetch(Call())
        except ReadroomError as error:
            self.lists = self.lists._replace(problem=str(error))
        except KeyboardInterrupt:
            self._expire()
            raise

    def track(self, uri: str) -> None:
        """Record a resource's version. Call it before the read, so that no change is missed."""
        uri = self._tracking_key(uri)
        with contextlib.suppress(ReadroomError):
            self._versions[uri] = self.connection.upstream.version(uri)
        if len(self._versions) > _MOST_TRACKED:
            self.untrack(next(iter(self._versions)))

    def is_tracked(self, uri: str) -> bool:
        return self._tracking_key(uri) in self._versions

    def untrack(self, uri: str) -> None:
        self._versions.pop(self._tracking_key(uri), None)
        with contextlib.suppress(ReadroomError):
            self.connection.upstream.release(self._tracking_key(uri))

    def changes(self) -> list[str]:
        """Return a sentence for each resource or list that has changed since the last call."""
        if self._last_listed is not None and (self.lists.problem or not self._announces_lists()):
            self._expire()
        self.refresh()
        notes = []
        for uri, version in list(self._versions.items()):
            with contextlib.suppress(ReadroomError):
                if self.connection.upstream.version(uri) != version:
                    notes.append(f"{self.name}:{uris.readable(uri)} has changed since it was read.")
                    self.untrack(uri)
        listed = {entry.uri for entry in self.lists.entries}
        if self._last_listed is not None and listed != self._last_listed and not self.lists.problem:
            new, gone = len(listed - self._last_listed), len(self._last_listed - listed)
            notes.append(f"The list of {self.name} has changed: {new:,} new, {gone:,} gone.")
        self._last_listed = listed
        return notes

    def _tracking_key(self, uri: str) -> str:
        return selectors.strip(uri) if self.lists.read_tool_names else uri

    def _announces_lists(self) -> bool:
        try:
            return self.connection.client.handshake().offers("resources", "listChanged")
        except ReadroomError:
            return False

    def _fetch(self, call: Call) -> Lists:
        upstream = self.connection.upstream
        entries = list(upstream.entries(Filter(), "", call))
        templates, own, read_tool_names = upstream.templates(call), upstream.tools(call), {}
        if upstream.is_readroom(call) and (read_tool_names := _find_read_tools(own)):
            # Its template tools are left out, because read_resource reads the same URIs.
            own = [tool for tool in own if tool["name"] not in read_tool_names.values()]
            own = [tool for tool in own if META_TEMPLATE not in as_object(tool.get("_meta"))]
        return Lists(entries, templates, own, read_tool_names, upstream.warning)

    def _notified(self, method: str, params: Json) -> None:
        if method.endswith("/list_changed"):
            self._expire()

    def _expire(self) -> None:
        self._is_stale = True


def _find_read_tools(own: list[Json]) -> dict[str, str]:
    """Map readroom's tool names to a server's names for them, or return {} if it lacks them."""
    found = {}
    for read in READ_TOOLS:
        alike = (tool for tool in own if re.fullmatch(f"(readroom_)*{read}", tool["name"]))
        # After a clash with an author's tool, readroom's has the longer name.
        tool = max(alike, key=lambda tool: len(tool["name"]), default=None)
        if tool and as_object(tool.get("annotations")).get("readOnlyHint") is True:
            found[read] = tool["name"]
        elif read != "query_resources":  # Chat runs that itself for a server without it.
            return {}
    return found
