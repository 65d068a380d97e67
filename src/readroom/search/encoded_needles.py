"""Bytes of which a text must hold one to match a query, in any encoding that can be guessed.

UTF-16 and ISO-2022-JP are left to the caller, and so is UTF-8 beyond ASCII.
"""

import re
import unicodedata

from readroom.formats.encodings import IDEOGRAPHIC

# Letters with no case, and at most one spelling in each encoding. Big5 has two for 十 and 卅.
_SPELLED_ONCE = re.compile("(?:(?![十卅])[ぁ-んァ-ヶー々ｦ-ﾟ一-龠])+")
_MOST_PARTS = 4
_SHARP_S = (b"\xdf", b"\x8f\xa9\xce", b"\xa9\xac")  # In the Latin encodings, EUC-JP and EUC-KR.


def of_ascii(query: str) -> list[bytes]:
    """In lower case. Empty if the query has no such shortcut."""
    if not query.isascii() or "sss" in query.lower():
        return []
    head, *rest = query.lower().encode().split(b"ss")
    return [head + middle + rest[0] for middle in (b"ss", *_SHARP_S)] if rest else [head]


def japanese_parts(query: str) -> list[str]:
    """The longest stretches of the query that `of_japanese` can spell."""
    standard = unicodedata.normalize("NFC", query).encode("shift_jis", "replace")
    return sorted(_SPELLED_ONCE.findall(standard.decode("shift_jis")), key=len)[-_MOST_PARTS:]


def of_japanese(part: str) -> list[bytes]:
    spelt = ((codec, part.encode(codec, "replace")) for codec in IDEOGRAPHIC)
    return [needle for codec, needle in spelt if needle.decode(codec) == part]
