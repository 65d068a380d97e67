"""`readroom cache`."""

import shutil
from pathlib import Path

import click

from readroom.cli.terminal import output
from readroom.core import humanize
from readroom.core.errors import SetupError


@click.command("cache")
@click.option("--clear", is_flag=True, help="Delete them all. They are made again when needed.")
def command(clear: bool) -> None:
    """Show the converted text, copies for SQL and search indexes that are stored."""
    from readroom.formats.conversion import cache
    from readroom.search.index import storage

    texts = Path(cache.folder())
    folders = texts, storage.folder()
    total = humanize.size(sum(map(storage.size_of, folders)))
    if clear:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        if left := sum(map(storage.size_of, folders)):
            raise SetupError(
                f"{humanize.size(left)} in {texts.parent} could not be deleted. "
                "Stop the servers that use it, and check its permissions."
            )
        output.write(f"Deleted {total}.\n")
        return
    rows = [(texts, "converted text and copies for SQL")]
    for store in storage.stores():
        used = humanize.iso_time(int(store.last_used))[:10]
        rows.append((store.path, f"index of {store.source_path}, last used {used}"))
    for path, label in rows:
        output.write(f"{humanize.size(storage.size_of(path)):>9}  {output.escape_line(label)}\n")
    output.write(f"{total:>9}  in all, in {output.escape_line(str(texts.parent))}\n")
