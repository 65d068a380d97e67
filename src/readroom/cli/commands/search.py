"""`readroom search`."""

import math
from collections.abc import Iterator
from typing import Any

import click

from readroom.cli.session import open_catalog, print_warnings
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import SetupError
from readroom.core.humanize import escape_controls
from readroom.core.json import Json
from readroom.formats import mime
from readroom.search import Hit, Pause
from readroom.search.columns import DELIMITED
from readroom.search.cursor import ALL_WORDS, SearchCursor
from readroom.search.scan import Search

_MOST_NEAR_MATCHES = 5


@click.command("search", cls=TargetCommand)
@click.argument("query")
@click.option("--regex", is_flag=True, help="QUERY is a regular expression, in RE2's syntax.")
@click.option("--filter", default="", metavar="TEXT", help="A URI prefix, a glob or a substring.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N matches.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@target_options
def command(
    query: str, regex: bool, filter: str, limit: int | None, as_json: bool, **given: Any
) -> None:
    """Find text in names and lines, in any letter case.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    if not query:
        raise SetupError("QUERY is empty. Give the text to find, or use `readroom ls`.")
    with open_catalog(Target(**given), "Searching") as (catalog, progress):
        call = Call()
        call.on_progress = lambda _, label: setattr(progress, "label", escape_controls(label))
        search = Search(catalog, query, regex, catalog.parse_filter(filter, call), call, math.inf)
        hits = _hits(search, limit)
        count = output.write_json_array(map(_as_json, hits)) if as_json else _write(hits)
        print_warnings(catalog)
    if not count:
        raise click.exceptions.Exit(1)


def _hits(search: Search, limit: int | None) -> Iterator[Hit]:
    """Yield up to `limit` hits, going on after each pause, and then print the summary."""
    cursor: SearchCursor | None = SearchCursor()
    end, count, near_matches = None, 0, 0
    while cursor is not None:
        events, cursor = search.run(cursor), None
        for event in events:
            if isinstance(event, Pause):
                cursor = event.cursor
            elif event.after.stage != ALL_WORDS:
                # A CSV file's hits stay in grep's form, which scripts cut at the colons.
                yield event._replace(section="") if mime.by_name(event.uri) in DELIMITED else event
                if (count := count + 1) == limit:
                    end = event.after
                    search.count_rest(events)
            else:
                output.inform(
                    f"no line has the whole query, but {_display_uri(event.uri)} has every word"
                )
                if (near_matches := near_matches + 1) == _MOST_NEAR_MATCHES:
                    break
    search.summary.start = SearchCursor()  # All of the runs make one page.
    for line in search.summary.describe("--regex", end):
        output.inform(line)


def _as_json(hit: Hit) -> Json:
    if not hit.line:
        return {"uri": hit.uri}
    section = {"section": hit.section} if hit.section else {}
    return {"uri": hit.uri, "line": hit.line, **section, "text": hit.text, "span": hit.span}


def _write(hits: Iterator[Hit]) -> int:
    count = 0
    for hit in hits:
        count += 1
        line = output.paint(_display_uri(hit.uri), fg="magenta")
        if hit.line:
            (start, end), text = hit.span, hit.text
            match = output.paint(escape_controls(text[start:end]), fg="red", bold=True)
            line += (
                f":{output.paint(str(hit.line), fg='green')}{escape_controls(hit.section_label)}: "
            )
            line += escape_controls(text[:start]) + match + escape_controls(text[end:])
        output.write(line + "\n")
    return count


def _display_uri(uri: str) -> str:
    return output.escape_line(uris.readable(uri))
