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
        """Bytes in a line break."""
        return 2 if self.codec.startswith("utf-16") else 1


UTF8 = Encoding("utf-8", "utf-8")
# The codecs with kana or kanji that `guess` can name, but for UTF-8 and ISO-2022-JP.
IDEOGRAPHIC = ("cp932", "euc_jp", "gbk", "big5hkscs", "cp949")
_NO_MARK = webencodings.lookup("ascii")


def named(label: str) -> Encoding:
    """The encoding with this web label, or else with this Python name."""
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
    """The encoding that a byte-order mark gives, or the user's choice of UTF-16 without one."""
    if marked := _marked(head[:3]):
        return marked
    return named(chosen) if chosen and named(chosen).unit > 1 and b"\0" in head else None


@functools.lru_cache(maxsize=256)
def _marked(start: bytes) -> Encoding | None:
    marked = webencodings.decode(start, _NO_MARK)[1]
    return None if marked is _NO_MARK else named(marked.name)


def guess(sample: bytes) -> Encoding:
    detector = EncodingDetector()
    detector.feed(sample, last=False)  # A writer may be half-way through a character.
    return named(detector.guess(tld=None, allow_utf8=True))


def decode(data: bytes) -> str:
    """A small, whole text such as a file name."""
    text: str = webencodings.decode(data, guess(data).name)[0]
    return text


def is_plain(data: bytes) -> bool:
    """Whether these bytes read the same in every encoding that the detector can name."""
    return data.isascii() and not (b"\x1b" in data and b"\x1b$" in data)
