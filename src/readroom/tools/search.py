"""The search tool: fills one result from the stream of hits."""

import json

from readroom.catalog.catalog import Catalog
from readroom.core import humanize, limits, profiles, uris
from readroom.core.call import Call
from readroom.search import Hit, Pause, SearchNote
from readroom.search.cursor import ALL_WORDS, LINES, NAMES, SearchCursor
from readroom.search.scan import Search
from readroom.tools.definition import CURSOR, FILTER, Tool, argument
from readroom.tools.result import NextCall, Result, as_of, content_budget, warnings_padding

_HEADINGS = {
    NAMES: "Names:",
    LINES: "Lines:",
    ALL_WORDS: "No line has the whole query. These resources hold all of its words:",
}
_MOST_NOTES = 5


def search(
    catalog: Catalog,
    call: Call,
    query: str,
    filter: str = "",
    regex: bool = False,
    cursor: str = "",
) -> Result:
    tool = catalog.tool_name("search_resources")
    arguments = {"query": query, "filter": filter, "regex": regex}
    about = json.dumps(humanize.one_line(query), ensure_ascii=False)
    budget = profiles.identify(call.client_name).budget
    next_call_text = str(NextCall(tool, arguments))
    space = content_budget(budget, about, next_call_text, warnings_padding(catalog))
    parsed = catalog.parse_filter(filter, call)
    events = Search(catalog, query, regex, parsed, call, limits.SEARCH_SECONDS)

    lines: list[str] = []
    notes: list[str] = []
    omitted_notes = 0
    last: SearchCursor | None = None
    more: SearchCursor | None = None
    for event in events.run(SearchCursor.unpack(cursor)):
        if isinstance(event, Pause):
            more = event.cursor
            notes.append(f"not finished: {event.reason}")
        elif isinstance(event, SearchNote):
            note = humanize.one_line(f"note on {uris.readable(event.uri)}: {event.reason}", 300)
            if len(notes) < _MOST_NOTES and not space.minus(note + "\n").overdrawn:
                space = space.minus(note + "\n")
                notes.append(note)
            else:
                omitted_notes += 1
        else:
            line = _line(event, last)
            space = space.minus(line)
            if last and space.minus(uris.readable(uris.escape(event.after.key))).overdrawn:
                more = last
                break
            lines.append(line)
            last = event.after

    is_fallback = last is not None and last.stage == ALL_WORDS
    hits = 0 if is_fallback else len(lines)
    count = humanize.counted(hits, "match", "matches") if hits else "No match"
    header = [f"{count} for {about}", as_of("searched"), *notes, *catalog.warnings()]
    if omitted_notes:
        header.append(f"{humanize.counted(omitted_notes, 'more resource')} could not be searched")
    if not more and any(template.schemas for template in catalog.templates(call)):
        header.append("skipped: instances of templates that are not listed")
    next_call = NextCall(tool, {**arguments, "cursor": more.pack()}) if more else None
    return Result(header, "".join(lines), more=next_call)


def _line(hit: Hit, last: SearchCursor | None) -> str:
    stage = hit.after.stage
    heading = "" if last and last.stage == stage else _HEADINGS[stage] + "\n"
    uri = uris.readable(hit.uri)
    match = f":{hit.line}{hit.section_label}: {hit.text}" if hit.line else ""
    return f"{heading}{uri}{match}\n"


SEARCH_TOOL = Tool(
    "search_resources",
    lambda catalog, call, given: search(catalog, call, **given),
    "Search the names and text of the files and other resources in <served>. Gives URIs and "
    "line numbers.",
    {
        "query": argument("string", "Literal text. Case is ignored."),
        "filter": FILTER,
        "regex": argument("boolean", "Treat query as an RE2 regex."),
        "cursor": CURSOR,
    },
    ("query",),
)
