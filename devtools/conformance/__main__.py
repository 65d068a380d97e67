"""The command line. The table goes to stdout, and progress to stderr."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from devtools.bench.ports import free_port, listening
from devtools.bench.rows import Failed
from devtools.bench.work import ROOT, Work, progress
from devtools.conformance.sign_in import adding_token, issuer
from devtools.conformance.suite import Result, Suite
from devtools.toolchain import Unavailable

_FIXTURE = [sys.executable, Path(__file__).with_name("fixture.py")]
_BRIDGE = [sys.executable, "-m", "readroom", "bridge", "--http"]


@contextlib.contextmanager
def _room() -> Iterator[int]:
    port = free_port()
    with listening([*_FIXTURE, port], port):
        yield port


@contextlib.contextmanager
def _bridge() -> Iterator[int]:
    port = free_port()
    with (
        issuer() as (options, token),
        listening([*_BRIDGE, port, *options, "--", *_FIXTURE], port),
        adding_token(token, port) as proxy_port,
    ):
        yield proxy_port


_TARGETS = {"Room": _room, "bridge": _bridge}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="dev.py conformance",
        description="Run the official conformance suite against a Room, and through the bridge.",
    )
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help="default: all in the table")
    parser.add_argument("--work", type=Path, default=ROOT / ".bench", metavar="DIR")
    options = parser.parse_args()

    suite = Suite(Work(options.work.resolve(), quick=False))
    scenarios = suite.scenarios()
    known = dict(scenarios)
    if not known:
        raise Failed("The suite listed no scenario.")
    for name in set(options.names) - set(known):
        parser.error(f"there is no scenario `{name}`. Choose from: {' '.join(known)}")
    table: dict[tuple[str, str], list[Result]] = {
        (name, era): [] for name, era in scenarios if name in (options.names or known)
    }
    for target, start in _TARGETS.items():
        with start() as port:
            for (name, era), results in table.items():
                results.append(suite.run(port, name, era))
                progress(f"{target} {era} {name}: {_cell(results[-1])}")
                for problem in results[-1].problems:
                    progress(f"  {problem}")

    print(f"| Scenario | Revision | {' | '.join(_TARGETS)} |\n|---|---|---|---|")
    for (name, era), results in table.items():
        print(f"| `{name}` | {era} | {' | '.join(map(_cell, results))} |")
    return int(any(result.problems for results in table.values() for result in results))


def _cell(result: Result) -> str:
    failed = f", **{len(result.problems)} FAILED**" if result.problems else ""
    return f"{result.passed} passed{failed}"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, Unavailable) as error:
        sys.exit(str(error))
