"""Find a query in a text, a block at a time.

A line matches if any of its `folding.views` variants does, ignoring case. Regexes run in linear
time, so a model's pattern cannot hang the server. Both kinds of query work on UTF-8, to which other
encodings are converted block by block.
"""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

import re2
import stringzilla
from stringzilla import contains, translate, utf8_find_denormalized

from readroom.core import limits, uris
from readroom.core.errors import Argument, BadRequest
from readroom.formats import encodings
from readroom.formats.encodings import UTF8, Encoding
from readroom.search import encoded_needles, folding, regex_literals

# Text without these bytes is ASCII with nothing to fold.
_SPECIAL = b"\0\x1b\\" + bytes(range(0x80, 0x100))
# Likewise for an ASCII query in normalised text: these start ß and others that fold to ASCII.
_UNSURE = b"\0\x1b\\\xc3\xc4\xc5\xc7\xe1"
_LOWER_OR_FF = bytes(0xFF if byte in _UNSURE else byte for byte in bytes(range(256)).lower())
# A regex that matches masked text only where it also matches the raw text.
_NEVER_AN_ASTERISK = re.compile(r"(?:\\[dws.]|\[(?:\w-\w|\w)+\]|[^\\\[.])*")
_KANJI_TO_TRY = 3
_LEGACY_FILES_TO_DECODE = 200  # Fewer are decoded sooner than a query's spellings are listed.


class Matcher(ABC):
    query: str
    drops_cr = False  # Whether CRLF must become LF before a search.

    @abstractmethod
    def views(self, data: bytes) -> Iterator[folding.View]:
        """Yield the variants of a text to search: normalised, unescaped and as written."""

    @abstractmethod
    def search(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        """Return the span of the first match in `data[start:end]`, or None."""

    @abstractmethod
    def cannot_match_file(self, data: bytes) -> bool:
        """Return True if a whole file's raw bytes show that it has no match."""

    @abstractmethod
    def cannot_match_block(self, raw: bytes, encoding: Encoding | None) -> bool:
        """Return True if a block's raw bytes show that its whole lines have no match."""

    def find(self, data: bytes, start: int, end: int) -> folding.View | None:
        """Return the first variant of `data[start:end]` that contains a match, or None."""
        views = self.views(data[start:end])
        return next((view for view in views if self.search(view.data, 0, len(view.data))), None)


class Literal(Matcher):
    def __init__(self, query: str) -> None:
        self.query = query
        written = query.encode("utf-8", "replace")
        self._normal = folding.normalize(written)
        self._needles = list(dict.fromkeys([self._normal, written]))
        self._ascii = self._normal.lower() if self._normal.isascii() else b""
        self._has_dash = any(dash.encode() in self._normal for dash in uris.JIS_VARIANTS.values())
        self._kanji = re.findall("[一-鿿]", self._normal.decode())[:_KANJI_TO_TRY]
        self._unescapes = not folding.ESCAPED_CHARACTERS.isdisjoint(self._normal.decode())
        self._legacy_files = 0
        # Raw bytes lack the asterisks of a masked value, so only the rest can rule them out.
        longest = max(self._normal.decode().split("*"), key=len)
        self._unstarred = Literal(longest) if b"*" in self._normal else None

    def views(self, data: bytes) -> Iterator[folding.View]:
        return folding.views(data, self._unescapes, normalizes=True)

    def search(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        for needle in self._needles:
            if (at := stringzilla.utf8_uncased_search(data, needle, start, end)) >= 0:
                # The match may be longer or shorter than the needle, as SS is than ẞ.
                found = stringzilla.utf8_uncased_matches(data[at : at + 4 * len(needle)], needle)
                return at, at + len(next(found, needle))
        return None

    def cannot_match_file(self, data: bytes) -> bool:
        if part := self._unstarred:
            return bool(part.query) and part.cannot_match_file(data)
        # Unicode's folding takes longer to set up than a small file takes to search.
        if self._ascii and 0xFF not in (lower := translate(data, _LOWER_OR_FF)):
            if contains(lower, self._ascii):
                return False
            if data.isascii():
                return True
            may_fold = self._has_dash or utf8_find_denormalized(data, "NFKC") is not None
            if may_fold and self._may_match_utf8(data):
                return False
        elif 0 in data or self._may_match_utf8(data):  # A NUL may be half of a UTF-16 letter.
            return False
        if _is_clean_utf8(data):
            return True
        self._legacy_files += 1
        return self._legacy_files > _LEGACY_FILES_TO_DECODE and not (
            self._may_match_legacy(data, encoded_needles.CODECS) or _may_be_utf16(data)
        )

    def cannot_match_block(self, raw: bytes, encoding: Encoding | None) -> bool:
        if part := self._unstarred:
            return bool(part.query) and part.cannot_match_block(raw, encoding)
        if encoding and encoding != UTF8 and encoding.codec not in encoded_needles.CODECS:
            return False
        if stringzilla.find_first_of(raw, _SPECIAL) < 0:
            return bool(stringzilla.utf8_uncased_search(raw, self._normal) < 0)
        if 0 in raw:  # It may have UTF-16 lines, which the search must report.
            return False
        raw = raw[: raw.rfind(b"\n") + 1 or None]  # The rest may end inside a character.
        if not (encoding or raw.isascii()) or self._may_match_utf8(raw):
            return False  # A short legacy line can be valid UTF-8 by accident.
        if encoding is None or encoding == UTF8:
            return _is_clean_utf8(raw)
        return not self._may_match_legacy(raw, (encoding.codec,))

    def _may_match_utf8(self, raw: bytes) -> bool:
        if self._kanji and not (0x5C in raw and contains(raw, b"\\u")):
            for spellings in map(folding.spellings, self._kanji):  # Far quicker than NFKC.
                if not any(map(contains, itertools.repeat(raw), spellings)):
                    return False
        return bool(self.find(raw, 0, len(raw))) or "\ufffd" in self.query  # As damage reads.

    def _may_match_legacy(self, raw: bytes, codecs: tuple[str, ...]) -> bool:
        if contains(raw, b"\\u") or contains(raw, b"\x1b$"):
            return True
        return bool(encoded_needles.searcher(self.query, codecs)(raw))


class Regex(Matcher):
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
        self._may_match_mask = not _NEVER_AN_ASTERISK.fullmatch(query)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Regex, (self.query,)

    def views(self, data: bytes) -> Iterator[folding.View]:
        # Not normalised, so that a class such as [0-9] means just the code points that it names.
        return folding.views(data, unescapes=True, normalizes=False)

    def search(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        found = self._regex.search(data, start, end)
        return found.span() if found else None

    def cannot_match_file(self, data: bytes) -> bool:
        if self._required and all(literal.cannot_match_file(data) for literal in self._required):
            return True
        if self._may_match_mask:
            return False
        data = data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")
        is_utf8 = 0 not in data and _is_clean_utf8(data)
        return is_utf8 and b"\r" not in data and not self.find(data, 0, len(data))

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


def _may_be_utf16(data: bytes) -> bool:
    """Return whether NUL-free bytes may be UTF-16, judging by a byte-order mark or many kana."""
    head = data[:2048]
    has_kana = stringzilla.count_byteset(head, b"\x30\xff") * 10 > len(head)  # Their high bytes.
    return (has_kana or 0xFF in head[:2]) and bool(encodings.of_head(data, None))


def _is_clean_utf8(data: bytes) -> bool:
    """Return whether these bytes are valid UTF-8 and contain no ISO-2022-JP escape."""
    if 0x1B in data and contains(data, b"\x1b$"):  # ISO-2022-JP.
        return False
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
