"""The schema of the tantivy search index, and the queries that are run against it.

A resource is one document, of which only the key is stored. Four fields are scored. A fifth,
`words`, has every kana, kanji and unstemmed ASCII word that exact search could see.
"""

import math
import re
from collections.abc import Iterable, Sequence

import tantivy
from tantivy import Occur, Query, Searcher

from readroom.formats.outline import prose
from readroom.search import folding
from readroom.search.ranking import terms

CANDIDATES = 30  # How many proposals are worth reading.
WEIGHTS = {"body": 1.0, "path": 0.5, "title": 0.3, "headings": 0.15}
_PAIR_WEIGHT = 0.15
_COVERAGE_WEIGHT = 0.3
_FRONT_MATTER_TITLE = re.compile(r"---\r?\n(?:.+\n){0,30}?title: *(.+)")
_WORD_BYTES = bytes(byte if bytes([byte]).isalnum() else 32 for byte in bytes(range(256)).lower())
_KANA_OR_KANJI = re.compile("[ぁ-ヺ一-鿿]")
_LONGEST_WORD = 64
_LONG = "*"  # Stands for the words that are longer.


def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("key", stored=True, tokenizer_name="raw", index_option="basic")
    for field in WEIGHTS:
        option = "position" if field == "body" else "freq"
        builder.add_text_field(field, tokenizer_name="terms", index_option=option)
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="basic")
    return builder.build()


_SCHEMA = schema()


def prepare(index: tantivy.Index) -> None:
    """Register the analyzer that the schema names."""
    index.register_tokenizer("terms", terms.analyzer())


def documents(key: str, name: str, text: str) -> Iterable[tantivy.Document]:
    """Return the tantivy documents for a resource. `name` is its path in the mounted folder."""
    headings = [heading.title for heading in prose.headings(text, name)]
    document = tantivy.Document()
    document.add_text("key", key)
    document.add_text("body", terms.spaced(text))
    document.add_text("path", terms.spaced(path(name)))
    document.add_text("title", terms.spaced(title(text, headings)))
    document.add_text("headings", terms.spaced("\n".join(headings)))
    document.add_text("words", _words(text))
    return [document]


def path(name: str) -> str:
    """Return a name without its extension."""
    return re.sub(r"\.\w+$", "", name)


def title(text: str, headings: Sequence[str]) -> str:
    """Return the title in a text's front matter, or else its first heading."""
    found = _FRONT_MATTER_TITLE.match(text[:2000])
    return found[1].strip() if found else headings[0] if headings else ""


def idf(holding: int, total: int) -> float:
    """Return the BM25 inverse document frequency of a term found in `holding` of `total` texts."""
    return math.log(1 + (max(total - holding, 0) + 0.5) / (holding + 0.5))


def frequency(searcher: Searcher, field: str, term: str) -> int:
    """Return how many resources have a term in a field."""
    return searcher.doc_freq(_field(field, term), term)


def propose(searcher: Searcher, query: str, limit: int = CANDIDATES) -> list[tuple[str, float]]:
    """Return the keys and scores of the resources that best fit a query, best first."""
    parsed = terms.parse(query)
    clauses = []
    for term, weight in parsed.terms:
        for field, boost in WEIGHTS.items():
            clauses.append(Query.boost_query(_term(_field(field, term), term), weight * boost))
        rarity = idf(frequency(searcher, "body", term), searcher.num_docs)
        bonus = _COVERAGE_WEIGHT * weight * rarity
        clauses.append(Query.const_score_query(_term("body", term), bonus))
    for pair in parsed.pairs:
        near = Query.phrase_query(_SCHEMA, "body", list(pair), slop=2)
        clauses.append(Query.boost_query(near, _PAIR_WEIGHT))
    return _search(searcher, _join(Occur.Should, clauses), limit)


def may_hold(searcher: Searcher, query: str) -> set[str] | None:
    """Return the keys of all resources that may contain the query, or None if there are too many.

    The words inside a query are whole words of any matching text. Its first word may be the end of
    a longer word, and its last word may be the start of a longer word.
    """
    written = query.encode("utf-8", "replace")
    spellings = []
    for needle in {written, folding.normalize(written)}:
        words = _ascii_words(needle).decode().split(" ")
        required = [_term("words", word) for word in words[1:-1] if 0 < len(word) <= _LONGEST_WORD]
        ends = [(words[-1], "{}.*")] if len(words) > 1 else []
        if not required:  # This reads the whole term dictionary.
            ends.append((words[0], ".*{}" if ends else ".*{}.*"))
        required += (_term("words", one) for one in set(_KANA_OR_KANJI.findall(needle.decode())))
        for word, pattern in ends:
            if len(word) >= 3:
                part = word[-20:] if pattern == ".*{}" else word[:20]  # Keeps the automaton small.
                longer = Query.regex_query(_SCHEMA, "words", pattern.format(part))
                required.append(_join(Occur.Should, [longer, _term("words", _LONG)]))
        if not required:
            return None
        spellings.append(_join(Occur.Must, required))
    most = max(1000, searcher.num_docs // 5)  # Fetching more keys would save little.
    found = _search(searcher, _join(Occur.Should, spellings), most + 1)
    return {key for key, _ in found} if len(found) <= most else None


def _words(text: str) -> str:
    """Return the distinct ASCII words, kana and kanji in all the searched variants of a text."""
    forms = [view.data for view in folding.views(text.encode("utf-8", "replace"), True, True)]
    if len(forms) > 1:  # They have most lines in common.
        forms = list({line for form in forms for line in form.split(b"\n")})
    words = set(_ascii_words(data := b"\n".join(forms)).split())
    if max(map(len, words), default=0) > _LONGEST_WORD:
        words = {word if len(word) <= _LONGEST_WORD else _LONG.encode() for word in words}
    letters = [] if data.isascii() else _KANA_OR_KANJI.findall("".join(set(data.decode())))
    return " ".join([b" ".join(words).decode(), *letters])


def _ascii_words(data: bytes) -> bytes:
    """Fold case, and turn every byte but ASCII's letters and digits into a space."""
    return (data if data.isascii() else data.decode().casefold().encode()).translate(_WORD_BYTES)


def _field(field: str, term: str) -> str:
    """Return the index field to search for a term. Only the `words` field contains stop words."""
    return "words" if field == "body" and term in terms.STOP_WORDS else field


def _term(field: str, term: str) -> Query:
    return Query.term_query(_SCHEMA, field, term, "freq")


def _join(occur: Occur, queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(occur, query) for query in queries])


def _search(searcher: Searcher, query: Query, limit: int) -> list[tuple[str, float]]:
    hits = searcher.search(query, limit, count=False).hits
    return [(searcher.doc(address)["key"][0], score) for score, address in hits]
