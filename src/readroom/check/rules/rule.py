"""The types that rules are made of, and queries for the clients that a defect affects."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from readroom.check.transcript import Transcript
from readroom.core import profiles

type Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
BRIDGE = "or put `readroom bridge` in front of the server"


class Hit(NamedTuple):
    """One case of a defect that a rule found. It never quotes a resource's content."""

    subject: str
    detail: str
    clients: frozenset[str] | None = None  # None is any client.
    severity: Severity | None = None  # Where it is milder than the rule's own.


type Hits = Iterator[Hit]
type Check = Callable[[Transcript], Hits]


class Rule(NamedTuple):
    name: str
    severity: Severity
    reason: str
    fix: str
    check: Check


class Group:
    def __init__(self, title: str) -> None:
        self.title = title
        self.rules: list[Rule] = []

    def rule(self, severity: Severity, reason: str, fix: str) -> Callable[[Check], Check]:
        """Return a decorator that registers a function as a rule, named after the function."""

        def register(check: Check) -> Check:
            self.rules.append(Rule(check.__name__.replace("_", "-"), severity, reason, fix, check))
            return check

        return register


def having(fact: str, *values: object) -> frozenset[str]:
    """Return the ids of the clients whose profile has one of these values for the fact."""
    return frozenset(one.id for one in profiles.known() if one.fact(fact).value in values)


def under(fact: str, amount: float) -> frozenset[str]:
    """Return the ids of the clients whose limit of this name is known to be below `amount`."""
    limits = {one.id: one.fact(fact).value for one in profiles.known()}
    return frozenset(name for name, most in limits.items() if most is not None and most < amount)
