"""Choose and read the resources whose passages are ranked.

An index only suggests files. Each file is opened through its source, so nothing stale, hidden or
unmasked is read. Files that are not indexed yet are read too, up to a limit.
"""

import contextlib
import itertools
import re
import time
from collections.abc import Iterable

from readroom.catalog.catalog import open_converted
from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import Interruption, NotReady, ReadroomError
from readroom.core.filter import Filter
from readroom.core.source import Body, IsFolder, Source
from readroom.formats import mime
from readroom.formats.text import Text
from readroom.search.index import IndexView, Views, survey
from readroom.search.ranking import engine, passages, terms
from readroom.search.ranking.passages import Candidate, Passage
from readroom.search.scan import Generated
from readroom.search.summary import Summary
from readroom.sources.folder.entries import display

_FEWEST_PROPOSALS = 10  # From each of many mounts.
_CHARACTERS = 2 * limits.UNINDEXED_BYTES  # A document's text may be larger than its file.


class Candidates:
    """The texts to rank for one query. `unread` counts the resources skipped because of a limit."""

    def __init__(self, summary: Summary, views: Views, filter: Filter, call: Call) -> None:
        """Read generated resources, then each index's best-ranked files, then unindexed files."""
        self._query, self._call = summary.query, call
        self._generated = generated = call.attached(Generated) or Generated()
        # A mount's name may be given in any case.
        prefix = re.sub(r"(?i)^room://[^/]*", lambda found: found[0].lower(), filter.prefix)
        self._filter = filter._replace(prefix=prefix)
        self._texts: dict[str, Candidate] = {}
        self._searchers = [view.searcher for view in views.values() if view.searcher]
        self.unread = 0
        self.masked: set[str] = set()  # The URIs of the texts that had a secret.
        call.deadline = time.monotonic() + limits.RANK_READ_SECONDS
        self._add_some((None, uri, name) for uri, name in generated.names.items())
        share = max(engine.CANDIDATES // (len(views) or 1), _FEWEST_PROPOSALS)
        for source, view in views.items():
            for key in self._proposed(source, view, share):
                self._add(source, source.uri_of(key), display(key))
        for source, view in views.items():
            keys = [key for key in view.unindexed if self._admits(source, key)]
            if hits := summary.lines_by_uri:
                keys.sort(key=lambda key: -hits[source.uri_of(key)])
            self.unread += max(0, len(keys) - limits.UNINDEXED_FILES)
            first = keys[: limits.UNINDEXED_FILES]
            self._add_some((source, source.uri_of(key), display(key)) for key in first)

    def best(self, limit: int) -> list[tuple[Passage, float]]:
        """Return the best passages, each with the fraction of the query's terms it contains."""
        wanted, analyzer = dict(terms.parse(self._query).terms), terms.analyzer(frozenset())

        def share(one: Passage) -> float:
            text = "\n".join([self._texts[one.uri].name, *one.headings, one.text])
            held = set(analyzer.analyze(terms.spaced(text))) & wanted.keys()
            return sum(wanted[term] for term in held) / (sum(wanted.values()) or 1)

        found = passages.best(self._query, self._texts.values(), self._searchers, limit)
        return [(one, share(one)) for one in found]

    def _proposed(self, source: Source, view: IndexView, count: int) -> list[str]:
        """Return the keys of the `count` best-ranked files that are current and pass the filter."""
        limit, total = count, view.searcher.num_docs if view.searcher else 0
        while True:
            self._call.check()
            admitted = (k for k, _ in view.propose(self._query, limit) if self._admits(source, k))
            keys = list(itertools.islice(admitted, count))
            if len(keys) == count or limit >= total:
                return keys
            limit *= 8

    def _admits(self, source: Source, key: str) -> bool:
        if self._filter == Filter():
            return True
        uri = source.uri_of(key)
        return self._filter.admits_uri(uri) and self._filter.admits(display(key), uri)

    def _add_some(self, resources: Iterable[tuple[Source | None, str, str]]) -> None:
        characters = 0
        for resource in resources:
            if characters > _CHARACTERS or time.monotonic() > self._call.deadline:
                self.unread += 1
            else:
                characters += self._add(*resource)

    def _add(self, source: Source | None, uri: str, name: str) -> int:
        """Add a resource's text to the candidates and return its length, or 0 if it is skipped."""
        self._call.check()
        try:
            # The exact search reports what cannot be opened.
            with (
                contextlib.suppress(ReadroomError, Interruption, IsFolder),
                open_converted(lambda: self._open(source, uri), self._call) as body,
            ):
                if mime.kind_of(body).is_text and not survey.is_large(name, body.size):
                    text = Text(body, self._call)
                    content = text.decode(body.read(text.start.offset, body.size), text.start)[0]
                    content = content.replace(text.line_end, "\n")
                    self._texts[uri] = Candidate(uri, name, content, body.info.sections)
                    if body.has_masked:
                        self.masked.add(uri)
                    return len(content)
        except NotReady:
            self.unread += 1
        return 0

    def _open(self, source: Source | None, uri: str) -> Body:
        kept = self._generated.bodies
        return source.open(uri, self._call) if source and uri not in kept else kept[uri]
