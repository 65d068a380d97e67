"""`readroom index`."""

import time
from typing import Any

import click

from readroom.cli import session
from readroom.cli.target import Target, locations_argument, source_options
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.core import humanize
from readroom.core.errors import SetupError
from readroom.core.source import Indexable, Recipe

_BAR_CELLS = 20


@click.command("index")
@locations_argument("SOURCE...")
@source_options
def command(**options: Any) -> None:
    """Build the search index of folders now, instead of at the first search.

    Give the same options as to `serve`: each set of options has an index of its own.
    """
    if not options["locations"]:
        raise SetupError("No source. Give the folders to index, as in: readroom index docs")
    session.unwind_on_sigterm()
    for source in Target(**options).sources():
        if isinstance(source, Indexable):
            output.write(_build(source.recipe(), source.summary()))
        else:
            output.inform(f"{source.summary()} is not a folder or a file, and needs no index.")


def _build(recipe: Recipe, name: str) -> str:
    """Build one index while showing a progress bar, and return a summary line of its contents."""
    from readroom.search.index import builder, storage, survey

    def report(done: int, total: int) -> None:
        bar = "#" * (_BAR_CELLS * done // total)
        progress.label = f"[{bar:-<{_BAR_CELLS}}] {done:,} of {total:,} files in {name}"

    store = storage.Store.of(recipe)
    try:
        with Progress(f"Listing {name}") as progress:
            while not builder.build(store, recipe, report):
                progress.label = f"Waiting for another process, which is indexing {name}"
                time.sleep(0.5)
    except (OSError, ValueError) as error:  # tantivy raises ValueError.
        raise SetupError(
            f"Cannot store the index of {name}: {getattr(error, 'strerror', error)}. "
            f"Make room in {storage.folder()}, or set READROOM_CACHE_DIR to a writable folder."
        ) from None
    stamps, kinds = store.read()[0]
    others = sum(kind not in survey.INDEXED_KINDS for kind in kinds.values())
    indexed, size = humanize.counted(len(stamps) - others, "file"), storage.size_of(store.path)
    rest = f" Not indexed: {others:,} (large, binary or unreadable)." if others else ""
    return f"{name}: {indexed} indexed, {humanize.size(size)} on disk.{rest}\n"
