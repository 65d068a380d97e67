"""Choose the passages of some resources that best answer a query.

A passage scores by BM25 for its own text, its headings and its resource, with a bonus for query
words near each other. A resource's later passages score less, and near-duplicates are merged.
"""

import bisect
import functools
import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tantivy import Searcher

from readroom.formats.outline import Heading, prose
from readroom.search.ranking import engine, excerpts, terms

_SPAN = 1000  # Characters in a passage, roughly.
_USUAL_PAGE = 6000
_LONG_PAGE, _LONG_PAGE_SPANS = 40_000, 16  # Of a longer text, only so many spans are scored.
_FIRST_SHOWN, _SHOWN, _BRIEFLY_SHOWN = 850, 620, 300
_NEAR = 30  # Characters from the start of a word to the start of its neighbour.
_HEADING_WEIGHT = 0.15
_PAIR_WEIGHT = 0.25
_CONTEXT = 1.0  # A word in the path or title counts as this many in each passage.
_FOLDER = 2.0  # A word in a folder's name counts as this many in each of its resources.
_CHANCE = 0.1  # A passage's score falls with this power of its resource's length.
_LATER = 0.6  # What each passage after a resource's best keeps of its score.
_WEAKEST, _CLOSE = 0.5, 0.9  # Of the best score. A passage that is not close is shown briefly.
_OPENING = re.compile(r"#.*|.+(?=\n(?:===|---|~~~))")  # A heading that starts a span.


class Candidate(NamedTuple):
    uri: str
    name: str  # Its path in the mount.
    text: str
    sections: Sequence[tuple[int, str]] = ()  # The first line and the name of each page or sheet.


class Passage(NamedTuple):
    uri: str
    first: int  # Lines count from 1, and `last` is included.
    last: int
    headings: tuple[str, ...]  # The outermost first, after the page or sheet if there is one.
    text: str  # The sentences that matter.
    score: float
    copies: list[str]  # The URIs of other resources with nearly the same passage.


class _Finder:
    """Finds a query's terms in normalised, lower-case text, much faster than tokenizing would."""

    def __init__(self, query: terms.Query) -> None:
        # A stem starts its words, but for an ending such as that of "polici" or "hope".
        self.prefixes = {
            term: re.sub("(?<=..)[ie]$|(?<=.b)l$", "", term) for term, _ in query.terms
        }
        self.patterns = {
            term: re.compile(rf"{prefix}(?<![a-z0-9]{prefix})[a-z0-9]*")
            for term, prefix in self.prefixes.items()
            if term.isascii()
        }

    def offsets(self, text: str) -> dict[str, list[int]]:
        found = {}
        for term in self.prefixes:
            if pattern := self.patterns.get(term):
                hits = [m.start() for m in pattern.finditer(text) if term in terms.stems(m[0])]
            else:
                hits = [m.start() for m in re.finditer(term, text)] if term in text else []
            if hits:
                found[term] = hits
        return found

    def held(self, text: str) -> set[str]:
        return set(self.offsets(terms.fold(text).lower()))


class _Page:
    """A candidate resource split into spans, with the offsets of the query's terms."""

    def __init__(self, candidate: Candidate, finder: _Finder, rarity: dict[str, float]) -> None:
        self.candidate, text = candidate, candidate.text
        is_long = len(text) > _LONG_PAGE
        headings = prose.headings(text[:2000], candidate.name) if is_long else self.headings
        lines = [line for line, _ in candidate.sections]
        cuts = _cuts(text, 0, len(text), lines if is_long else lines + _openers(headings))
        cut = (excerpts.spans(text, *ends, _SPAN) for ends in itertools.pairwise(cuts))
        self.spans = list(itertools.chain.from_iterable(cut))
        if is_long:
            self.spans = sorted(self._promising(finder, rarity))
        folded = terms.fold(self._joined()).lower()
        self.bodies = folded.split("\0")
        self.starts = list(itertools.accumulate((len(b) + 1 for b in self.bodies), initial=0))
        self.offsets = finder.offsets(folded)
        span_at = functools.partial(bisect.bisect, self.starts[1:])
        self.counts = {term: Counter(map(span_at, hits)) for term, hits in self.offsets.items()}
        titles = [heading.title for heading in headings]
        self.fields = {
            "path": finder.held(engine.path(candidate.name)),
            "title": finder.held(engine.title(text, titles)),
            "headings": finder.held("\n".join(titles)),
        }
        self.folder = finder.held(candidate.name.rpartition("/")[0])
        self.context = self.fields["path"] | self.fields["title"]

    @functools.cached_property
    def headings(self) -> list[Heading]:
        return prose.headings(self.candidate.text, self.candidate.name)

    def _joined(self) -> str:
        text = self.candidate.text
        return "\0".join(text[start:end].replace("\0", " ") for start, end in self.spans)

    def _promising(self, finder: _Finder, rarity: dict[str, float]) -> list[tuple[int, int]]:
        """Return the spans that contain the most rare query terms, by a quick substring search."""
        bodies = terms.normalize(self._joined()).replace("_", "").lower().split("\0")
        promise = [0.0] * len(bodies)
        for term in heapq.nlargest(24, rarity, key=rarity.__getitem__):
            prefix = finder.prefixes[term]
            holding = [at for at, body in enumerate(bodies) if prefix in body]
            if len(prefix) < 3 and term in finder.patterns:  # It is inside too many words.
                holding = [at for at in holding if finder.patterns[term].search(bodies[at])]
            weight = rarity[term] * engine.idf(len(holding), len(bodies))
            for at in holding:
                promise[at] += weight
        top = heapq.nlargest(_LONG_PAGE_SPANS, range(len(bodies)), key=promise.__getitem__)
        return [self.spans[at] for at in top]

    def line(self, offset: int) -> int:
        return self.candidate.text.count("\n", 0, offset) + 1

    def trail(self, line: int) -> list[Heading]:
        """Return the headings that a line is under, the outermost first."""
        trail: list[Heading] = []
        for heading in itertools.takewhile(lambda h: h.line <= line, self.headings):
            trail = [*(above for above in trail if above.level < heading.level), heading]
        return trail


class _Scorer:
    def __init__(self, query: str, candidates: Iterable[Candidate], searchers: Sequence[Searcher]):
        self._query = terms.parse(query)
        self.finder = _Finder(self._query)
        total = sum(searcher.num_docs for searcher in searchers)
        self._weights = {
            field: {
                term: weight
                * engine.idf(sum(engine.frequency(s, field, term) for s in searchers), total)
                for term, weight in self._query.terms
            }
            for field in engine.WEIGHTS
        }
        self.pages = [_Page(one, self.finder, self._weights["body"]) for one in candidates]
        # A few resources say little about which words are rare, so their passages stand in.
        trust, spans = total / (total + 200), sum(len(page.spans) for page in self.pages)
        for term, weight in self._query.terms:
            holding = sum(len(page.counts.get(term, ())) for page in self.pages)
            local = weight * engine.idf(holding, spans)
            for weights in self._weights.values():
                weights[term] = trust * weights[term] + (1 - trust) * local
        self._rarity = self._weights["body"]

    def weigh(self, text: str) -> float:
        return sum(self._rarity[term] for term in sorted(self.finder.held(text)))

    def best_spans(self, page: _Page) -> list[tuple[float, int]]:
        """Return (score, span index) for the best spans of one candidate resource, best first."""
        whole, spans = 0.0, [0.0] * len(page.spans)
        for field, held in page.fields.items():
            whole += engine.WEIGHTS[field] * sum(self._weights[field][t] for t in sorted(held))
        length = len(page.candidate.text) / _USUAL_PAGE
        norms = [0.6 + 0.4 * len(body) / _SPAN for body in page.bodies]
        for term, rarity in self._rarity.items():
            counts, context = page.counts.get(term, Counter()), _CONTEXT * (term in page.context)
            count = counts.total() / (0.25 + 0.75 * length) + _FOLDER * (term in page.folder)
            whole += rarity * _saturate(count, k1=1.5)
            for at, count in counts.items():
                spans[at] += rarity * (_saturate(count / norms[at] + context) - _saturate(context))
        named = _saturate(_CONTEXT) * sum(self._rarity[term] for term in sorted(page.context))
        top = heapq.nlargest(4, range(len(spans)), key=spans.__getitem__)
        own = [(spans[at] + self._bonus(page, at), at) for at in top if spans[at] or not at]
        own.sort(key=lambda scored: -scored[0])
        # Among many spans, one has the query's words by chance.
        chance = max(length, 1) ** _CHANCE
        return [
            (((score + named) / chance + whole) * (_LATER if rank else 1), at)
            for rank, (score, at) in enumerate(own)
            if not rank or score > own[0][0] / 2
        ]

    def _bonus(self, page: _Page, at: int) -> float:
        """Return a span's bonus for query words that are in its heading or near each other."""
        opening = _OPENING.match(page.bodies[at])
        heading = self.finder.offsets(opening[0]) if opening else {}
        bonus = _HEADING_WEIGHT * sum(self._rarity[term] for term in heading)
        low, high = page.starts[at : at + 2]
        for pair in self._query.pairs:
            these, those = ([n for n in page.offsets.get(t, ()) if low <= n < high] for t in pair)
            gaps = (b - a for a in these for b in those)
            # A passage need not repeat its product's name.
            if page.context.issuperset(pair) or any(-_NEAR / 2 < gap < _NEAR for gap in gaps):
                bonus += _PAIR_WEIGHT * sum(self._rarity[term] for term in pair)
        return bonus


def best(
    query: str, candidates: Iterable[Candidate], searchers: Sequence[Searcher] = (), limit: int = 6
) -> list[Passage]:
    """Return up to `limit` passages, best first. `searchers` supply the document frequencies."""
    scorer = _Scorer(query, candidates, searchers)
    ranked = [(score, page, at) for page in scorer.pages for score, at in scorer.best_spans(page)]
    ranked.sort(key=lambda scored: -scored[0])
    shown: list[tuple[Passage, set[str], set[str], set[str]]] = []
    for score, page, at in ranked[: 20 * limit]:
        if score <= _WEAKEST * ranked[0][0]:
            break
        # Numbers in the path are versions, in which copies may differ.
        versions = set(re.findall(r"\d+", page.candidate.name))
        words = set(re.findall(r"\d+|[a-z]+|\w\w?", page.bodies[at])) - versions
        held = page.context | {term for term, counts in page.counts.items() if at in counts}
        alike = [
            (passage, gist)
            for passage, other_words, other_held, gist in shown
            if held == other_held and len(words & other_words) >= 0.8 * len(words | other_words)
        ]
        if not alike and len(shown) == limit:
            continue
        size = _SHOWN if score >= _CLOSE * ranked[0][0] else _BRIEFLY_SHOWN
        passage = _passage(page, at, score, size if shown else _FIRST_SHOWN, scorer)
        gist = _gist(page.bodies[at], scorer.finder) - versions
        if original := next((other for other, its in alike if its == gist), None):
            if passage.uri not in (original.uri, *original.copies):
                original.copies.append(passage.uri)
        elif len(shown) < limit and passage.text:
            shown.append((passage, words, held, gist))
    return [passage for passage, *_ in shown]


def _openers(headings: list[Heading]) -> list[int]:
    """Return the line numbers of the headings that do not directly follow another heading."""
    pairs = itertools.pairwise([-2, *(heading.line for heading in headings)])
    return [line for above, line in pairs if line > above + 2]


def _cuts(text: str, start: int, end: int, lines: list[int]) -> list[int]:
    """Return the offsets that split `text[start:end]` at these line numbers, with both ends."""
    if not lines:
        return [start, end]
    first = text.count("\n", 0, start) + 1
    lengths = list(itertools.accumulate(map(len, text[start : end - 1].split("\n"))))
    within = sorted({line - first for line in lines if 0 < line - first < len(lengths)})
    return [start, *(start + lengths[n - 1] + n for n in within), end]


def _gist(body: str, finder: _Finder) -> set[str]:
    """Return the words of the sentences that contain query terms, for detecting duplicates."""
    asked = filter(finder.offsets, re.split(r"\. |[。\n]", body))
    return set(re.findall(r"\d+|[a-z]+|\w", " ".join(asked)))


def _passage(page: _Page, at: int, score: float, size: int, scorer: _Scorer) -> Passage:
    uri, name, text, sections = page.candidate
    # A long text was cut without regard to its headings.
    parts = itertools.pairwise(_cuts(text, *page.spans[at], _openers(page.headings)))
    start, end = max(parts, key=lambda part: scorer.weigh(text[part[0] : part[1]]))
    span = text[start:end]
    first = page.line(end - len(span.lstrip()))
    trail = page.trail(first)
    headings = [label for line, label in sections if line <= first][-1:]
    headings += [excerpts.plain(heading.title).strip() for heading in trail]
    if not trail and (title := engine.title(text, ())):
        headings.append(title)
    opening, _, rest = span.partition("\n")
    if rest.strip() and first in [*(h.line for h in trail), *(line for line, _ in sections)]:
        start += len(opening) + 1  # It is among the headings.
    shown = excerpts.excerpt(text, name, start, end, size, scorer.weigh)
    return Passage(uri, first, first + span.strip().count("\n"), tuple(headings), shown, score, [])


def _saturate(count: float, k1: float = 0.9) -> float:
    """Return BM25's saturated term frequency. A low `k1` favours matching more distinct terms."""
    return count * (k1 + 1) / (count + k1)
