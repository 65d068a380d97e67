"""The search tool. It runs a search, and trims the findings to fit in one result."""

from readroom.catalog.catalog import Catalog
from readroom.core import humanize, limits, profiles
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.errors import Argument, BadRequest
from readroom.tools.definition import CURSOR, FILTER, Tool, argument
from readroom.tools.result import NextCall, Result, as_of, content_budget

_MOST_REMARKS = 10
_REMARKS_SHARE = 0.4  # Of a client's budget.


def search(
    catalog: Catalog,
    call: Call,
    query: str,
    filter: str = "",
    regex: bool = False,
    context: int = 0,
    cursor: str = "",
) -> Result:
    # Imported here, so that a server starts without them.
    from readroom.search import ranked, report
    from readroom.search.cursor import SearchCursor

    if not 0 <= context <= limits.CONTEXT_LINES:
        raise BadRequest(Argument("context"), f" must be from 0 to {limits.CONTEXT_LINES}.")
    space = budget = profiles.identify(call.client_name).budget
    if not (regex or cursor):
        budget = budget._replace(characters=min(budget.characters, limits.FIRST_RESULT_CHARACTERS))
        space = Budget(*map(min, budget, ranked.FIRST_HITS))
    start = SearchCursor.unpack(cursor) if cursor else None
    selected, wait = catalog.parse_filter(filter, call), limits.FIRST_INVENTORY_SECONDS
    found = ranked.find(
        catalog, query, selected, call, space, wait, regex=regex, context=context, cursor=start
    )

    tool, summary, hits = catalog.tool_name("search_resources"), found.summary, found.hits
    arguments = {"query": summary.query, "filter": filter, "regex": regex, "context": context}
    room = content_budget(budget, str(NextCall(tool, arguments)))
    is_answered = bool(found.passages) and not found.is_weak
    details = [
        as_of(f"{summary.coverage()} at"),
        *report.remarks(found),
        *_fitted(summary.remarks("`regex` to true", is_answered and not hits), room),
        *catalog.warnings(),
    ]
    while True:  # The header's size is known only now, so the last items may have to make room.
        more = found.more and NextCall(tool, {**arguments, "cursor": found.more.pack()})
        content = report.content(found, bool(context))
        result = Result([report.headline(found), *details], content, more=more)
        if budget.load(result.text) <= 1:
            return result
        if len(found.passages) > (not hits):
            found.passages.pop()
        elif len(hits) > 1:
            hits.pop()
            found.more = hits[-1].after
        elif hits and hits[0].context:
            rows = sorted(hits[0].context, key=lambda row: abs(row[0] - hits[0].line))
            hits[0] = hits[0]._replace(context=tuple(sorted(rows[:-1])))
        else:
            return result


def _fitted(remarks: list[str], budget: Budget) -> list[str]:
    """Return the header remarks that fit their share of the budget, plus a count of the rest."""
    kept = remarks[:_MOST_REMARKS]
    while budget.load("\n".join(kept)) > _REMARKS_SHARE:
        kept.pop()
    if rest := len(remarks) - len(kept):
        others = humanize.counted(rest, "more note")
        kept.append(f"{others} on resources that were not searched in full: narrow `filter` to see")
    return kept


SEARCH_TOOL = Tool(
    "search_resources",
    lambda catalog, call, given: search(catalog, call, **given),
    "Search <served>. Start here: a question or a few words, in any language, gives the best "
    "passages with URIs, lines and headings. An identifier or exact phrase gives every line "
    "with it.",
    {
        "query": argument("string", "A question, words or exact text."),
        "filter": FILTER,
        "regex": argument("boolean", "query is an RE2 regex."),
        "context": argument("integer", "Lines around each hit."),
        "cursor": CURSOR,
    },
    ("query",),
)
