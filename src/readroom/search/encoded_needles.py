"""Encode a query as the bytes to look for in files of legacy encodings, without decoding them.

The caller handles UTF-16, ISO-2022-JP, and UTF-8 beyond ASCII.
"""

import re
import unicodedata

from readroom.formats.encodings import IDEOGRAPHIC

# Letters with no case, and at most one spelling in each encoding. Big5 has two for 十 and 卅.
_UNAMBIGUOUS = re.compile("(?:(?![十卅])[ぁ-んァ-ヶー々ｦ-ﾟ一-龠])+")
_MOST_PARTS = 4
_SHARP_S = (b"\xdf", b"\x8f\xa9\xce", b"\xa9\xac")  # In the Latin encodings, EUC-JP and EUC-KR.


def of_ascii(query: str) -> list[bytes]:
    """Return the lower-case byte strings that an ASCII query can match, or [] if unknown."""
    if not query.isascii() or "sss" in query.lower():
        return []
    head, *rest = query.lower().encode().split(b"ss")
    return [head + middle + rest[0] for middle in (b"ss", *_SHARP_S)] if rest else [head]


def japanese_parts(query: str) -> list[str]:
    """Return the query's longest runs of kana and kanji that have one form in each encoding."""
    standard = unicodedata.normalize("NFC", query).encode("shift_jis", "replace")
    return sorted(_UNAMBIGUOUS.findall(standard.decode("shift_jis")), key=len)[-_MOST_PARTS:]


def of_japanese(part: str) -> list[bytes]:
    """Return a run of kana and kanji as bytes, in each East Asian encoding that can hold it."""
    encoded = ((codec, part.encode(codec, "replace")) for codec in IDEOGRAPHIC)
    return [needle for codec, needle in encoded if needle.decode(codec) == part]
