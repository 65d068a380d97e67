"""Sizes, times and counts, as a reader likes them."""

from datetime import datetime


def size(count: float) -> str:
    if count < 1024:
        return f"{count} B"
    for unit in ("KB", "MB", "GB", "TB"):  # noqa: B007 - the last one tried is the answer
        count /= 1024
        if count < 1000:
            break
    return f"{count:.1f} {unit}"


def moment(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
    except (OSError, OverflowError, ValueError):
        return "at an unknown time"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def one_line(text: str, most: int = 200) -> str:
    """Someone else's text, made fit to stand inside a line of ours."""
    shown = " ".join(text[: most * 2].split())
    return shown if len(shown) <= most else shown[: most - 1] + "…"
