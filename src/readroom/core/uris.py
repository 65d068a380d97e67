"""Spell URIs for the wire and for a model, and read the spellings that come back."""

import functools
import re
import unicodedata
from typing import NamedTuple
from urllib.parse import unquote

from readroom.core.errors import BadRequest

INDEX = "readroom://index"

_NEEDS_ESCAPE = re.compile(r"[^A-Za-z0-9_.~/-]+")
_NON_ASCII_ESCAPES = re.compile(r"(?:%[89A-Fa-f][0-9A-Fa-f])+")
_VIEW = re.compile(r"(?:(?:line|lines|raw|page)=[^&]*&?)+")


class View(NamedTuple):
    """The part or form of a resource that a URI's query asks for."""

    line: int | None = None
    lines: int | None = None
    raw: bool = False
    page: int | None = None


def escape(path: str) -> str:
    """Percent-encode a path. Bytes that are not UTF-8 come as surrogates, and go back to bytes."""
    if path.isascii():
        return _NEEDS_ESCAPE.sub(_percent_of, path)
    folder, slash, name = path.rpartition("/")
    return _escaped_folder(folder) + slash + _NEEDS_ESCAPE.sub(_percent_of, name)


@functools.lru_cache(maxsize=16)
def _escaped_folder(path: str) -> str:
    return _NEEDS_ESCAPE.sub(_percent_of, path)


def escape_letters(uri: str) -> str:
    """The opposite of `readable`."""
    return re.sub(r"[^\x00-\x7f]+", _percent_of, uri)


def unescape(path: str) -> str:
    return unquote(path, errors="surrogateescape")


def readable(uri: str) -> str:
    """The URI for a model or a person: non-ASCII letters unescaped, all that could confuse not."""
    return _NON_ASCII_ESCAPES.sub(_unescape_letters, uri) if "%" in uri else uri


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """A form in which letter case, width and composition make no difference."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def canonical(uri: str) -> str:
    """One form for all the spellings of a URI. For comparing, never for sending."""
    scheme, colon, rest = uri.partition(":")
    return scheme.lower() + colon + nfc(unescape(rest))


def split_view(uri: str) -> tuple[str, View]:
    """Take `?line=N&lines=M`, `?raw=1` or `?page=N` off a URI. Any other query is part of it."""
    base = without_view(uri)
    if not (query := uri[len(base) + 1 :]):
        return uri, View()
    numbers = {}
    for key, _, value in (pair.partition("=") for pair in query.rstrip("&").split("&")):
        if not re.fullmatch(r"-?[0-9]{1,18}", value):
            raise BadRequest(f"`{key}` in a URI must be a whole number, as in ?{key}=1.")
        numbers[key] = int(value)
    return base, View(
        numbers.get("line"), numbers.get("lines"), bool(numbers.get("raw")), numbers.get("page")
    )


def without_view(uri: str) -> str:
    base, mark, query = uri.rpartition("?")
    return base if mark and _VIEW.fullmatch(query) else uri


def _percent_of(found: re.Match[str]) -> str:
    return _percent(found[0])


def _percent(text: str) -> str:
    try:
        data = text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # Windows allows half a surrogate pair in a name.
        data = text.encode("utf-8", "surrogatepass")
    return "%" + data.hex("%").upper()


def _unescape_letters(found: re.Match[str]) -> str:
    return "".join(char if char.isprintable() else _percent(char) for char in unescape(found[0]))
