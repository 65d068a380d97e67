"""Spell URIs for the wire and for a model, and read the spellings that come back."""

import functools
import re
import unicodedata
from urllib.parse import unquote

INDEX = "readroom://index"

_NEEDS_ESCAPE = re.compile(r"[^A-Za-z0-9_.~/-]+")
_NON_ASCII_ESCAPES = re.compile(r"(?:%[89A-Fa-f][0-9A-Fa-f])+")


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
