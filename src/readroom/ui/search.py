"""The page's search: the best passages, the exact hits, the totals and what was left out."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from readroom.catalog import streaming
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.formats.text import Text
from readroom.search import ranked, report
from readroom.search.cursor import SearchCursor
from readroom.ui.targets import BrowseTarget

if TYPE_CHECKING:
    from readroom.search.ranking.passages import Passage

_MOST_HITS = 200
_HITS = Budget(sys.maxsize, sys.maxsize, lines=_MOST_HITS)


def search(
    target: BrowseTarget, call: Call, query: str, regex: bool, cursor: str
) -> Iterator[Json]:
    if not query:
        raise BadRequest("The query is empty. Give the text to find.")

    def find(text: str, start: SearchCursor | None) -> ranked.Findings:
        return ranked.find(target.catalog, text, Filter(), call, _HITS, regex=regex, cursor=start)

    found = find(query, SearchCursor.unpack(cursor) if cursor else None)
    if found.is_too_many and not found.hits:  # A model gets passages alone. The page has room.
        exact = find(found.summary.query, SearchCursor())
        found.hits, found.more = exact.hits, exact.more
    summary = found.summary
    headline = f"{report.headline(found)}; {summary.coverage()}"
    remarks = [*report.remarks(found), *summary.remarks("the .* button")]
    yield {
        "summary": [headline, *remarks, *target.catalog.warnings()],
        "passages": [_passage(target, one, call) for one in found.passages],
        "hits": [
            {"uri": uri, "line": line, "section": section, "pieces": (t[:a], t[a:b], t[b:])}
            for uri, _, line, t, (a, b), section, *_ in found.hits
        ],
        "more": found.more and {"query": summary.query, "cursor": found.more.pack()},
    }


def _passage(target: BrowseTarget, one: "Passage", call: Call) -> Json:
    """Describe a passage, with the number and the text of the line where its excerpt starts."""
    try:
        with streaming.open_or_list(target.catalog, one.uri, call) as body:
            count = one.last - one.first + 1
            lines = target.lines.window(one.uri, Text(body, call), one.first, count, call)
    except ReadroomError:  # Opening it in the page gives the error.
        lines = []
    start = one.text.partition("\n")[0][:20]
    filled = [at for at, line in enumerate(lines) if line.strip()] or [0]
    at = next((at for at in filled if start in lines[at]), filled[0]) if lines else 0
    place = {"uri": one.uri, "line": one.first + at, "lineText": lines[at] if lines else ""}
    return {**place, "headings": one.headings, "text": one.text, "copies": len(one.copies)}
