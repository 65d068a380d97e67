"""Parse and apply the `filter` that restricts a listing or a search to some resources."""

import os.path
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from readroom.core import lazy_re, limits, uris
from readroom.core.errors import Argument, BadRequest
from readroom.core.globs import Globs, expand_braces

_URI = lazy_re.compile(r"[A-Za-z][\w+.-]*://")
_WILDCARD = lazy_re.compile(r"[*?\[]")
_BRACKETED_WORD = lazy_re.compile(r"\[(?:[^\W\d]{2}|\w{3})[^\[\]]*\]")
# Punctuation or "or"; a space before an exclusion or a URI; a space between two paths or globs.
_SEPARATOR = lazy_re.compile(
    r"[,;|、\n]|\s(?:or|OR)\s|\s(?=!|\w+://)|(\.\w++|\S[*/\]])\s++(?=\S*[*./])"
)


class Filter(NamedTuple):
    """Selects resources. Sources apply `prefix` and `shallow`; the catalog applies `pattern`."""

    prefix: str = ""  # Only URIs that start with this.
    shallow: bool = False  # List subfolders themselves, and not their contents.
    pattern: Callable[[str, str], bool] | None = None  # Takes a name and a URI.
    word: str = ""  # Folded text. A source may skip the entries whose name and URI lack it.
    is_brief: bool = False  # A source may skip the members of an archive that is slow to list.

    def admits(self, name: str, uri: str) -> bool:
        """Return whether an entry passes `pattern`."""
        return self.pattern is None or self.pattern(name, uri)

    def admits_uri(self, uri: str) -> bool:
        return not self.prefix or uris.canonical(uri).startswith(uris.canonical(self.prefix))


def parse_filter(
    text: str,
    served: Callable[[Filter], Iterator[object]] = lambda _: iter(()),
    exact: Callable[[str], Filter | None] = lambda _: None,
) -> Filter:
    """Parse a tool's `filter` argument: URIs, globs and substrings, each negated by a `!`.

    Commas, spaces, `!` and brackets also occur in names, so ambiguity is resolved by what exists.
    `served` yields what a filter selects, and `exact` gives the filter for a URI that exists.
    """
    if len(text) > limits.URI_CHARACTERS:
        raise BadRequest(
            Argument("filter"), f" is over {limits.URI_CHARACTERS:,} characters. Shorten it."
        )
    if (text := text.strip()) in ("", ".", "./"):
        return Filter()
    words = _BRACKETED_WORD.findall(text)[:4]
    names = [w for w in words if w == text.lstrip("!") or any(served(_containing(w)))]

    def any_of(patterns: list[str]) -> Filter:
        by_uri = [exact(one) or _by_uri(one, names) for one in patterns if _URI.match(one)]
        others = [one for one in patterns if not _URI.match(one)]
        return _union([*by_uri, _by_text(others, names)] if others else by_uri)

    whole = _spellings(text)
    if text[0] == "!" and "*" not in text and any(served(any_of(whole))):
        return any_of(whole)
    patterns = list(dict.fromkeys(part for one in whole[1:] for part in _split(one)))
    if set(patterns) <= set(whole) or any(served(any_of([w.removeprefix("!") for w in whole]))):
        patterns = list(dict.fromkeys(whole))
    if len(patterns) > limits.PATTERNS + 1:  # The extra pattern is the unexpanded text.
        raise BadRequest(Argument("filter"), f" has over {limits.PATTERNS} patterns. Use fewer.")
    wanted = any_of([one for one in patterns if one[0] != "!"])
    if not (excluded := [one[1:].strip() for one in patterns if one[0] == "!" and one[1:]]):
        return wanted
    unwanted = any_of(excluded)
    return wanted._replace(
        pattern=lambda name, uri: wanted.admits(name, uri) and not _selects(unwanted, name, uri)
    )


def _spellings(text: str) -> list[str]:
    """Return the text, then its variants with braces expanded and backslashes made slashes."""
    try:
        return [text, *expand_braces(text if "\\]" in text else text.replace("\\", "/"))]
    except ValueError as error:
        raise BadRequest(Argument("filter"), f" is too wide: {error}. Use * instead.") from None


def _split(text: str) -> list[str]:
    parts = _SEPARATOR.sub("\\1\0", text).split("\0")
    return [kept for part in parts if (kept := part.strip().strip("\"'"))]


def _union(filters: list[Filter]) -> Filter:
    """Return the union of these filters. An empty list gives a filter that selects everything."""
    if len(filters) < 2:
        return filters[0] if filters else Filter()
    shared = os.path.commonprefix([one.prefix for one in filters])  # noqa: RUF071 - not paths
    return Filter(
        shared[: shared.rfind("/") + 1],
        pattern=lambda name, uri: any(_selects(one, name, uri) for one in filters),
    )


def _selects(filter: Filter, name: str, uri: str) -> bool:
    return filter.admits_uri(uri) and filter.admits(name, uri)


def _by_uri(text: str, names: list[str]) -> Filter:
    """Return the filter for a URI prefix, or for a URI that contains glob wildcards."""
    prefix = _WILDCARD.split(text, maxsplit=1)[0]
    if prefix == text:
        return Filter(prefix)
    rest = uris.unescape(text[len(prefix) :])
    globs = Globs(_globs(f"/{_escaped(_path_of(prefix))}{rest}", names), caseless=True)
    literal = Filter(text)
    return Filter(
        prefix,
        pattern=lambda _, uri: _covers(globs, _path_of(uri)) or literal.admits_uri(uri),
        word="" if "%" in text else _shared_word([uris.fold(rest)]),
    )


def _by_text(texts: list[str], names: list[str]) -> Filter:
    """Return the filter for any of these substrings or globs."""
    # A model copies pieces of URIs as readily as it types names.
    spellings = {uris.fold(form) for text in texts for form in (text, uris.unescape(text))}
    lines = [line for one in spellings if _WILDCARD.search(one) for line in _globs(one, names)]
    anywhere = Globs(lines, caseless=True)
    # A mount's name must be spelled out, or `d*` would select all of room://docs/.
    with_mount = Globs((g for g in lines if re.match(r"(\*\*)?/?[^*?/]+/", g)), caseless=True)

    def matches(name: str, uri: str) -> bool:
        path = _path_of(uri)
        relative = path.partition("/")[2] if uri.startswith("room://") else path
        folded = uris.fold(f"./{name}\0./{relative}\0./{path}")
        if any(piece in folded for piece in spellings):
            return True
        return bool(lines) and (
            any(_covers(anywhere, one) for one in {relative, uris.nfc(name)})
            or (bool(with_mount.lines) and _covers(with_mount, path))
        )

    return Filter(pattern=matches, word=_shared_word(spellings))


def _containing(text: str) -> Filter:
    word = uris.fold(text)
    return Filter(pattern=lambda name, uri: word in uris.fold(name + _path_of(uri)), word=word)


def _globs(text: str, names: list[str]) -> set[str]:
    """Return a glob as `.gitignore` patterns, with brackets as character classes and literally."""
    line = re.sub(r"^(?=[#!])", r"\\", re.sub(r"^\./", "/", uris.fold(text)))
    for name in map(uris.fold, names):
        line = re.sub(r"(?<!\\)(?=" + re.escape(name) + ")", r"\\", line)
    return {line, re.sub(r"(?<!\\)\[", r"\\[", line)}


def _covers(globs: Globs, path: str) -> bool:
    return globs.covers(path) or (not path.isascii() and globs.covers(uris.fold(path)))


def _escaped(text: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", text)


def _shared_word(patterns: Iterable[str]) -> str:
    """Return a substring common to all the patterns, preferring a substring likely to be rare."""
    runs = [set(re.split(r"^\./|\[.*|[*?/\\]", one, flags=re.DOTALL)) for one in patterns]
    shared = set.intersection(*runs) - {"."}
    return max(shared, key=lambda run: (" " in run or "," in run, len(run), run), default="")


def _path_of(uri: str) -> str:
    return uris.nfc(uris.unescape(uri.split("://", 1)[-1])).lstrip("/")
