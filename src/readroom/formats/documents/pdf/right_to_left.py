"""Reorder Arabic and Hebrew text from a PDF's visual order into logical (reading) order."""

import re

from readroom.formats.documents.pdf import lines
from readroom.formats.documents.pdf.model import Run

_LETTER = "[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_LEFTWARDS = re.compile(rf"{_LETTER}(?:[^A-Za-z]*{_LETTER})?")
_RIGHTWARDS = re.compile(r"[A-Za-z](?:[ -~]*[A-Za-z\d])?|\d+(?:[.,:/]\d+)*")


def in_reading_order(runs: list[Run]) -> list[Run]:
    """Return a page's text runs, merged and put in logical order if any is right-to-left."""
    if not _LEFTWARDS.search("".join(run.text for run in runs)):
        return runs
    phrases = (phrase for line in lines.group(runs) for phrase in lines.phrases(line))
    return [phrase._replace(text=_reordered(phrase.text)) for phrase in phrases]


def _reordered(text: str) -> str:
    if len(re.findall(_LETTER, text)) > len(re.findall("[A-Za-z]", text)):
        return _RIGHTWARDS.sub(lambda found: found[0][::-1], text)[::-1]
    return _LEFTWARDS.sub(lambda found: _reordered(found[0]), text)
