"""Which entries a listing or a search is about."""

import re
from collections.abc import Callable
from typing import NamedTuple

from readroom.core import limits, uris
from readroom.core.errors import BadRequest
from readroom.core.globs import Globs


class Scope(NamedTuple):
    """A source must obey `prefix`, and may use the rest to skip work."""

    prefix: str = ""  # Only URIs that start with this.
    shallow: bool = False  # Give folders in place of what is in them.
    word: str = ""  # Only names that hold this folded text.
    pattern: Callable[[str, str], bool] | None = None  # Takes a name and a URI.

    def admits_uri(self, uri: str) -> bool:
        return not self.prefix or uris.canonical(uri).startswith(uris.canonical(self.prefix))


def parse_filter(text: str) -> Scope:
    """A tool's `filter`: a URI prefix, a glob or a substring."""
    if len(text) > limits.URI_CHARACTERS:
        raise BadRequest(f"`filter` is over {limits.URI_CHARACTERS:,} characters. Shorten it.")
    if not text:
        return Scope()
    if "://" in text:
        prefix, star, _ = text.partition("*")
        if not star:
            return Scope(prefix)
        below = Globs(["/" + _place(text)], caseless=True)
        return Scope(prefix, pattern=lambda _, uri: below.covers(_place(uri)))
    piece = uris.fold(text)
    glob = Globs([text.removeprefix("./")], caseless=True) if re.search(r"[*?\[]", text) else None

    def matches(name: str, uri: str) -> bool:
        place = _place(uri)
        if piece in uris.fold(name) or piece in uris.fold(place):
            return True
        return glob is not None and (glob.covers(uris.nfc(name)) or glob.covers(place))

    return Scope(pattern=matches)


def _place(uri: str) -> str:
    return uris.nfc(uris.unescape(uri.partition("://")[2] or uri)).lstrip("/")
