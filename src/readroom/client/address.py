"""A server's address: a command or a URL. `repr` omits the fields that may contain secrets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Command:
    name: str
    argv: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # Added to our own.
    cwd: str | None = None
    auto_approve: frozenset[str] = frozenset()
    withheld: frozenset[str] = frozenset()  # Our variables that it does not inherit.


@dataclass(frozen=True)
class Remote:
    name: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    transport: Literal["auto", "http", "sse"] = "auto"
    auto_approve: frozenset[str] = frozenset()


type Address = Command | Remote
