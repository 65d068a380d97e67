"""Load `clients.json`, which records how each MCP client handles Resources and tool results.

Each fact in that file has a date. Nothing else in readroom looks at a client's name.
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
    """Return the name of each fact that is recorded about clients, with its explanation."""
    return dict(table()["meanings"])


@functools.cache
def known() -> tuple[ClientProfile, ...]:
    return tuple(map(_profile, table()["clients"]))


@functools.lru_cache(maxsize=64)
def identify(name: str) -> ClientProfile:
    """Return the profile for a `clientInfo.name`, or a default whose budget fits any client."""
    for client in known():
        for pattern in client.names:
            if name == pattern or (pattern.endswith("*") and name.startswith(pattern[:-1])):
                return client
    return _profile({"id": "unknown", "title": "An unknown client", "names": [], "findings": []})


def _profile(row: dict[str, Any]) -> ClientProfile:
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
