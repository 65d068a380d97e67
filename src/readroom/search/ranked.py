"""Answer a query with its exact matches and the best passages, for any catalog.

| The query occurs | The findings hold |
| Nowhere | The closest passages |
| A few times | Every hit, then the best other passages |
| Too often | The best passages, or the first hits where passages would not show them |
"""

import re
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from readroom.catalog.catalog import Catalog
from readroom.core import limits, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Batched, Indexable, Source
from readroom.core.threads import try_start
from readroom.formats import masking, mime
from readroom.search import Hit, Pause, index, matchers
from readroom.search.columns import DELIMITED
from readroom.search.cursor import SearchCursor
from readroom.search.index import IndexView, launcher, storage, survey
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
_QUOTED = re.compile(r'"([^"]+)"|\'([^\']+)\'|`([^`]+)`|“([^“”]+)”|「([^「」]+)」')


@dataclass(slots=True)
class Findings:
    """One result of a search. `summary` has the totals, and the query as it was matched."""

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


def find(
    catalog: Catalog,
    query: str,
    filter: Filter,
    call: Call,
    budget: Budget,
    *,
    regex: bool = False,
    context: int = 0,
    cursor: SearchCursor | None = None,
) -> Findings:
    """Search a catalog for as many hits as fit in `budget`, and for passages.

    A regex gets only hits. So does a search from a cursor, once anything has matched.
    """
    matchers.compile_query(query, regex)  # A bad query is refused before any work.
    call.attach(Generated())
    mounts = [] if regex or cursor else _mounts(catalog, filter)
    # An identifier is scanned for first, wherever no index is ready to make that quicker.
    late = [one for one in mounts if query.isascii() and " " not in query and not _is_built(one)]
    views = _views((one for one in mounts if one not in late), call)

    def exact(text: str) -> Findings:
        search = Search(catalog, text, regex, filter, call, limits.SEARCH_SECONDS, context)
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
    views |= _late_views(late, found.summary, views, call)
    if not (found.is_too_many and (context or _needs_lines(found, views))):
        _add_passages(found, views, filter, call)
    return found


def _undecorated(query: str) -> str:
    """Return a query without a final question mark, or the quotes around all of it."""
    text = query.strip()
    bare = text.removesuffix("?").removesuffix("\uff1f").rstrip()
    if quoted := _QUOTED.fullmatch(bare):
        return quoted[quoted.lastindex or 0]
    return bare if bare != text and re.search(r"\w", bare) else query


def _mounts(catalog: Catalog, filter: Filter) -> list[Indexable]:
    """Return the mounts of local files that the filter's prefix reaches."""
    local = (source for source in catalog.served if isinstance(source, Indexable))
    return [one for one in local if filter.admits_uri(one.uri_of("")) or one.match(filter.prefix)]


def _views(mounts: Iterable[Source], call: Call, seconds: float = 0) -> dict[Source, IndexView]:
    deadline = time.monotonic() + seconds
    found = ((one, index.current(one, call, deadline - time.monotonic())) for one in mounts)
    return {source: view for source, view in found if view}


def _is_building(mount: Indexable) -> bool:
    return launcher.of(storage.Store.of(mount.recipe())).is_running()


def _is_built(mount: Indexable) -> bool:
    return (storage.Store.of(mount.recipe()).path / "manifest").exists() and not _is_building(mount)


def _late_views(
    mounts: list[Indexable], summary: Summary, views: Mapping[Source, IndexView], call: Call
) -> dict[Source, IndexView]:
    """Return the views of mounts with no index, unless their size would hold up exact matches."""
    files = summary.searched - sum(view.rankable for view in views.values())
    if not (summary.has_matches and (files > _MANY_FILES or not (views or summary.is_whole))):
        return _views(mounts, call)

    def start_builders() -> None:
        _views((one for one in mounts if not _is_building(one)), Call())

    if mounts:
        try_start(start_builders, "readroom-inventory")
    return {}


def _shortlists(
    views: Mapping[Source, IndexView], query: str, filter: Filter, call: Call
) -> dict[Source, Shortlist]:
    found = {}
    for source, view in views.items():
        is_whole = isinstance(source, Batched) and filter.admits_uri(source.uri_of(""))
        if is_whole and view.searcher and len(view.unindexed) <= limits.UNINDEXED_FILES:
            keys = view.may_hold(query)
            found[source] = Shortlist(source, view, view.fresh if keys is None else keys, call)
    return found


def _page(search: Search, cursor: SearchCursor, space: Budget) -> Findings:
    """Run an exact search until its hits fill the space, and count the rest."""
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


def _needs_lines(found: Findings, views: Mapping[Source, IndexView]) -> bool:
    """Return whether most matches are in names, logs, tables, large files or a few long lines."""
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
        if uri in large or mime.by_name(uri) in DELIMITED or _is_log(uri)
    )
    total = summary.names + summary.lines
    return 2 * unranked > total or total <= len(found.hits)


def _is_log(uri: str) -> bool:
    return survey.is_large(uri, limits.INDEXED_LOG_BYTES + 1)  # Only a log is large at this size.


def _add_passages(
    found: Findings, views: Mapping[Source, IndexView], filter: Filter, call: Call
) -> None:
    summary, generated = found.summary, call.attached(Generated) or Generated()
    is_rankable = generated.names or any(view.rankable for view in views.values())
    if not (is_rankable and (summary.searched or summary.omitted)):
        return
    from readroom.search.candidates import Candidates  # A search of logs never loads tantivy.

    def gather(views: Mapping[Source, IndexView]) -> Candidates:
        candidates = Candidates(summary.query, filter, call)
        candidates.add_generated(generated)
        candidates.add_mounts(views, summary.lines_by_uri)
        return candidates

    candidates = gather(views)
    if candidates.unread and views and not summary.has_matches:
        candidates = gather(views := _views(views, call, limits.INDEX_WAIT_SECONDS))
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
    """Return whether a hit already shows a passage. A hit on its heading does not."""
    is_heading = hit.line == passage.first and any(one in hit.text for one in passage.headings[-1:])
    return hit.uri == passage.uri and passage.first <= hit.line <= passage.last and not is_heading
