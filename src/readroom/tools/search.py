"""The search tool: fills one result from the stream of hits."""

from readroom.catalog.catalog import Catalog
from readroom.core import humanize, limits, profiles, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.search import Hit, Pause
from readroom.search.cursor import ALL_WORDS, LINES, NAMES, SearchCursor
from readroom.search.scan import Search
from readroom.tools.definition import CURSOR, FILTER, Tool, argument
from readroom.tools.result import NextCall, Result, as_of, content_budget

_HEADINGS = {
    NAMES: "Names:",
    LINES: "Lines:",
    ALL_WORDS: "No line has the whole query. These resources hold all of its words:",
}
_MOST_REMARKS = 10
_REMARKS_SHARE = 0.4  # Of a client's budget.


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
    budget = profiles.identify(call.client_name).budget
    selected = catalog.parse_filter(filter, call)
    scan = Search(catalog, query, regex, selected, call, limits.SEARCH_SECONDS)
    events = scan.run(SearchCursor.unpack(cursor))

    page: list[tuple[str, SearchCursor]] = []
    more: SearchCursor | None = None
    space, stopped = budget, []
    for event in events:
        if isinstance(event, Pause):
            more, stopped = event.cursor, [f"not finished: {event.reason}"]
            break
        line = _line(event, page[-1][1] if page else None)
        page.append((line, event.after))
        if (space := space.minus(line)).overdrawn:
            more = event.after
            scan.count_rest(events)
            break

    summary, again = scan.summary, NextCall(tool, arguments)
    details = [
        as_of(f"{summary.coverage()} at"),
        *stopped,
        *_fitted(summary.remarks("`regex` to true"), content_budget(budget, str(again))),
        *catalog.warnings(),
    ]
    while True:  # The header's size is known only now, so the last hits may have to make room.
        next_call = NextCall(tool, {**arguments, "cursor": more.pack()}) if more else None
        content = "".join(line for line, _ in page)
        result = Result([summary.headline(more), *details], content, more=next_call)
        if len(page) <= 1 or budget.load(result.text) <= 1:
            return result
        page.pop()
        more = page[-1][1]


def _fitted(remarks: list[str], budget: Budget) -> list[str]:
    """Return the first remarks that fit their share of a result, and a count of the rest."""
    kept = remarks[:_MOST_REMARKS]
    while budget.load("\n".join(kept)) > _REMARKS_SHARE:
        kept.pop()
    if rest := len(remarks) - len(kept):
        others = humanize.counted(rest, "more note")
        kept.append(f"{others} on resources that were not searched in full: narrow `filter` to see")
    return kept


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
