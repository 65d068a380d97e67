"""python3 dev.py rig [CLIENT...]. Exit status: 0 all matched, 1 a mismatch, 2 could not run."""

import collections
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from devtools import toolchain
from devtools.rig import isolation, samples
from devtools.rig.recipes import RECIPES
from devtools.rig.trial import Broke, Verdict
from devtools.rig.work import ROOT, CannotRun, Work, pinned_version, python_folders
from readroom.core import profiles

PARTS = ("facts", "arrivals", "predictions", "installs", "http", "docs")


@click.command()
@click.argument("ids", metavar="[CLIENT]...", nargs=-1, type=click.Choice(list(RECIPES)))
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Run this part alone.")
@click.option(
    "--work",
    "folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / ".rig",
    help="Where clients are installed and runs are recorded.",
)
@click.option(
    "--readroom",
    "python",
    metavar="PYTHON",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    default=sys.executable,
    help="Try the copy of readroom that this Python has. Default: the checkout.",
)
@click.option(
    "--docs",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / "docs",
    help="The folder that the docs part serves. Default: the checkout's docs.",
)
def main(
    ids: tuple[str, ...], only: tuple[str, ...], folder: Path, python: Path, docs: Path
) -> None:
    """Run real MCP clients against a scripted model, and check what it receives."""
    counts = collections.Counter()
    python = python.absolute()  # Resolving the link would leave its virtual environment.
    by_id = {client.id: client for client in profiles.known()}
    try:
        isolation.require()
        python_folders(python)
        work = Work(folder, toolchain.node(folder, not_under=isolation.HIDDEN), python, docs)
        samples.write(work.samples)
        for client in map(by_id.get, ids or RECIPES):
            work.install(client)
            click.echo(f"{client.title} {pinned_version(client)}")
            for part in only or PARTS:
                for verdict in _verdicts(part, work, client):
                    status, detail = _describe(verdict)
                    counts[status] += 1
                    click.echo(f"  {status:9}  {part}: {verdict.subject}: {detail}")
    except (CannotRun, toolchain.Unavailable, OSError) as error:
        click.echo(f"rig: {error}", err=True)
        sys.exit(2)
    click.echo("{ok} matched, {MISMATCH} did not, {unchecked} unchecked".format_map(counts))
    sys.exit(1 if counts["MISMATCH"] else 0)


def _verdicts(part: str, work: Work, client: profiles.ClientProfile) -> Iterator[Verdict]:
    try:
        yield from importlib.import_module(f"devtools.rig.{part}").check(work, client)
    except Broke as error:
        yield Verdict("the run", "it finishes", str(error))


def _describe(verdict: Verdict) -> tuple[str, str]:
    if verdict.unchecked:
        return "unchecked", verdict.unchecked
    if verdict.is_mismatch:
        return "MISMATCH", f"expected {verdict.expected!r}, observed {verdict.observed!r}"
    return "ok", str(verdict.observed)


if __name__ == "__main__":
    main(prog_name="python3 dev.py rig")
