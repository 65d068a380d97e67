"""What a row of the table is, and how its figures are taken."""

import random
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

# Runs once, checks its answer, and gives one figure.
type Trial = Callable[[], float]


class Failed(Exception):
    """A program gave a wrong answer, or none."""


class Figures(NamedTuple):
    ours: float
    theirs: float | None = None
    peer: str = ""
    unit: str = "ms"
    note: str = ""


class Target(NamedTuple):
    text: str
    is_met: Callable[[Figures], bool]


class Row(NamedTuple):
    name: str
    title: str
    target: Target
    measure: Callable[..., Figures]  # Takes the `Work`.


def faster(times: float) -> Target:
    return Target(f"{times:g}x faster", lambda got: got.ours * times <= got.theirs)


def smaller(times: float) -> Target:
    return Target(f"{times:g}x smaller", faster(times).is_met)


def within(times: float) -> Target:
    text = "no slower" if times == 1 else f"within {times:g}x"
    return Target(text, lambda got: got.ours <= got.theirs * times)


def under(limit: float, unit: str) -> Target:
    return Target(f"under {limit:g} {unit}", lambda got: got.ours < limit)


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise Failed(f"wanted {wanted!r:.150}, got {got!r:.150}")


def timed(action: Callable[[], Any], wanted: object, digest: Callable = lambda got: got) -> Trial:
    """A trial in milliseconds. The clock stops before `digest` makes the answer comparable."""

    def trial() -> float:
        start = time.perf_counter()
        got = action()
        elapsed = time.perf_counter() - start
        expect(digest(got), wanted)
        return elapsed * 1000

    return trial


def medians(runs: int, *trials: Trial, warm_up: bool = True) -> list[float]:
    """Trials take turns, so that a busy moment slows them alike.

    Each round is shuffled: one that runs twice in a row finds the processor's caches warm.
    """
    if warm_up:
        for trial in trials:
            trial()
    taken: list[tuple[Trial, list[float]]] = [(trial, []) for trial in trials]
    order = random.Random(0)
    for _ in range(runs):
        for trial, figures in order.sample(taken, len(taken)):
            figures.append(trial())
    return [statistics.median(figures) for _, figures in taken]
