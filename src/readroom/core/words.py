"""Sizes, times and counts, as a reader likes them."""

import functools
from datetime import datetime


def size(count: float) -> str:
    if count < 1024:
        return f"{count} B"
    for unit in ("KB", "MB", "GB", "TB"):  # noqa: B007 - the last one tried is the answer
        count /= 1024
        if count < 1000:
            break
    return f"{count:.1f} {unit}"


@functools.lru_cache(maxsize=64)
def moment(seconds: int) -> str:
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
