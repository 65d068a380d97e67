"""A body whose secret values are overwritten with asterisks.

Sizes, line breaks and offsets do not change. Secrets are looked for in fixed blocks, each with
context on both sides, so a byte is masked or not whichever read asks for it.
"""

import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import stringzilla

from readroom.core import lazy_re, secrets
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.limits import ARCHIVE_BYTES, KIB
from readroom.core.lru import LruCache
from readroom.core.secrets.values import Span
from readroom.core.source import Body, MemoryBody
from readroom.formats import detect, mime, secret_columns
from readroom.formats.text import Text

NOTE = "secret values are masked with asterisks. The user can add --show-secrets"
ADVICE = "The user can allow it with --show-secrets."

type Mask = tuple[int, int, bytes]  # A start, an end, and an asterisk as it is encoded there.
type Placer = Callable[[int, int], Iterator[Mask]]  # From a span of decoded text to its masks.

_BLOCK = 32 * KIB
_END = operator.itemgetter(1)
_LINE = lazy_re.compile(rb"[^\r\n]+")
# Runs that the rules cannot read: a colour code, ISO-2022-JP, and UTF-16 inside another encoding.
_ENCODED = lazy_re.compile(
    rb"(?:\x1b|\\u001[bB])(?:\[[0-?]*[@-~]|\([BJ])"
    rb"|\x1b\$[@B](?P<kanji>(?:[!-~]{2})*)|(?P<wide>(?:[\t-~]\0){4,})"
)
_PRINTABLE = bytes(byte if byte == 9 or 32 <= byte < 127 else 10 for byte in range(256))
_SHORTEST_STRING = 12
_TO_EUC_JP = bytes(byte | 0x80 for byte in range(256))
_UTF16_UNITS = bytes([1] * 0x80 + [0] * 0x40 + [1] * 0x30 + [2] * 0x10)  # For each byte of UTF-8.
# What a writer may be half-way through: a URL's password, or a token.
_UNFINISHED = lazy_re.compile(rb"\w+://[\w.%-]*:(\d*[A-Za-z][\w.%-]*)\Z|(?<![\w.-])([\w.-]{5,})\Z")
_ENDINGS = [b"@host/", *((b"Q7X2K9M4" * 12)[:length] for length in range(1, 97))]


class _Layout(NamedTuple):
    """The facts about a whole file that are needed to find the secrets in any one block of it."""

    is_binary: bool = False
    codec: str = ""  # Only for UTF-16.
    header: secret_columns.Header | None = None
    cells: Sequence[Span] = ()  # A document's secret cells.


# Keyed by content, so that it also serves a growing log, and is never stale.
_masks: LruCache[list[list[Mask]]] = LruCache(100_000)
_layouts: LruCache[_Layout] = LruCache(500_000)


def notes(body: Body, shown: str = "***") -> list[str]:
    """Return the masking notice in a list if the body was masked and `shown` has asterisks."""
    return [NOTE] if body.has_masked and "***" in shown else []


class MaskedBody(Body):
    """Wraps another body, replacing its secrets with asterisks. `close` closes the wrapped body."""

    def __init__(self, body: Body) -> None:
        self._body, self.size, self.info = body, body.size, body.info

    @property
    def unmasked(self) -> Body:
        return self._body

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        if offset >= end:
            return b""
        blocks = range(offset - offset % _BLOCK, end, _BLOCK)
        base = max(0, blocks[0] - secrets.REACH)
        data = self._body.read(base, blocks[-1] + _BLOCK + secrets.REACH - base)
        masked = None
        for block in blocks:
            first = max(0, block - secrets.REACH)
            window = memoryview(data)[first - base : block + _BLOCK + secrets.REACH - base]
            low, high = max(offset, block) - first, min(end, block + _BLOCK) - first
            for start, stop, star in itertools.chain(*self._values(window, first)):
                if start < high and stop > low:
                    self.has_masked, masked = True, masked or bytearray(data)
                    left, right, shift = max(start, low), min(stop, high), first - base
                    stars = (star * (stop - start))[left - start : right - start]
                    masked[left + shift : right + shift] = stars
        return bytes(memoryview(masked or data)[offset - base : end - base])

    def counts(self) -> Iterator[int]:
        """Yield the number of masked values that start in each block."""
        for block in range(0, self.size, _BLOCK):
            first = max(0, block - secrets.REACH)
            window = memoryview(self._body.read(first, block + _BLOCK + secrets.REACH - first))
            starts = {first + value[0][0] for value in self._values(window, first)}
            yield sum(block <= start < block + _BLOCK for start in starts)

    def close(self) -> None:
        self._body.close()

    def _values(self, window: memoryview, offset: int) -> list[list[Mask]]:
        """Return the byte ranges to mask for each secret in `window`, relative to its start."""
        is_binary, codec, header, cells = self._layout
        name, end = self.info.name, offset + len(window)
        key = stringzilla.hash(window), name, is_binary, codec, header, not offset, end == self.size
        if (values := _masks.get(key)) is None:
            data, place = _from_utf16(bytes(window), codec) if codec else _readable(bytes(window))
            spans = _in_binary(data) if is_binary else secrets.find(data, name)
            spans += _unfinished(data) if end == self.size and not is_binary else []
            spans += secret_columns.in_csv(data, header, not offset) if header else []
            values = [
                [mask for line in _LINE.finditer(data, *span) for mask in place(*line.span())]
                for span in secrets.merged(spans)
            ]
            values = list(filter(None, values))
            _masks.put(key, values, 1 + len(values))
        if not cells:
            return values
        near = cells[bisect.bisect(cells, offset, key=_END) : bisect.bisect(cells, (end, 0))]
        return values + [[(start - offset, stop - offset, b"*")] for start, stop in near]

    @functools.cached_property
    def _layout(self) -> _Layout:
        key = self.info.version and (self.info.version, self.info.name, self.info.encoding)
        if (layout := _layouts.get(key)) is None:
            layout = _layout_of(self._body)
            _layouts.put(key, layout, 1 + len(layout.cells))
        return layout


def _layout_of(body: Body) -> _Layout:
    is_packed = detect.kind_of(body) not in (None, "ipynb", *detect.HTML, *detect.COMPRESSIONS)
    if is_packed and _may_pack_secret(body):
        raise Unreadable(f"a part that its text does not show may hold a secret. {ADVICE}")
    if not mime.kind_of(body).is_text:
        if kind := detect.compression_of(body.read(0, 16)):
            from readroom.formats.conversion import decompress

            data = decompress.head(body, kind, ARCHIVE_BYTES + 1)
            is_log = mime.kind_of(MemoryBody(data)).is_text  # `open_converted` checks its text.
            if not is_log and (len(data) > ARCHIVE_BYTES or _in_binary(data)):
                raise Unreadable(f"its compressed data may hold a secret. {ADVICE}")
        return _Layout(is_binary=True)
    if body.info.is_utf8 and body.info.meta:  # A converted document.
        cells = secret_columns.in_markdown(body.read(0, body.size))
        return _Layout(cells=[(start, end) for start, end in cells if start < end])
    text, header = Text(body, Call()), None
    codec = text.encoding.codec if text.encoding and text.unit > 1 else ""
    if mime.by_name(body.info.name) in ("text/csv", "text/tab-separated-values"):
        head = text.decode(body.read(text.start.offset, _BLOCK), text.start)[0]
        header = secret_columns.header_of(head)
    return _Layout(codec=codec, header=header)


def _may_pack_secret(document: Body) -> bool:
    from readroom.formats import packed_parts

    data = document.read(0, document.size)
    try:
        return any(map(_in_binary, packed_parts.texts(data)))
    except Exception:  # The libraries raise many types for damaged data.
        return True


def _in_binary(data: bytes) -> list[Span]:
    """Return the spans of secrets in binary data, ignoring short printable runs as noise."""
    text = data.translate(_PRINTABLE) + b"\n"
    return [
        (start, end)
        for start, end in secrets.find(text)
        if text.find(b"\n", end) - text.rfind(b"\n", 0, start) > _SHORTEST_STRING
    ]


def _unfinished(data: bytes) -> list[Span]:
    """Return the span of a text's last word, if more characters could make it a secret."""
    found = data[-1:].strip() and _UNFINISHED.search(data, max(0, len(data) - 256))
    if found and secrets.find(b"".join(found[0] + ending + b"\n" for ending in _ENDINGS)):
        return [found.span(1 if found[1] else 2)]
    return []


def _from_utf16(window: bytes, codec: str) -> tuple[bytes, Placer]:
    """Convert UTF-16 to UTF-8. Also return a function that maps spans back, called in order."""
    text = window[: len(window) // 2 * 2].decode(codec, "surrogatepass")
    data, done, units = text.encode("utf-8", "surrogatepass"), 0, 0

    def place(start: int, end: int) -> Iterator[Mask]:
        nonlocal done, units
        first = units + sum(data[done:start].translate(_UTF16_UNITS))
        done, units = end, first + sum(data[start:end].translate(_UTF16_UNITS))
        yield 2 * first, 2 * units, "*".encode(codec)

    return data, place


def _readable(window: bytes) -> tuple[bytes, Placer]:
    """Return bytes that the secret rules can scan, and a function that maps spans back.

    Colour codes are removed, ISO-2022-JP becomes EUC-JP, and embedded UTF-16 becomes ASCII.
    """
    runs: list[tuple[bytes, int, int, bytes]] = []  # Text, offset, bytes for each byte, asterisk.
    done, is_encoded = 0, 0 in window or 0x1B in window or stringzilla.contains(window, rb"\u001")
    for found in _ENCODED.finditer(window) if is_encoded else ():
        runs.append((window[done : found.start()], done, 1, b"*"))
        if found["kanji"]:  # Its asterisk is the full-width one.
            runs.append((found["kanji"].translate(_TO_EUC_JP), found.start("kanji"), 1, b"!v"))
        elif found["wide"]:
            runs.append((found["wide"][::2], found.start(), 2, b"*\0"))
        done = found.end()
    runs.append((window[done:], done, 1, b"*"))
    starts = list(itertools.accumulate((len(run[0]) for run in runs), initial=0))

    def place(start: int, end: int) -> Iterator[Mask]:
        for at in range(bisect.bisect(starts, start) - 1, bisect.bisect_left(starts, end)):
            text, offset, width, star = runs[at]
            left, right = max(0, start - starts[at]), min(len(text), end - starts[at])
            yield offset + left * width, offset + right * width, star

    return b"".join(run[0] for run in runs), place
