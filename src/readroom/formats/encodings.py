"""Name a text's encoding: Firefox's detector guesses, and the web's table picks the codec."""

import codecs
import functools
from typing import NamedTuple

import webencodings
from chardetng_py import EncodingDetector

from readroom.core.errors import SetupError


class Encoding(NamedTuple):
    name: str
    codec: str

    @property
    def unit(self) -> int:
        """Return the size of a code unit in bytes: 2 for UTF-16, otherwise 1."""
        return 2 if self.codec.startswith("utf-16") else 1


UTF8 = Encoding("utf-8", "utf-8")
# The codecs with kana or kanji that `guess` can name, but for UTF-8 and ISO-2022-JP.
IDEOGRAPHIC = ("cp932", "euc_jp", "gbk", "big5hkscs", "cp949")
_NO_BOM = webencodings.lookup("ascii")
_CHARACTER_SETS = (b"(", b")", b".", b"$", b"$(", b"$)")
_SHIFT_SEQUENCES = (
    *(b"\x1b" + which + bytes([final]) for which in _CHARACTER_SETS for final in b"@ABCDFIJOPQ"),
    *(b"\x1b0", b"A", b"\n", b"\x0e", b"\x0f", b"~{", b"~}"),
)


def named(label: str) -> Encoding:
    """Return the encoding with this web label or Python name, or raise `SetupError`."""
    if web := webencodings.lookup(label):
        return Encoding(web.name, web.codec_info.name)
    try:
        if "\n".encode(label) == b"\n":
            return Encoding(label, codecs.lookup(label).name)
    except LookupError:
        pass
    raise SetupError(
        f"{label!r} is not an encoding that readroom reads. "
        "Try one such as shift_jis, euc-jp, utf-16le or windows-1252."
    )


def announced(head: bytes, chosen: str | None) -> Encoding | None:
    """Return the encoding given by a byte-order mark or by the user's choice of UTF-16, if any."""
    if (marked := webencodings.decode(head[:3], _NO_BOM)[1]) is not _NO_BOM:
        return named(marked.name)
    return named(chosen) if chosen and named(chosen).unit > 1 and b"\0" in head else None


def guess(sample: bytes) -> Encoding:
    detector = EncodingDetector()
    detector.feed(sample, last=False)  # A writer may be half-way through a character.
    return named(detector.guess(tld=None, allow_utf8=True))


def decode(data: bytes) -> str:
    """Decode a small, complete text, such as a file name, by guessing its encoding."""
    text: str = webencodings.decode(data, guess(data).name)[0]
    return text


def is_plain(data: bytes) -> bool:
    """Return whether these bytes decode alike in every encoding that the detector can name."""
    return data.isascii() and not (b"\x1b" in data and b"\x1b$" in data)


@functools.cache
def states_of(codec: str) -> frozenset[int]:
    """Return a codec's valid decoder states. Any other state crashes an ISO-2022 decoder."""
    decoder = codecs.getincrementaldecoder(codec)("replace")
    found = [decoder.getstate()[1]]
    for state in found:  # It grows until no shift leads anywhere new.
        for shift in _SHIFT_SEQUENCES:
            decoder.setstate((b"", state))
            decoder.decode(shift)
            if (reached := decoder.getstate()[1]) not in found:
                found.append(reached)
    return frozenset(found)
