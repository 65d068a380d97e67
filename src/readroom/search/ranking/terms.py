"""Turn texts and queries into the terms that ranking compares.

A term is a stemmed word or, in scripts without spaces, two neighbouring characters or one kanji.
"""

import functools
import itertools
import re
import string
import unicodedata
from typing import NamedTuple

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from readroom.search import folding

STOP_WORDS = frozenset(
    """a about am an and any anyone are as at be been being but by can could did do does doing don
    for from had has have how i if in into is it its me much my of on or our please s should so
    some such t tell than that the their them then there these they this those to us was we were
    what when where whether which who whom whose why will with would you your""".split()  # noqa: SIM905
)
_SYLLABLES = "々\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"  # Each has a meaning alone.
_UNSPACED = f"\u0e01-\u0e4eぁ-ゖァ-ヺ{_SYLLABLES}"
_RUN = re.compile(f"([{_UNSPACED}]+)")
_BIGRAM = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_HIRAGANA = re.compile("[ぁ-ゖ]")
_ASKING = re.compile(
    "(?:です|ます|でしょう)か|(?:を?教えて)?ください|どのよう[にな]|について|何|誰|什么"
)
_EMPHASIS = re.compile(f"[*`](?<=[{_UNSPACED}].)[*`]*")
_ACCENTED = re.compile("[À-ž]")
# Each starts with a literal, so three passes are quicker than one with alternatives.
_TARGETS = (
    (re.compile(r"\]\([^()\s\0]*(?:\([^()\s\0]*\)[^()\s\0]*)?\)"), "]"),
    (re.compile(r"<(?:a (?:name|id|href)=[^<>\n\0]*|/a)>"), ""),
    (re.compile(r"\{ ?#[\w-]+ ?\}"), ""),
)
_LINE_ESCAPE = re.compile(r"\\[nrt](?![a-z])")
# An identifier from its second part on. Looking for its start would take several times as long.
_TAIL = re.compile(
    r"([A-Z_](?:(?<=[a-z0-9].)|(?<=[A-Z]_)|(?<=[A-Z].)(?=[a-z]{2}))[A-Za-z0-9_]*)", re.ASCII
)
_PART = re.compile(r"[A-Z]+(?![a-z]{2})[a-z]?[0-9]*|[A-Z]?[a-z0-9]+")
_ALPHANUMERIC = string.ascii_letters + string.digits
_ASCII = bytes(range(128))
_MOST_TERMS = 80


class Query(NamedTuple):
    terms: list[tuple[str, float]]  # Each with how much of one word of the query it stands for.
    pairs: list[tuple[str, str]]  # Words that are neighbours, stop words aside.


def analyzer(stop_words: frozenset[str] = STOP_WORDS) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(65))
    builder = builder.filter(Filter.lowercase()).filter(Filter.custom_stopword(list(stop_words)))
    return builder.filter(Filter.stemmer("english")).build()


stems = functools.lru_cache(20_000)(analyzer(frozenset()).analyze)


def without_targets(text: str) -> str:
    """Remove link URLs and anchors from Markdown text."""
    for pattern, kept in _TARGETS:
        text = pattern.sub(kept, text)
    return text


def fold(text: str) -> str:
    """Normalise a text for ranking, and add the split or joined spelling after each identifier."""
    pieces = _TAIL.split(normalize(without_targets(text)))
    for at in range(1, len(pieces), 2):
        before = pieces[at - 1]
        identifier = before[len(before.rstrip(_ALPHANUMERIC)) :] + pieces[at]
        pieces[at] += _other_form(identifier) if len(identifier) < 100 else ""
    return "".join(pieces)


def spaced(text: str) -> str:
    """Normalise a text and put spaces between all its terms, as the tantivy analyzer needs."""
    text = fold(text)
    if not _RUN.search(_non_ascii(text)):
        return text
    pieces = _RUN.split(text)
    runs = " ".join(pieces[1::2])
    return " ".join([*pieces[::2], *_BIGRAM.findall(runs), *_SYLLABLE.findall(runs)])


def parse(query: str) -> Query:
    """Return a query's terms. Stop words are dropped unless in capitals or the only words."""
    text = normalize(query)
    found = _parse(_ASKING.sub(" ", text), STOP_WORDS)
    return found if found.terms else _parse(text, frozenset())


def _parse(text: str, stop_words: frozenset[str]) -> Query:
    weights: dict[str, float] = {}
    words: list[str] = []
    for piece in _RUN.split(text):
        if _RUN.match(piece):
            for bigram in _BIGRAM.findall(piece):  # Hiragana is mostly grammar.
                weights[bigram] = (0.6, 0.3, 0.25)[len(_HIRAGANA.findall(bigram))]
            weights.update(dict.fromkeys(_SYLLABLE.findall(piece), 0.4))
            continue
        for word in re.findall(r"\w+", piece):
            if word.lower() in stop_words and not (word[1:].isupper() and not text.isupper()):
                continue
            parts = _PART.findall(word) if _TAIL.search(word) else []
            parts = [part for part in parts if part.lower() not in stop_words]
            for part in stems(" ".join(parts)):
                weights.setdefault(part, 0.6 / len(parts))
            whole = stems(word.replace("_", ""))
            weights.update(dict.fromkeys(whole, 0.8 if parts else 1))
            words += whole
    pairs = [pair for pair in dict.fromkeys(itertools.pairwise(words)) if pair[0] != pair[1]]
    kept = dict(itertools.islice(weights.items(), _MOST_TERMS))
    return Query(list(kept.items()), [pair for pair in pairs if kept.keys() >= set(pair)])


def normalize(text: str) -> str:
    """Resolve escapes and compatibility forms, and drop accents and long-vowel marks."""
    text = folding.normalize(folding.readable(text.encode("utf-8", "replace"))).decode()
    if "\\" in text:
        text = _LINE_ESCAPE.sub(" ", text.replace("\\_", "_"))
    others = _non_ascii(text)
    if _ACCENTED.search(others):
        text = text.replace("ß", "ss")
        text = _ACCENTED.sub(lambda m: unicodedata.normalize("NFD", m[0])[0], text)
    return _EMPHASIS.sub("", text.replace("ー", "")) if _RUN.search(others) else text


def _non_ascii(text: str) -> str:
    """Return only a text's non-ASCII characters, so that patterns for other scripts run quickly."""
    return "" if text.isascii() else text.encode().translate(None, _ASCII).decode()


@functools.lru_cache(20_000)
def _other_form(identifier: str) -> str:
    """Return " order Id" for orderId, and " orderid" for order_id."""
    if "_" not in identifier:
        return " " + " ".join(_PART.findall(identifier))
    humped = [word for word in identifier.split("_") if _TAIL.search(word)]
    return " " + identifier.replace("_", "") + "".join(map(_other_form, humped))
