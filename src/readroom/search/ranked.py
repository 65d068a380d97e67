"""Answer a query with its exact matches and the best passages, for any catalog."""

import re
import sys
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from readroom.catalog.catalog import Catalog
from readroom.core import limits, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Batched, Indexable, Source
from readroom.formats import masking, mime
from readroom.search import Hit, Pause, index, matchers
from readroom.search.columns import DELIMITED
from readroom.search.cursor import SearchCursor
from readroom.search.index import Views, survey
from readroom.search.scan import Generated, Search
from readroom.search.shortlist import Shortlist
from readroom.search.summary import Summary

if TYPE_CHECKING:
    from readroom.search.ranking.passages import Passage

# The hits that count as few. The rest of a first result is for its header.
FIRST_HITS = Budget(limits.FIRST_RESULT_CHARACTERS - 600, sys.maxsize, sys.maxsize)

_PASSAGES = 6
_MANY_FILES = 5000  # A first inventory of these takes a tenth of a second.
_WEAK_SHARE, _OTHER_SHARE = 0.4, 0.5  # Of the query's words, in a passage.
_STILL_LISTING = "a folder is still being listed. Search again shortly"
_QUOTED = re.compile(r'"([^"]+)"|\'([^\']+)\'|`([^`]+)`|“([^“”]+)”|「([^「」]+)」')


@dataclass(slots=True)
class Findings:
    """One page of search results. `summary` has the totals and the query that was actually run."""

    summary: Summary
    hits: list[Hit] = field(default_factory=list)
    passages: "list[Passage]" = field(default_factory=list)
    more: SearchCursor | None = None  # Where the hits that are not shown begin.
    stopped: str = ""  # Why the exact search did not reach the end.
    is_too_many: bool = False  # The hits do not fit.
    is_weak: bool = False  # Nothing matches, and the passages have few of the query's words.
    unquoted_lines: int = 0  # The lines that match a decorated query's words alone, if more do.
    unranked: int = 0  # The resources that could be ranked and were not.
    rankable: int = 0
    index_problem: str = ""
    is_listing: bool = False  # A folder's first inventory is not done, so only its index is ranked.


def find(
    catalog: Catalog,
    query: str,
    filter: Filter,
    call: Call,
    budget: Budget,
    wait: float = limits.SEARCH_SECONDS,  # For a folder's first inventory.
    *,
    regex: bool = False,
    context: int = 0,
    cursor: SearchCursor | None = None,
) -> Findings:
    """Search a catalog for as many hits as fit in `budget`, and for passages.

    Passages are not ranked for a regex, nor for a resumed search that has found a match.
    """
    matchers.compile_query(query, regex)  # A bad query is refused before any work.
    call.attach(Generated())
    soon = time.monotonic() + wait
    mounts = [] if regex or cursor else _mounts(catalog, filter)
    # An identifier is scanned for first, wherever no index is ready to make that quicker.
    is_identifier = query.isascii() and " " not in query
    late = [one for one in mounts if is_identifier and not index.is_built(one)]
    views = {m: index.promptly(m, call, soon - time.monotonic()) for m in mounts if m not in late}
    backlog = sum(len(view.unindexed) for view in views.values() if not view.problem)
    is_cold = backlog > _MANY_FILES and not is_identifier
    seconds = limits.COLD_SCAN_SECONDS if is_cold else limits.SEARCH_SECONDS

    def exact(text: str) -> Findings:
        search = Search(catalog, text, regex, filter, call, seconds, context)
        if not (is_identifier or all(view.is_checked for view in views.values())):
            return Findings(search.summary, more=SearchCursor(), stopped=_STILL_LISTING)
        search.shortlists = _shortlists(views, text, filter, call)
        return _page(search, cursor or SearchCursor(), budget)

    bare = query if regex or cursor else _undecorated(query)
    found = exact(bare)
    if found.is_too_many and bare != query and (typed := exact(query)).summary.has_matches:
        # The marks may be part of the text, as those of a JSON key are.
        if typed.summary.lines < found.summary.lines:
            typed.unquoted_lines = found.summary.lines
        found = typed
    if regex or (cursor and found.summary.has_matches):
        return found
    files = found.summary.searched - sum(view.rankable for view in views.values())
    is_slow = files > _MANY_FILES or not (views or found.summary.is_whole)
    for one in late:
        if found.summary.has_matches and is_slow:
            index.begin(one)  # To wait for its inventory would hold up the matches.
        else:
            views[one] = index.promptly(one, call, wait)
    if not (found.is_too_many and (context or _needs_lines(found, views))):
        _add_passages(found, views, filter, call, soon + limits.INDEX_WAIT_SECONDS)
    return found


def _undecorated(query: str) -> str:
    """Return a query without a final question mark, or the quotes around all of it."""
    text = query.strip()
    bare = text.removesuffix("?").removesuffix("\uff1f").rstrip()
    if quoted := _QUOTED.fullmatch(bare):
        return quoted[quoted.lastindex or 0]
    return bare if bare != text and re.search(r"\w", bare) else query


def _mounts(catalog: Catalog, filter: Filter) -> list[Indexable]:
    """Return the mounted local folders and files that overlap the filter's URI prefix."""
    local = (source for source in catalog.served if isinstance(source, Indexable))
    return [one for one in local if filter.admits_uri(one.uri_of("")) or one.match(filter.prefix)]


def _shortlists(views: Views, query: str, filter: Filter, call: Call) -> dict[Source, Shortlist]:
    found: dict[Source, Shortlist] = {}
    for source, view in views.items():
        is_whole = isinstance(source, Batched) and filter.admits_uri(source.uri_of(""))
        count = len(view.unindexed)  # If it is large, the inventory saves two walks of the folder.
        is_worth = count > _MANY_FILES or (view.searcher and count <= limits.UNINDEXED_FILES)
        if is_whole and is_worth and view.is_checked:
            keys = view.may_hold(query)
            found[source] = Shortlist(source, view, view.fresh if keys is None else keys, call)
    return found


def _page(search: Search, cursor: SearchCursor, space: Budget) -> Findings:
    """Collect exact-search hits until they fill the `space` budget, then only count the rest."""
    found, events = Findings(search.summary), search.run(cursor)
    for event in events:
        if isinstance(event, Pause):
            found.more, found.stopped = event
            break
        last = found.hits[-1] if found.hits else None
        shown = max([(last.line, ""), *last.context])[0] if last and last.uri == event.uri else 0
        rows = [(event.line, event.text), *(row for row in event.context if row[0] > shown)]
        place = uris.readable(event.uri) + event.section_label
        space = space.minus("".join(f"{place}:{line}: {text}\n" for line, text in rows))
        if last and space.overdrawn:
            found.more, found.is_too_many = last.after, True
            search.count_rest(events)
            break
        found.hits.append(event)
    return found


def _needs_lines(found: Findings, views: Views) -> bool:
    """Return whether to show hits rather than passages, because ranking would not help.

    That is so when most matches are in names, logs, tables, large files or a few long lines.
    """
    summary = found.summary
    large = {
        source.uri_of(key)
        for source, view in views.items()
        for key, kind in view.scanned_only.items()
        if kind == survey.LARGE
    }
    unranked = summary.names + sum(
        count
        for uri, count in summary.lines_by_uri.items()
        if uri in large or mime.by_name(uri) in DELIMITED or survey.LOG.search(uri.lower())
    )
    total = summary.names + summary.lines
    return 2 * unranked > total or total <= len(found.hits)


def _add_passages(found: Findings, views: Views, filter: Filter, call: Call, until: float) -> None:
    """Add ranked passages to `found`. With no exact match, wait for indexing until `until`."""
    summary, generated = found.summary, call.attached(Generated) or Generated()
    found.is_listing = not all(view.is_checked for view in views.values())
    is_rankable = generated.names or any(view.rankable for view in views.values())
    if not (is_rankable and (summary.searched or summary.omitted or found.stopped)):
        return
    from readroom.search.candidates import Candidates  # A search of logs never loads tantivy.

    candidates = Candidates(summary, views, filter, call)
    can_wait = views and not (summary.has_matches or found.is_listing)
    if candidates.unread and can_wait and (now := time.monotonic()) < until:
        end = min(until, now + limits.INDEX_WAIT_SECONDS)
        views = {one: index.current(one, call, end - time.monotonic()) for one in views}
        candidates = Candidates(summary, views, filter, call)
    found.unranked = candidates.unread
    found.index_problem = next((view.problem for view in views.values() if view.problem), "")
    found.rankable = len(generated.names) + sum(view.rankable for view in views.values())

    best = candidates.best(_PASSAGES)
    if not summary.has_matches:
        found.passages = [one for one, _ in best]
        found.is_weak = bool(best) and max(share for _, share in best) < _WEAK_SHARE
    elif not found.is_too_many:
        related = (one for one, share in best if share > _OTHER_SHARE)
        found.passages = [one for one in related if not any(_repeats(one, h) for h in found.hits)]
    elif any(uris.fold(summary.query) in uris.fold(one.text) for one, _ in best):
        found.hits, found.more = [], SearchCursor()
        found.passages = [one for one, _ in best]
    for one in found.passages:
        if one.uri in candidates.masked and "***" in "".join([*one.headings, one.text]):
            summary.notes.add(masking.NOTE, one.uri)


def _repeats(passage: "Passage", hit: Hit) -> bool:
    """Return whether a hit lies inside a passage, on a line other than the passage's heading."""
    is_heading = hit.line == passage.first and any(one in hit.text for one in passage.headings[-1:])
    return hit.uri == passage.uri and passage.first <= hit.line <= passage.last and not is_heading
