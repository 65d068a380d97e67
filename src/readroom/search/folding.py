"""Normalise (fold) UTF-8 text, so that ANSI codes, escapes and Unicode variants hide no match.

No step adds or removes a line break, so a folded block has the same lines as the original. Invalid
bytes pass through. Letter case is left to the matchers.
"""

import bisect
import functools
import itertools
import json
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import stringzilla

from readroom.core import uris

# A terminal's control sequences, with the `ESC ( B` that `tput sgr0` writes.
COLOUR_CODE = rb"\x1b(?:\[[0-?]*[@-~]|\(B)"
ESCAPED_CHARACTERS = frozenset('"\\/|\b\f\r\t')  # What the two-character escapes stand for.
_COLOUR_CODE = re.compile(COLOUR_CODE)
_NON_ASCII = rb"u(?i:d[89ab]\h\h(?-i:\\u)d[c-f]\h\h|(?!00[0-7]|d[89a-f])\h{4})"
_NON_ASCII = _NON_ASCII.replace(rb"\h", b"[0-9a-f]")
# An escaped backslash is matched too, so that it does not start another escape.
_NON_ASCII_ESCAPES = re.compile(rb"\\(?:\\|%b(?:\\%b){0,15})" % (_NON_ASCII, _NON_ASCII))
# JSON inside a JSON string has its backslashes escaped again.
_NESTED = rb'\\{1,7}%b|(?:\\\\){1,3}["/]' % _NON_ASCII.replace(rb"\\u", rb"\\{2,8}u")
_ASCII_ESCAPE = re.compile(
    rb'\\(?:%b|u001[bB]\[[0-?]*[@-~]|u00[0-7][0-9a-fA-F]|["\\/|bfnrt])' % _NESTED
)
_ESCAPE_OR_BYTE = re.compile(_ASCII_ESCAPE.pattern + b"|.", re.DOTALL)
_JIS_VARIANTS = [(jis.encode(), other.encode()) for jis, other in uris.JIS_VARIANTS.items()]
# The blocks that hold other forms of kanji. To look through all of Unicode would take too long.
_KANJI_FORMS = (0x2E80, 0x3400), (0xF900, 0xFB00), (0x1F200, 0x1F300), (0x2F800, 0x2FA20)


def readable(data: bytes) -> bytes:
    """Remove ANSI colour codes, and decode JSON escapes of non-ASCII characters."""
    if 0x1B in data:
        data = _COLOUR_CODE.sub(b"", data)
    if 0x5C in data and stringzilla.contains(data, b"\\u"):
        data = _NON_ASCII_ESCAPES.sub(lambda m: m[0] if m[0] == b"\\\\" else _resolve(m[0]), data)
    return data


def unescape(data: bytes) -> bytes:
    """Decode JSON escapes of ASCII characters, nested escapes and Markdown's escaped bar."""
    return _ASCII_ESCAPE.sub(lambda m: _resolve(m[0]), data) if 0x5C in data else data


def normalize(data: bytes) -> bytes:
    """Apply NFKC, and unify the JIS characters that Windows maps to different code points."""
    if data.isascii():
        return data
    for jis, other in _JIS_VARIANTS:
        if stringzilla.contains(data, jis):
            data = data.replace(jis, other)
    is_normal = stringzilla.utf8_find_denormalized(data, "NFKC") is None
    return data if is_normal else stringzilla.utf8_norm(data, "NFKC")


@functools.lru_cache(256)
def spellings(kanji: str) -> list[bytes]:
    """Return a kanji and each character that normalises to text with it, as ㈱ does for 株."""
    others = (chr(code) for block in _KANJI_FORMS for code in range(*block))
    found = (char for char in others if kanji in unicodedata.normalize("NFKD", char))
    return [char.encode() for char in (kanji, *found)]


@functools.lru_cache(4096)
def _resolve(escapes: bytes) -> bytes:
    if escapes == b"\\|":
        return b"|"
    if b"[" in escapes:  # A colour code in a JSON string.
        return b""
    escapes = re.sub(rb"\\+(?=[^\\])", rb"\\", escapes)
    text: str = json.loads(b'"%b"' % escapes)
    return text.replace("\n", "\r").encode()


class View(NamedTuple):
    """One variant of a text to search: as written, unescaped or Unicode-normalised."""

    data: bytes
    shown: bytes  # The form that a hit shows, from which `steps` lead to `data`.
    steps: tuple[Callable[[bytes], bytes], ...] = ()


def views(data: bytes, unescapes: bool, normalizes: bool) -> Iterator[View]:
    """Yield the distinct variants of a text to search, from most normalised to as written.

    Variants that keep their backslashes are included, since a Windows path only looks escaped.
    """
    shown = readable(data)
    plain = [View(shown, shown)]
    unescapes = unescapes or (0x5C in shown and stringzilla.contains(shown, b"\\u"))
    if unescapes and (bare := unescape(shown)) != shown:
        plain.insert(0, View(bare, shown, (unescape,)))
    for view in plain if normalizes else ():
        if (normal := normalize(view.data)) != view.data:
            yield View(normal, shown, (*view.steps, normalize))
    yield from plain
    if shown != data:
        yield View(data, data)


class Offsets:
    """Maps offsets between a view's displayed text (`shown`) and its searched text (`data`)."""

    def __init__(self, view: View) -> None:
        self._steps: list[tuple[array[int], array[int]]] = []
        data = view.shown
        for step in view.steps:
            split = _ESCAPE_OR_BYTE.findall if step is unescape else stringzilla.utf8_graphemes
            folded = map(functools.cache(step), map(bytes, split(data)))
            self._steps.append((_starts(split(data)), _starts(folded)))
            data = step(data)

    def in_data(self, offset: int) -> int:
        for before, after in self._steps:
            offset = after[bisect.bisect_left(before, min(offset, before[-1]))]
        return offset

    def in_shown(self, start: int, end: int) -> tuple[int, int]:
        for before, after in reversed(self._steps):
            start = before[bisect.bisect_right(after, start) - 1]
            end = max(start, before[bisect.bisect_left(after, min(end, after[-1]))])
        return start, end


def _starts(pieces: Iterable[bytes]) -> array[int]:
    return array("L", itertools.accumulate(map(len, pieces), initial=0))
