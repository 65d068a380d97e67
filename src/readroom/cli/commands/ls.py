"""`readroom ls`."""

from collections.abc import Iterator
from typing import Any

import click

from readroom.catalog.catalog import Catalog, ListPosition, open_converted
from readroom.cli import banner
from readroom.cli.session import open_catalog, print_warnings
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.cli.terminal.progress import Progress
from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.errors import SetupError
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.sources.folder import hidden_report
from readroom.sources.folder.base import FileSource


@click.command("ls", cls=TargetCommand)
@click.option("--hidden", is_flag=True, help="Show what is hidden or masked, and why.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@target_options
def command(hidden: bool, as_json: bool, **given: Any) -> None:
    """List resources and templates.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    target = Target(**given)
    if hidden and target.is_server:
        raise SetupError("--hidden applies to paths, not to a server.")
    with open_catalog(target, "Listing") as (catalog, progress):
        rows = _hidden(catalog) if hidden else _served(catalog, progress)
        if as_json:
            output.write_json_array(rows)
        elif output.at_terminal() and not hidden:
            from readroom.cli.terminal import table

            cells = ((*_cells(row), _description(row)) for row in rows)
            table.write(("SIZE", "TYPE", "URI", "ABOUT"), cells)
        else:
            for line in map(_why_hidden if hidden else _plain, rows):
                output.write(output.escape_line(line) + "\n")
        print_warnings(catalog)
        banner.print_hidden_notice(catalog.served)


def _served(catalog: Catalog, progress: Progress) -> Iterator[Json]:
    call, brief = Call(), Filter(is_brief=True)
    for count, (_, entry) in enumerate(catalog.entries(brief, ListPosition(), call), 1):
        if not count % 1000:
            progress.label = f"Listing: {count:,} so far"
        if row := entry.describe():
            yield row
    yield from (template.description for template in catalog.templates(call))


def _hidden(catalog: Catalog) -> Iterator[Json]:
    sources = [one for one in catalog.served if isinstance(one, FileSource)]
    return hidden_report.rows(sources, open_converted, Call())


def _cells(row: Json) -> tuple[str, str, str]:
    kind = str(row.get("mimeType") or "")
    if "uri" not in row:
        return "template", kind, uris.readable(str(row["uriTemplate"]))
    size = humanize.size(row["size"]) if isinstance(row.get("size"), int) else ""
    return size, kind, uris.readable(str(row["uri"]))


def _plain(row: Json) -> str:
    size, kind, uri = _cells(row)
    return f"{size:>9}  {kind:<24}  {uri}"


def _description(row: Json) -> str:
    return humanize.one_line(str(row.get("description") or row.get("title") or ""))


def _why_hidden(row: Json) -> str:
    return f"{uris.readable(row['uri'])}  ({row['reason']})"
