"""`readroom search`."""

import math
from collections.abc import Iterator
from typing import Any

import click

from readroom.catalog.catalog import Catalog
from readroom.cli.session import open_catalog, print_warnings
from readroom.cli.target import Target, TargetCommand, target_options
from readroom.cli.terminal import output
from readroom.core import limits, uris
from readroom.core.call import Call
from readroom.core.errors import SetupError
from readroom.core.filter import Filter
from readroom.core.humanize import escape_controls
from readroom.core.json import Json
from readroom.formats import mime
from readroom.search import Hit, Pause
from readroom.search.columns import DELIMITED
from readroom.search.context import merged
from readroom.search.cursor import SearchCursor
from readroom.search.scan import Search


@click.command("search", cls=TargetCommand)
@click.argument("query")
@click.option("--regex", is_flag=True, help="QUERY is a regular expression, in RE2's syntax.")
@click.option("--ranked", is_flag=True, help="Print the best passages too, as the tool does.")
@click.option("--filter", default="", metavar="TEXT", help="A URI prefix, a glob or a substring.")
@click.option(
    "--context",
    type=click.IntRange(0, limits.CONTEXT_LINES),
    default=0,
    metavar="N",
    help="Print N lines around each match.",
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N matches.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@target_options
def command(
    query: str,
    regex: bool,
    ranked: bool,
    filter: str,
    context: int,
    limit: int | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Find text in names and lines, or the passages that answer a question.

    TARGET is folders and files, a URL, -- COMMAND..., or --config FILE.
    """
    if not query:
        raise SetupError("QUERY is empty. Give the text to find, or use `readroom ls`.")
    if ranked and regex:
        raise SetupError("A regular expression cannot be ranked. Leave out --ranked or --regex.")
    with open_catalog(Target(**given), "Searching") as (catalog, progress):
        call = Call()
        call.on_progress = lambda _, label: setattr(progress, "label", escape_controls(label))
        selected = catalog.parse_filter(filter, call)
        if ranked:
            count = _write_ranked(catalog, query, selected, call, context, limit, as_json)
        else:
            hits = _hits(Search(catalog, query, regex, selected, call, math.inf, context), limit)
            if as_json:
                count = output.write_json_array(map(_as_json, hits))
            else:
                count = _write(merged(hits) if context else hits)
            if not (count or regex) and len(query.split()) > 1:
                output.inform("for the closest passages, add --ranked")
        print_warnings(catalog)
    if not count:
        raise click.exceptions.Exit(1)


def _write_ranked(
    catalog: Catalog,
    query: str,
    filter: Filter,
    call: Call,
    context: int,
    limit: int | None,
    as_json: bool,
) -> int:
    """Print the search tool's first page, and return the number of hits and passages printed."""
    from readroom.search import ranked, report

    found = ranked.find(catalog, query, filter, call, ranked.FIRST_HITS, context=context)
    if limit:
        if len(found.hits) > limit:
            found.hits, found.more = found.hits[:limit], found.hits[limit - 1].after
        del found.passages[limit - len(found.hits) :]
    if as_json:
        passages = (
            {"uri": one.uri, "line": one.first, "last_line": one.last}
            | {"headings": one.headings, "text": one.text, "score": one.score, "copies": one.copies}
            for one in found.passages
        )
        output.write_json_array([*map(_as_json, found.hits), *passages])
    else:
        output.write(escape_controls(report.content(found, bool(context))))
    output.inform(f"{report.headline(found)}; {found.summary.coverage()}")
    for line in [*report.remarks(found), *found.summary.remarks("--regex")]:
        output.inform(line)
    if found.more:
        output.inform("for every match, leave out --ranked")
    return len(found.hits) + len(found.passages)


def _hits(search: Search, limit: int | None) -> Iterator[Hit]:
    """Yield up to `limit` hits, resuming whenever the search pauses, then print the summary."""
    cursor: SearchCursor | None = SearchCursor()
    end, count = None, 0
    while cursor is not None:
        events, cursor = search.run(cursor), None
        for event in events:
            if isinstance(event, Pause):
                cursor = event.cursor
            else:
                # A CSV file's hits stay in grep's form, which scripts cut at the colons.
                yield event._replace(section="") if mime.by_name(event.uri) in DELIMITED else event
                if (count := count + 1) == limit:
                    end = event.after
                    search.count_rest(events)
    search.summary.start = SearchCursor()  # All of the runs make one page.
    for line in search.summary.describe("--regex", end):
        output.inform(line)


def _as_json(hit: Hit) -> Json:
    if not hit.line:
        return {"uri": hit.uri}
    section = {"section": hit.section} if hit.section else {}
    row = {"uri": hit.uri, "line": hit.line, **section, "text": hit.text, "span": hit.span}
    around = [{"line": line, "text": text} for line, text in hit.context]
    return {**row, "context": around} if around else row


def _write(hits: Iterator[Hit | None]) -> int:
    count = 0
    for hit in hits:
        count += 1
        line = output.paint(_display_uri(hit.uri), fg="magenta") if hit else "--"
        if hit and hit.line:
            (start, end), text, mark = hit.span, hit.text, "-" if hit.is_context else ":"
            match = output.paint(escape_controls(text[start:end]), fg="red", bold=True)
            number = output.paint(str(hit.line), fg="green")
            line += f"{mark}{number}{escape_controls(hit.section_label)}{mark} "
            line += escape_controls(text[:start]) + match + escape_controls(text[end:])
        output.write(line + "\n")
    return count


def _display_uri(uri: str) -> str:
    return output.escape_line(uris.readable(uri))
