"""Escape, unescape and normalise URIs, for the wire, for a model and for comparing."""

import re
import unicodedata
from urllib.parse import unquote

INDEX = "readroom://index"
# Windows decodes the wave dash, the minus and the double bar of JIS to other code points than the
# rest do. These are the compatibility forms of its choices.
JIS_VARIANTS = {"\u301c": "~", "\u2212": "-", "\u2016": "\u2225"}

_NEEDS_ESCAPE = re.compile(r"[^A-Za-z0-9_.~/-]+")
_NON_ASCII_ESCAPES = re.compile(r"(?:%[89A-Fa-f][0-9A-Fa-f])+")


def escape(path: str) -> str:
    """Percent-encode a path. Bytes that are not UTF-8 come as surrogates, and go back to bytes."""
    return _NEEDS_ESCAPE.sub(_percent_of, path)


def escape_letters(uri: str) -> str:
    """Percent-encode the non-ASCII characters of a URI, which undoes `readable`."""
    return re.sub(r"[^\x00-\x7f]+", _percent_of, uri)


def unescape(path: str) -> str:
    return unquote(path, errors="surrogateescape")


def readable(uri: str) -> str:
    """Return a URI for people and models, with only its printable non-ASCII text unescaped."""
    return _NON_ASCII_ESCAPES.sub(_unescape_letters, uri) if "%" in uri else uri


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """Normalise text so that letter case, width and composition make no difference."""
    if text.isascii():
        return text.lower()
    for jis, windows in JIS_VARIANTS.items():
        text = text.replace(jis, windows)
    return unicodedata.normalize("NFKC", text).casefold()


def canonical(uri: str) -> str:
    """Normalise a URI so that equivalent URIs compare equal. Never send the result to a peer."""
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
