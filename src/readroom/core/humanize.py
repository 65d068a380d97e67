"""Format sizes, times, counts and untrusted text for people to read."""

import functools
import re
from datetime import UTC, datetime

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
        return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="seconds")
    except (OSError, OverflowError, ValueError):
        return "at an unknown time"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def one_line(text: str, most: int = 200) -> str:
    """Collapse a text's white space into one line, and cut it to `most` characters."""
    if len(text) <= most and text.isprintable():
        return text
    collapsed = " ".join(text[: most * 2].split())
    return collapsed if len(collapsed) <= most else collapsed[: most - 1] + "…"


def escape_controls(text: str) -> str:
    """Replace the characters that a terminal would act on with backslash escapes."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
