"""The command line. The table goes to stdout, and progress to stderr."""

import argparse
import sys
from pathlib import Path

from devtools.bench import question_sets, report
from devtools.bench.groups import GROUPS
from devtools.bench.rows import Failed, Row
from devtools.bench.work import ROOT, Work, progress
from devtools.toolchain import Unavailable


def main() -> int:
    menu = "\n".join(f"{name}: {' '.join(r.name for r in rows)}" for name, rows in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="dev.py bench",
        description="Measure readroom beside its peers. A missed target is not a failure, but a\n"
        "wrong answer is: the exit status is then 1.",
        epilog=f"groups and their rows:\n{menu}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="ROW-OR-GROUP", help="default: all")
    parser.add_argument(
        "--work", type=Path, default=ROOT / ".bench", metavar="DIR", help="for peers and data, 3 GB"
    )
    parser.add_argument("--quick", action="store_true", help="few runs: rough figures")
    for name, source in question_sets.SOURCES.items():
        parser.add_argument(f"--{name}", dest=name, type=Path, metavar="PATH", help=source)
    options = parser.parse_args()

    chosen: dict[str, Row] = {}
    for name in options.names or GROUPS:
        rows = GROUPS.get(name) or [r for group in GROUPS.values() for r in group if r.name == name]
        if not rows:
            parser.error(f"there is no row or group `{name}`. Choose from:\n{menu}")
        chosen.update((row.name, row) for row in rows)

    work = Work(options.work.resolve(), options.quick)
    for name in question_sets.SOURCES:
        if path := getattr(options, name):
            if not path.exists():
                parser.error(f"--{name}: {path} does not exist")
            work.given[name] = path.resolve()
    lines, status = [], 0
    for row in chosen.values():
        try:
            line = report.measured(row, row.measure(work))
        except Unavailable as error:
            line = report.unmeasured(row, f"skipped: {error}")
        except Failed as error:
            line, status = report.unmeasured(row, f"FAILED: {error}"), 1
        progress(line)
        lines.append(line)
    print(report.HEADING, *lines, "", report.conditions(work), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
