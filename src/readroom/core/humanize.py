"""Sizes, times and counts, as a reader likes them."""

import functools
import re
from datetime import datetime

# Control characters, which a terminal would obey, and surrogates, which it cannot be sent.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def size(count: float) -> str:
    if count < 1024:
        return f"{count} B"
    for unit in ("KB", "MB", "GB", "TB"):  # noqa: B007 - the last one tried is the answer
        count /= 1024
        if count < 1000:
            break
    return f"{count:.1f} {unit}"


@functools.lru_cache(maxsize=64)
def iso_time(seconds: int) -> str:
    try:
        return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
    except (OSError, OverflowError, ValueError):
        return "at an unknown time"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def one_line(text: str, most: int = 200) -> str:
    """Someone else's text, made fit to stand inside a line of ours."""
    if len(text) <= most and text.isprintable():
        return text
    shown = " ".join(text[: most * 2].split())
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def escape_controls(text: str) -> str:
    """Someone else's text, with nothing in it that a terminal would act on."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
