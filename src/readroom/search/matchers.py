"""Find a query in a text, a block at a time.

Literal search folds case as Unicode does. Regexes run in linear time, so a model's pattern cannot
hang the server. Both work on UTF-8, to which other encodings are converted block by block.
"""

import codecs
import contextlib
import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import re2
import stringzilla

from readroom.core import limits
from readroom.core.errors import BadRequest
from readroom.core.files import FileBody
from readroom.formats import encodings
from readroom.formats.encodings import UTF8, Encoding
from readroom.formats.text import CHUNK, Position, Text
from readroom.search import encoded_needles, regex_literals

_LOWER = bytes(range(256)).lower()
# How UTF-16 begins, and the UTF-8 of letters such as the Kelvin sign and the ligatures.
_MAY_FOLD_TO_ASCII = b"\xfe\xff\xc3\xc4\xc5\xc7\xe1\xe2\xef"
_DOUBT = 0xFF
_LOWER_OR_DOUBT = bytes(_DOUBT if byte in _MAY_FOLD_TO_ASCII else byte for byte in _LOWER)
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# Windows gives six JIS characters, the wave dash among them, other code points than the rest do.
_JIS, _WINDOWS = "\u301c\u2212\u2016\xa2\xa3\xac", "\uff5e\uff0d\u2225\uffe0\uffe1\uffe2"
_OTHER_MAPPINGS = str.maketrans(_JIS, _WINDOWS), str.maketrans(_WINDOWS, _JIS)
_SKIPS_BEFORE_SCOUTING = 16  # A common word fills its page sooner.
_AROUND = 200  # Bytes shown on each side of a match in a long line.
_SHOWN_WHOLE = 600
_OVERLAP = 8 * limits.KIB  # The longest match that is sure to be found in a line cut into blocks.


class Matcher(Protocol):
    query: str
    drops_cr: bool

    def find(self, data: bytes, start: int, end: int) -> tuple[int, int] | None: ...

    def rules_out(self, data: bytes) -> bool:
        """Whether a whole body surely has no match, judged without opening it as text."""

    def skips(self, raw: bytes, encoding: Encoding | None) -> bool:
        """Whether these whole lines surely have no match, judged without decoding them."""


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

    def rules_out(self, data: bytes) -> bool:
        # Unicode's folding takes longer to set up than a small file takes to search.
        if self._ascii:
            folded = stringzilla.translate(data, _LOWER_OR_DOUBT)
            for needle in self._ascii:
                if stringzilla.contains(folded, needle):
                    return False
            if _DOUBT not in folded:
                return True
        for needle in self._needles:
            if stringzilla.utf8_uncased_search(data, needle) >= 0:
                return False
        if data.startswith(_UTF16_MARKS):
            return False
        if self._ascii or _is_clean_utf8(data):
            return True
        # Trying each spelling is twenty times quicker than guessing the encoding.
        return not (data.isascii() or all(_holds(data, part) for part in self._legacy_needles))

    def skips(self, raw: bytes, encoding: Encoding | None) -> bool:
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
        return bool(self._ascii) and not _holds(stringzilla.translate(raw, _LOWER), self._ascii)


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
                f"`query` is not a valid regex: {reason}. The syntax is RE2's, without look-around "
                "or back-references. Leave `regex` out to search for the text itself."
            ) from None
        self._required = list(map(Literal, regex_literals.required(query)))

    def find(self, data: bytes, start: int, end: int) -> tuple[int, int] | None:
        found = self._regex.search(data, start, end)
        return found.span() if found else None

    def rules_out(self, data: bytes) -> bool:
        if self._required and all(literal.rules_out(data) for literal in self._required):
            return True
        data = data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")
        return b"\r" not in data and not self._regex.search(data) and _is_clean_utf8(data)

    def skips(self, raw: bytes, encoding: Encoding | None) -> bool:
        return bool(self._required) and all(one.skips(raw, encoding) for one in self._required)


def compile_query(query: str, regex: bool) -> Matcher:
    if len(query) > limits.QUERY_CHARACTERS:
        raise BadRequest(f"`query` is over {limits.QUERY_CHARACTERS:,} characters. Shorten it.")
    if "\n" in query:
        raise BadRequest("`query` has a line break, but search goes line by line. Give one line.")
    return Regex(query) if regex else Literal(query)


def _holds(data: bytes, needles: list[bytes]) -> bool:
    return any(map(stringzilla.contains, itertools.repeat(data), needles))


def _is_clean_utf8(data: bytes) -> bool:
    if data.isascii():
        return b"\x1b" not in data or encodings.is_plain(data)
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class Block(NamedTuple):
    start: Position
    raw: bytes  # The body's own bytes.
    data: bytes  # UTF-8, with context on the sides where the block cuts a line.
    begin: int  # The block's own part of `data`.
    end: int


class Match(NamedTuple):
    line: int
    text: str
    span: tuple[int, int]  # The match, in `text`.
    next: int  # Where in the block's own part to look for the next one.


def blocks(text: Text, at: Position, matcher: Matcher | None = None) -> Iterator[Block]:
    """Whole lines, as far as they fit in a block. One that the matcher can skip comes empty."""
    with contextlib.ExitStack() as helpers:
        yield from _blocks(text, at, matcher, helpers)


def _blocks(
    text: Text, at: Position, matcher: Matcher | None, helpers: contextlib.ExitStack
) -> Iterator[Block]:
    body, skipped, leap = text.body, 0, None
    behind = text.breaks(body.read(at.offset - text.unit, text.unit)) if at.offset else b"\n"
    behind = b"" if behind == b"\n" or at.offset == text.start.offset else "…".encode()
    while at.offset < body.size:
        at, length = leap(at) if leap and not behind else (at, CHUNK)
        raw = body.read(at.offset, length)
        is_last = at.offset + len(raw) >= body.size
        whole = len(raw) if is_last else text.whole_lines(raw)
        is_simple = whole and not behind and not at.state and text.line_end == "\n"
        is_skipped = is_simple and matcher and matcher.skips(raw, text.encoding)
        skipped += bool(is_skipped)
        if is_skipped and skipped == _SKIPS_BEFORE_SCOUTING and isinstance(matcher, Literal):
            leap = _scout(text, at, matcher.query, helpers)
        if is_skipped or (is_simple and text.is_utf8(raw, at)):
            yield Block(at, raw, b"", 0, 0) if is_skipped else Block(at, raw, raw, 0, whole)
            lines = stringzilla.count(raw, b"\n")
            at = Position(at.offset + whole, at.line + lines)
            continue
        own, after = text.decode(raw[: whole or None], at)
        ahead = "" if whole else text.decode(body.read(after.offset, _OVERLAP), after)[0]
        data, ahead = own.replace(text.line_end, "\n").encode(), ahead.replace(text.line_end, "\n")
        yield Block(at, raw, behind + data + ahead.encode(), len(behind), len(behind) + len(data))
        if is_last:
            return
        at, behind = after, b"" if whole else data[-_SHOWN_WHOLE - 1 :]


def _scout(
    text: Text, at: Position, query: str, helpers: contextlib.ExitStack
) -> Callable[[Position], tuple[Position, int]] | None:
    from readroom.search import parallel, scout

    body = text.body
    if (
        isinstance(body, FileBody)
        and body.size - at.offset > scout.WORTH_BYTES
        and parallel.is_possible()
    ):
        with contextlib.suppress(OSError):
            return helpers.enter_context(scout.Scout(body, query, text.encoding)).leap
    return None


def matches(matcher: Matcher, block: Block, skip: int = 0) -> Iterator[Match]:
    """One match a line, or one for each stretch of a line that is too long to show."""
    data, begin, end = block.data, block.begin, block.end
    is_cut = data is not block.raw and end < len(data) and data.find(b"\n", end - 1) < 0
    if matcher.drops_cr and b"\r" in data:
        end -= data.count(b"\r\n", 0, end)
        data = data.replace(b"\r\n", b"\n")
    # One byte short of a cut, $ does not take it for the end of the line.
    stop = len(data) - 1 if is_cut else len(data)
    has_last_line = not data.endswith(b"\n", 0, end)
    at, counted, line = begin + skip, begin, block.start.line
    while at < end and (span := matcher.find(data, at, stop)) and span[0] < end + has_last_line:
        line += data.count(b"\n", counted, span[0])
        counted = span[0]
        text, shown_span, at = _excerpt(data, *span)
        yield Match(line, text, shown_span, at - begin)


def _excerpt(data: bytes, start: int, end: int) -> tuple[str, tuple[int, int], int]:
    first = data.rfind(b"\n", 0, start) + 1
    last = found if (found := data.find(b"\n", start)) >= 0 else len(data)
    end = min(end, last)
    left, right = first, last
    if last - first > _SHOWN_WHOLE:
        end = min(end, start + _AROUND)
        left, right = max(first, start - _AROUND), min(last, end + _AROUND)
    before = "…" * (left > first) + data[left:start].decode("utf-8", "ignore")
    match = data[start:end].decode("utf-8", "ignore")
    text = before + data[start:right].decode("utf-8", "ignore").removesuffix("\r")
    # In a long line, a match that the excerpt shows only in part must still be found.
    onward = last + 1 if right == last else max(end, start + 1, right - (end - start))
    while onward < len(data) and data[onward] & 0xC0 == 0x80:
        onward += 1
    return text + "…" * (right < last), (len(before), len(before) + len(match)), onward
