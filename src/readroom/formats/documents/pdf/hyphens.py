"""Decide whether a line-end hyphen is part of a word, from the document's other spellings."""

import re

from readroom.formats.documents.pdf.lines import BREAK
from readroom.formats.documents.pdf.model import Block

_WORD = re.compile(rf"[\w{BREAK}-]+")
# Words that usually take a hyphen, as the first or the last part of a compound.
_FIRST = re.compile(
    "self|non|well|read|write|high|low|cross|half|third|long|short|real|built|open|end|user|full|e"
).fullmatch
_LAST = re.compile(
    "only|based|free|specific|level|time|term|side|party|wide|related|defined|known|aware|safe"
    "|driven|oriented|scale|source|up|off|to|of|and|the"
).fullmatch
_ENOUGH_WORDS = 500  # With this many, a document that breaks words repeats one of them.


def resolve(blocks: list[Block]) -> None:
    """Replace each `BREAK` (a hyphen at a line's end) with a hyphen, or remove it."""
    broken = [block for block in blocks if BREAK in block.text]
    if not broken:
        return
    words = {word for block in blocks for word in _WORD.findall(block.text.casefold())}
    breaks_words = len(words) < _ENOUGH_WORDS or any(
        BREAK in word and word.replace(BREAK, "") in words for word in words
    )

    def mended(found: re.Match[str]) -> str:
        if BREAK not in found[0]:
            return found[0]
        whole, hyphenated = found[0].replace(BREAK, ""), found[0].replace(BREAK, "-")
        first, *_, last = found[0].split(BREAK)
        if hyphenated.casefold() in words or not (first[-1:] + last[:1]).isalpha():
            return hyphenated
        if whole.casefold() in words:
            return whole
        is_compound = (
            not (whole.isalpha() and whole[1:].islower())
            or _FIRST(first.casefold())
            or _LAST(last)
            or (len(first) > 2 and len(last) > 2 and {first.casefold(), last} <= words)
        )
        return whole if breaks_words and not is_compound else hyphenated

    for block in broken:
        block.text = _WORD.sub(mended, block.text)
