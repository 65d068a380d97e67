"""Format search results as text, for the search tool and for `readroom search --ranked`."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from readroom.core import humanize, uris
from readroom.search import Hit, context
from readroom.search.ranked import Findings
from readroom.search.summary import Group, shortened

if TYPE_CHECKING:
    from readroom.search.ranking.passages import Passage

_MOST_COUNTS, _MOST_COPIES = 4, 2


def headline(found: Findings) -> str:
    """Return a result's first line: the match totals, and which matches this page shows."""
    text = found.summary.headline(found.more)
    if found.passages and not found.summary.has_matches:
        return text.replace("No match", "No exact match", 1)
    if found.rankable and not (found.unranked or found.is_listing or found.summary.has_matches):
        return text + ", and no passage has its words"
    if found.passages and not found.hits:
        return text.replace(" (not on this page)", "", 2) + ", too many to show"
    return text


def remarks(found: Findings) -> Iterator[str]:
    """Yield header lines that say which files match most, and what the search did not cover."""
    summary, counts = found.summary, found.summary.lines_by_uri
    if found.stopped:
        yield f"not finished: {found.stopped}"
    if found.is_too_many and len(counts) > 1 and not summary.start.lines:
        most = (f"{shortened(uri)} ({n:,})" for uri, n in counts.most_common(_MOST_COUNTS))
        yield f"most lines{'' if summary.is_whole else ' so far'}: {', '.join(most)}"
    if found.unquoted_lines:
        yield f"at least {found.unquoted_lines:,} lines match without the quotes or question mark"
    if found.is_listing:
        yield "ranked only what the index already holds"
    elif found.unranked:
        cause = found.index_problem or "the rest are not indexed yet, or too many to rank"
        yield f"ranked {found.rankable - found.unranked:,} of {found.rankable:,} resources: {cause}"
    if found.is_weak:
        yield "the closest passages share few of the query's words. Try other words"


def content(found: Findings, has_context: bool) -> str:
    """Return the matching names and lines, and then the passages."""
    parts = []
    for is_line, group in itertools.groupby(found.hits, lambda hit: bool(hit.line)):
        hits = list(group)
        parts.append("Lines:\n" if is_line else "Names:\n")
        parts += map(line, context.merged(hits) if has_context else hits)
    if found.passages:
        kind = "Best" if found.summary.has_matches else "Closest"
        parts.append("\nOther passages:\n" if found.hits else f"{kind} passages:\n")
    return "".join(parts) + "\n".join(map(passage, found.passages))


def line(hit: Hit | None) -> str:
    """Format a hit or a context line as grep does. None gives grep's `--` separator."""
    if hit is None:
        return "--\n"
    mark = "-" if hit.is_context else ":"
    match = f"{mark}{hit.line}{hit.section_label}{mark} {hit.text}" if hit.line else ""
    return f"{uris.readable(hit.uri)}{match}\n"


def passage(one: "Passage") -> str:
    """Format a passage: URI, line range and headings, then its text and its duplicates' URIs."""
    lines = f"{one.first}-{one.last}" if one.last > one.first else str(one.first)
    headings = humanize.one_line(" > ".join(one.headings), 160)
    text = f"{uris.readable(one.uri)}:{lines}{headings and f' ({headings})'}\n{one.text}\n"
    copies = Group(len(one.copies), one.copies[:_MOST_COPIES])
    return f"{text}(also in {copies})\n" if one.copies else text
