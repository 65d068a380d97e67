"""Filters: which entries a listing or a search is about."""

import re
from collections.abc import Callable
from typing import NamedTuple

from readroom.core import limits, uris
from readroom.core.errors import Argument, BadRequest
from readroom.core.globs import Globs


class Filter(NamedTuple):
    """Selects entries. A source must obey `prefix` and `shallow`; the catalog applies `pattern`."""

    prefix: str = ""  # Only URIs that start with this.
    shallow: bool = False  # List subfolders themselves, and not their contents.
    pattern: Callable[[str, str], bool] | None = None  # Takes a name and a URI.
    word: str = ""  # Folded text. A source may skip the entries whose name and URI lack it.

    def admits(self, name: str, uri: str) -> bool:
        """Return whether an entry passes `pattern`."""
        return self.pattern is None or self.pattern(name, uri)

    def admits_uri(self, uri: str) -> bool:
        return not self.prefix or uris.canonical(uri).startswith(uris.canonical(self.prefix))


def parse_filter(text: str) -> Filter:
    """Parse a tool's `filter`, which is a URI prefix, a glob or a substring."""
    if len(text) > limits.URI_CHARACTERS:
        raise BadRequest(
            Argument("filter"), f" is over {limits.URI_CHARACTERS:,} characters. Shorten it."
        )
    if not text:
        return Filter()
    if "://" in text:
        prefix, star, rest = text.partition("*")
        if not star:
            return Filter(prefix)
        literal = re.sub(r"[*?\[\\]", r"\\\g<0>", _path_of(prefix))
        uri_glob = Globs([f"/{literal}*{uris.unescape(rest)}"], caseless=True)
        return Filter(prefix, pattern=lambda _, uri: uri_glob.covers(_path_of(uri)))
    # A model copies pieces of URIs as readily as it types names.
    spellings = {text.removeprefix("./"), uris.unescape(text).removeprefix("./")}
    pieces = list(map(uris.fold, spellings))
    glob = Globs(spellings, caseless=True) if re.search(r"[*?\[]", text) else None

    def matches(name: str, uri: str) -> bool:
        path = _path_of(uri)
        folded = uris.fold(f"{name}\0{path}")
        if any(piece in folded for piece in pieces):
            return True
        return glob is not None and (glob.covers(uris.nfc(name)) or glob.covers(path))

    words = [] if re.search(r"[\[\\%]", text) else re.findall(r"[\w.-]+", text.removeprefix("./"))
    return Filter(pattern=matches, word=uris.fold(max(words, key=len, default="")))


def _path_of(uri: str) -> str:
    return uris.nfc(uris.unescape(uri.split("://", 1)[-1])).lstrip("/")
