"""Look for a query in the bytes of legacy encodings, without decoding them.

The caller handles UTF-8, UTF-16, ISO-2022-JP and JSON's `\\u` escapes.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator

import re2

from readroom.core import uris
from readroom.formats.encodings import IDEOGRAPHIC, REPLACE
from readroom.search.folding import COLOUR_CODE

_ALPHABETIC = (
    *(f"cp{number}" for number in (866, 874, *range(1250, 1259))),
    *(f"iso8859-{number}" for number in (2, 4, 5, 6, 7, 8, 13)),
    "koi8-u",
)
CODECS = (*{*IDEOGRAPHIC, "gb18030"}, *_ALPHABETIC)  # Those that the detector can name.
_WORD = re.compile("[ -~ぁ-ヿ一-鿿]{1,12}")  # Other scripts have too many spellings to list.


@functools.lru_cache(32)
def searcher(query: str, codecs: tuple[str, ...]) -> Callable[[bytes], object]:
    """Return a test for whether bytes in any of these codecs may contain the query."""
    word = max(_WORD.findall(_without_marks(_decompose(query))), key=len, default="")
    wanted = set(word)
    found = [
        (spelling, _without_marks(text))
        for codec in codecs
        for spelling, text in _characters(codec)
        if not wanted.isdisjoint(text) or unicodedata.combining(text[0])
    ]

    def any_of(spellings: Iterator[bytes]) -> list[bytes]:
        return sorted({b"\\x" + one.hex(" ").replace(" ", "\\x").encode() for one in spellings})

    gap = b"|".join([COLOUR_CODE, rb"\\", *any_of(one for one, text in found if not text)])
    pattern = b""
    for at, letter in enumerate(word):
        choices = b"|".join(any_of(one for one, text in found if letter in text)) or rb"[^\0-\xff]"
        # One character may spell several letters, as ㈱ and ß do.
        is_optional = at and any(word[at - 1 : at + 1] in text for _, text in found)
        pattern += b"(?:%b)*" % gap * bool(at) + b"(?:%b)" % choices + b"?" * bool(is_optional)
    if pattern and "gb18030" in codecs:  # Its sequences of four bytes are too many to list.
        pattern += rb"|[\x81-\xfe][0-9][\x81-\xfe][0-9]"
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    search: Callable[[bytes], object] = re2.compile(pattern, options).search
    return search


def _characters(codec: str) -> Iterator[tuple[bytes, str]]:
    """Return each byte sequence that is one character in a codec, with its decomposed text."""
    spellings = [bytes([byte]) for byte in range(0x20, 0x100)]
    if codec not in _ALPHABETIC:
        pairs = list(map(bytes, itertools.product(range(0x81, 0xFF), range(0x40, 0xFF))))
        spellings += pairs + [b"\x8f" + pair for pair in pairs if codec == "euc_jp"]
    texts = b"\n\n".join([*spellings, b""]).decode(codec, REPLACE).split("\n\n")
    # Two characters are no sequence, unless they are Big5's letters with an accent.
    is_one = [
        "\ufffd" not in text and (len(text) == 1 or codec == "big5hkscs") for text in texts[:-1]
    ]
    decomposed = _decompose("\n".join(itertools.compress(texts, is_one))).split("\n")
    return zip(itertools.compress(spellings, is_one), decomposed, strict=True)


def _decompose(text: str) -> str:
    for jis, windows in uris.JIS_VARIANTS.items():
        text = text.replace(jis, windows)
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())


def _without_marks(text: str) -> str:
    return "".join(itertools.filterfalse(unicodedata.combining, text))
