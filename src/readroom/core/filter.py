"""Which entries a listing or a search is about."""

import re
from collections.abc import Callable
from typing import NamedTuple

from readroom.core import limits, uris
from readroom.core.errors import BadRequest
from readroom.core.globs import Globs

# Takes a folder's descriptor and names in it, or None and paths. Gives a byte for each file,
# which is 1 if it is not worth opening.
type Sift = Callable[[int | None, list[str]], bytes]


class Filter(NamedTuple):
    """A source must obey `prefix`, and may use the rest to skip work."""

    prefix: str = ""  # Only URIs that start with this.
    shallow: bool = False  # Give folders in place of what is in them.
    word: str = ""  # Only names that hold this folded text.
    pattern: Callable[[str, str], bool] | None = None  # Takes a name and a URI.
    hint: str = ""  # Folded text, without a slash, that is in whatever the pattern matches.
    sieve: Sift | None = None

    def admits_uri(self, uri: str) -> bool:
        return not self.prefix or uris.canonical(uri).startswith(uris.canonical(self.prefix))


def parse_filter(text: str) -> Filter:
    """A tool's `filter`: a URI prefix, a glob or a substring."""
    if len(text) > limits.URI_CHARACTERS:
        raise BadRequest(f"`filter` is over {limits.URI_CHARACTERS:,} characters. Shorten it.")
    if not text:
        return Filter()
    if "://" in text:
        prefix, star, rest = text.partition("*")
        if not star:
            return Filter(prefix)
        literal = re.sub(r"[*?\[\\]", r"\\\g<0>", _place(prefix))
        below = Globs([f"/{literal}*{uris.unescape(rest)}"], caseless=True)
        return Filter(prefix, pattern=lambda _, uri: below.covers(_place(uri)))
    # A model copies pieces of URIs as readily as it types names.
    spellings = {text.removeprefix("./"), uris.unescape(text).removeprefix("./")}
    pieces = list(map(uris.fold, spellings))
    glob = Globs(spellings, caseless=True) if re.search(r"[*?\[]", text) else None

    def matches(name: str, uri: str) -> bool:
        place = _place(uri)
        folded = uris.fold(f"{name}\0{place}")
        if any(piece in folded for piece in pieces):
            return True
        return glob is not None and (glob.covers(uris.nfc(name)) or glob.covers(place))

    runs = [] if re.search(r"[\[\\%]", text) else re.findall(r"[\w.-]+", text.removeprefix("./"))
    return Filter(pattern=matches, hint=uris.fold(max(runs, key=len, default="")))


def _place(uri: str) -> str:
    return uris.nfc(uris.unescape(uri.split("://", 1)[-1])).lstrip("/")
