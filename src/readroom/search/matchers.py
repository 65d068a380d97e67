"""Find a query in a text, a block at a time.

Literal search folds case as Unicode does. Regexes run in linear time, so a model's pattern cannot
hang the server. Both work on UTF-8, to which other encodings are converted block by block.
"""

import codecs
import functools
import itertools
import unicodedata
from typing import Protocol

import re2
import stringzilla

from readroom.core import limits
from readroom.core.errors import Argument, BadRequest
from readroom.formats import encodings
from readroom.formats.encodings import UTF8, Encoding
from readroom.search import encoded_needles, regex_literals

_LOWER = bytes(range(256)).lower()
# How UTF-16 begins, and the UTF-8 of letters such as the Kelvin sign and the ligatures.
_MAY_FOLD_TO_ASCII = b"\xfe\xff\xc3\xc4\xc5\xc7\xe1\xe2\xef"
_UNSURE = 0xFF
_LOWER_OR_UNSURE = bytes(_UNSURE if byte in _MAY_FOLD_TO_ASCII else byte for byte in _LOWER)
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# Windows gives six JIS characters, the wave dash among them, other code points than the rest do.
_JIS, _WINDOWS = "\u301c\u2212\u2016\xa2\xa3\xac", "\uff5e\uff0d\u2225\uffe0\uffe1\uffe2"
_OTHER_MAPPINGS = str.maketrans(_JIS, _WINDOWS), str.maketrans(_WINDOWS, _JIS)


class Matcher(Protocol):
    query: str
    drops_cr: bool  # Whether CRLF must become LF before `find`.

    def find(self, data: bytes, start: int, end: int) -> tuple[int, int] | None: ...

    def cannot_match_file(self, data: bytes) -> bool:
        """Return True if a whole file's raw bytes show that it has no match."""

    def cannot_match_block(self, raw: bytes, encoding: Encoding | None) -> bool:
        """Return True if the raw bytes of these whole lines show that they have no match."""


class Literal:
    drops_cr = False

    def __init__(self, query: str) -> None:
        self.query = query
        forms = {unicodedata.normalize("NFC", query), unicodedata.normalize("NFD", query), query}
        forms |= {form.translate(table) for form in forms for table in _OTHER_MAPPINGS}
        self._needles = [form.encode("utf-8", "replace") for form in forms]
        self._ascii = encoded_needles.of_ascii(query)
        self._japanese = encoded_needles.japanese_parts(query)

    @functools.cached_property
    def _legacy_needles(self) -> list[list[bytes]]:
        return list(map(encoded_needles.of_japanese, self._japanese))

    def find(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        best = None
        for needle in self._needles:
            at = stringzilla.utf8_uncased_search(data, needle, start, end)
            if at >= 0 and (best is None or at < best[0]):
                best = at, at + len(needle)
        return best

    def cannot_match_file(self, data: bytes) -> bool:
        # Unicode's folding takes longer to set up than a small file takes to search.
        if self._ascii:
            folded = stringzilla.translate(data, _LOWER_OR_UNSURE)
            for needle in self._ascii:
                if stringzilla.contains(folded, needle):
                    return False
            if _UNSURE not in folded:
                return True
        for needle in self._needles:
            if stringzilla.utf8_uncased_search(data, needle) >= 0:
                return False
        if data.startswith(_UTF16_MARKS):
            return False
        if self._ascii or _is_clean_utf8(data):
            return True
        # Trying each spelling is twenty times quicker than guessing the encoding.
        return not (data.isascii() or all(_has_any(data, part) for part in self._legacy_needles))

    def cannot_match_block(self, raw: bytes, encoding: Encoding | None) -> bool:
        if len(self._ascii) == 1 and encoding in (None, UTF8):
            # ASCII is found among any bytes, so the encoding need not be known yet.
            return bool(stringzilla.utf8_uncased_search(raw, self._ascii[0]) < 0)
        if encoding == UTF8 or (encoding is None and encodings.is_plain(raw)):
            return self.find(raw, 0, len(raw)) is None
        if encoding is None or encoding.codec not in ("cp932", "euc_jp"):
            return False
        if self._japanese:
            codec = encoding.codec
            return not all(stringzilla.contains(raw, part.encode(codec)) for part in self._japanese)
        return bool(self._ascii) and not _has_any(stringzilla.translate(raw, _LOWER), self._ascii)


class Regex:
    drops_cr = True  # So that $ means the same in a file saved on Windows.

    def __init__(self, query: str) -> None:
        self.query = query
        options = re2.Options()
        options.case_sensitive, options.never_nl, options.log_errors = False, True, False
        try:
            self._regex = re2.compile(b"(?m)" + query.encode("utf-8", "replace"), options)
        except re2.error as error:
            reason = error.args[0].decode("utf-8", "replace").replace("(?m)", "")
            raise BadRequest(
                Argument("query"),
                f" is not a valid regex: {reason}. The syntax is RE2's, without look-around "
                "or back-references. Leave ",
                Argument("regex"),
                " out to search for the text itself.",
            ) from None
        self._required = list(map(Literal, regex_literals.required(query)))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Regex, (self.query,)

    def find(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        found = self._regex.search(data, start, end)
        return found.span() if found else None

    def cannot_match_file(self, data: bytes) -> bool:
        if self._required and all(literal.cannot_match_file(data) for literal in self._required):
            return True
        data = data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")
        return b"\r" not in data and not self._regex.search(data) and _is_clean_utf8(data)

    def cannot_match_block(self, raw: bytes, encoding: Encoding | None) -> bool:
        return bool(self._required) and all(
            one.cannot_match_block(raw, encoding) for one in self._required
        )


def compile_query(query: str, regex: bool) -> Matcher:
    if len(query) > limits.QUERY_CHARACTERS:
        raise BadRequest(
            Argument("query"), f" is over {limits.QUERY_CHARACTERS:,} characters. Shorten it."
        )
    if "\n" in query:
        raise BadRequest(
            Argument("query"), " has a line break, but search goes line by line. Give one line."
        )
    return Regex(query) if regex else Literal(query)


def _has_any(data: bytes, needles: list[bytes]) -> bool:
    return any(map(stringzilla.contains, itertools.repeat(data), needles))


def _is_clean_utf8(data: bytes) -> bool:
    if data.isascii():
        return b"\x1b" not in data or encodings.is_plain(data)
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
