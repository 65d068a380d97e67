"""`readroom ls`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from readroom.catalog.catalog import Catalog, Mark
from readroom.cli import greeting, output
from readroom.cli.target import open_sources, source_options
from readroom.core import uris, words
from readroom.core.call import Call
from readroom.core.scope import Scope
from readroom.core.source import Json
from readroom.sources.folder.source import Folder, Mount
from readroom.sources.folder.tree import Hidden


@click.command("ls")
@click.argument(
    "sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path(readable=False)
)
@click.option("--hidden", is_flag=True, help="Show what is not served, and why.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@source_options
def command(sources: Sequence[str], hidden: bool, as_json: bool, **options: Any) -> None:
    """Show what `serve` would serve."""
    mounts = open_sources(sources, **options)
    rows = _hidden(mounts) if hidden else _served(Catalog(mounts))
    if as_json:
        output.write_json(list(rows))
    else:
        for row in rows:
            output.write(output.inert(_line(row)) + "\n")
    greeting.advise(mounts)


def _served(catalog: Catalog) -> Iterator[Json]:
    return filter(None, (entry.describe() for _, entry in catalog.entries(Scope(), Mark(), Call())))


def _hidden(mounts: Sequence[Mount]) -> Iterator[Json]:
    for mount in mounts:
        for node in mount.survey(Call()) if isinstance(mount, Folder) else ():
            if isinstance(node, Hidden):
                yield {"uri": mount.uri_of(node.shown), "reason": node.reason}


def _line(row: Json) -> str:
    uri = uris.readable(row["uri"])
    if "reason" in row:
        return f"{uri}  ({row['reason']})"
    size = words.size(row["size"]) if "size" in row else ""
    return f"{size:>9}  {row.get('mimeType', ''):<24}  {uri}"
