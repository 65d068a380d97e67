"""`readroom query`."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

import click

from readroom.cli.session import open_catalog, print_warnings
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.core import humanize
from readroom.core.call import Call
from readroom.query import answer

_NEEDS_QUOTES = re.compile(r'\A\Z|[",\r\n]')


@click.command("query", cls=TargetCommand)
@click.argument("uri")
@click.argument("sql")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@target_options
def command(uri: str, sql: str, as_json: bool, **given: Any) -> None:
    """Run one SELECT over a log, a table or a database.

    URI may be a glob. Outside a database the table is `data`, or a workbook's sheet. A pipe gets
    CSV. TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    with open_catalog(Target(**given), "Querying") as (catalog, progress):
        call = Call()
        call.on_progress = lambda _, label: setattr(progress, "label", label)
        with answer.query(catalog, uri, sql, None, call) as (result, rows):
            for note in result.notes:
                output.inform(note)
            if as_json:
                keys = _unique(result.columns)
                objects = (dict(zip(keys, map(_as_json, row), strict=True)) for row in rows)
                output.write_json_array(objects)
            elif output.at_terminal():
                from readroom.cli.terminal import table

                shown = (["NULL" if v is None else answer.as_text(v) for v in row] for row in rows)
                # The table cuts its last column, so that one is left empty.
                table.write(
                    [*map(output.escape_line, result.columns), ""], ([*r, ""] for r in shown)
                )
                output.inform(
                    "at least " * result.is_lower_bound + humanize.counted(result.total, "row")
                )
            else:
                for row in itertools.chain([result.columns], rows):
                    output.write(",".join(map(_as_csv, row)) + "\n")
        print_warnings(catalog)


def _as_csv(value: object) -> str:
    """Format a CSV field as psql does: nothing for NULL, and two quotes for an empty string."""
    text = "" if value is None else answer.as_text(value)
    is_bare = value is None or not _NEEDS_QUOTES.search(text)
    return text if is_bare else '"' + text.replace('"', '""') + '"'


def _as_json(value: object) -> object:
    """Return a value that JSON can hold. A decimal becomes text, which keeps it exact."""
    is_plain = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if value is None or is_plain else answer.as_text(value)


def _unique(columns: Sequence[str]) -> list[str]:
    return [f"{name}:{at + 1}" if name in columns[:at] else name for at, name in enumerate(columns)]
