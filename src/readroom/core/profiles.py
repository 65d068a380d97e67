"""What each client does with Resources and tool results: a view of `clients.json`.

That file is dated data. Nothing else in readroom looks at a client's name.
"""

import functools
import json
import os
from typing import Any, NamedTuple

from readroom.core.budget import Budget


class Fact(NamedTuple):
    value: Any
    evidence: str  # "run", "read" or "unknown"
    version: str
    date: str
    at_least: bool = False  # The value is the most that was tried. The real limit is higher.
    note: str = ""


UNKNOWN = Fact(None, "unknown", "", "")


class ClientProfile(NamedTuple):
    id: str
    title: str
    names: tuple[str, ...]  # Its `clientInfo.name`s. A final * stands for any ending.
    budget: Budget
    facts: dict[str, Fact]

    def fact(self, name: str) -> Fact:
        return self.facts.get(name, UNKNOWN)

    @property
    def garbles_images(self) -> bool:
        return bool(self.fact("tool_image").value == "base64 text")


@functools.cache
def table() -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(__file__), "clients.json"), "rb") as file:
        loaded: dict[str, Any] = json.load(file)
    return loaded


def meanings() -> dict[str, str]:
    """Every fact's name, and what it says."""
    return dict(table()["meanings"])


@functools.cache
def known() -> tuple[ClientProfile, ...]:
    return tuple(map(_client, table()["clients"]))


@functools.lru_cache(maxsize=64)
def identify(name: str) -> ClientProfile:
    """The client with this `clientInfo.name`, or a stand-in whose budget fits every client."""
    for client in known():
        for own in client.names:
            if name == own or (own.endswith("*") and name.startswith(own[:-1])):
                return client
    return _client({"id": "unknown", "title": "An unknown client", "names": [], "findings": []})


def _client(row: dict[str, Any]) -> ClientProfile:
    facts = {
        name: Fact(
            value,
            finding["evidence"],
            finding["version"],
            finding["date"],
            name in finding.get("at_least", ()),
            finding.get("notes", {}).get(name, ""),
        )
        for finding in row["findings"]
        for name, value in finding["facts"].items()
    }
    budget = Budget(**row.get("budget", table()["default_budget"]))
    return ClientProfile(row["id"], row["title"], tuple(row["names"]), budget, facts)
