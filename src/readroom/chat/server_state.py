"""What one server offers to a chat: its lists, kept until they change, and what was read."""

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

# Listing, reading and searching: the only tools that need no approval.
READS = registry.BUILT_IN
_MOST_FOLLOWED = 100


class Lists(NamedTuple):
    entries: list[Entry]
    templates: list[Template]
    tools: list[Json]  # The server's own.
    relayed: dict[str, str]  # If it is readroom: its name for each of READS.
    problem: str


class Shelf:
    def __init__(self, server: ServerConnection) -> None:
        self.server, self.name = server, server.name
        self.lists = Lists([], [], [], {}, "")
        self._is_stale = True
        self._versions: dict[str, Hashable] = {}
        self._told: set[str] | None = None  # The list as it was at the last turn.
        server.client.on_notification.append(self._notified)
        server.client.on_ready.append(lambda _: self._expire())

    def refresh(self) -> None:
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

    def follow(self, uri: str) -> None:
        """Call it before the read, so that no change falls between."""
        uri = self._base(uri)
        with contextlib.suppress(ReadroomError):
            self._versions[uri] = self.server.upstream.version(uri)
        if len(self._versions) > _MOST_FOLLOWED:
            self.unfollow(next(iter(self._versions)))

    def follows(self, uri: str) -> bool:
        return self._base(uri) in self._versions

    def unfollow(self, uri: str) -> None:
        self._versions.pop(self._base(uri), None)
        with contextlib.suppress(ReadroomError):
            self.server.upstream.release(self._base(uri))

    def news(self) -> list[str]:
        """What has changed since the last turn. Each change is told once."""
        if self._told is not None and (self.lists.problem or not self._announces_lists()):
            self._expire()
        self.refresh()
        said = []
        for uri, version in list(self._versions.items()):
            with contextlib.suppress(ReadroomError):
                if self.server.upstream.version(uri) != version:
                    said.append(f"{self.name}:{uris.readable(uri)} has changed since it was read.")
                    self.unfollow(uri)
        listed = {entry.uri for entry in self.lists.entries}
        if self._told is not None and listed != self._told and not self.lists.problem:
            new, gone = len(listed - self._told), len(self._told - listed)
            said.append(f"The list of {self.name} has changed: {new:,} new, {gone:,} gone.")
        self._told = listed
        return said

    def _base(self, uri: str) -> str:
        return selectors.strip(uri) if self.lists.relayed else uri

    def _announces_lists(self) -> bool:
        try:
            return self.server.client.greeting().offers("resources", "listChanged")
        except ReadroomError:
            return False

    def _fetch(self, call: Call) -> Lists:
        upstream = self.server.upstream
        entries = list(upstream.entries(Filter(), "", call))
        templates, own, relayed = upstream.templates(call), self.server.tools(call), {}
        if upstream.is_readroom(call) and (relayed := _its_reads(own)):
            # Its tool for each template is dropped, not trusted: read_resource reaches the same.
            typed = tuple(f"Read {uris.readable(one.uri_template)}." for one in templates)
            own = [
                tool
                for tool in own
                if tool["name"] not in relayed.values()
                and not (_only_reads(tool) and str(tool.get("description")).startswith(typed))
            ]
        return Lists(entries, templates, own, relayed, upstream.warning)

    def _notified(self, method: str, params: Json) -> None:
        if method.endswith("/list_changed"):
            self._expire()

    def _expire(self) -> None:
        self._is_stale = True


def _its_reads(own: list[Json]) -> dict[str, str]:
    """All three or none. Where an author's tool has one of the names, readroom's is the longer."""
    found = {}
    for read in READS:
        alike = (tool for tool in own if re.fullmatch(f"(readroom_)*{read}", tool["name"]))
        tool = max(alike, key=lambda tool: len(tool["name"]), default=None)
        if not tool or not _only_reads(tool):
            return {}
        found[read] = tool["name"]
    return found


def _only_reads(tool: Json) -> bool:
    return as_object(tool.get("annotations")).get("readOnlyHint") is True
