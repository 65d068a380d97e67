"""Build patterns for bytes that were decoded as Latin-1, so that an index is a byte offset."""

import functools
import re


@functools.cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compile a pattern when it is first used, since most reads need none."""
    return re.compile(pattern, re.ASCII)


@functools.cache
def japanese(words: str) -> str:
    """Return a pattern for any of the space-separated words in UTF-8, Shift_JIS or EUC-JP."""
    forms = (word.encode(to) for word in words.split(" ") for to in ("utf-8", "cp932", "euc_jp"))
    return "(?:" + "|".join(re.escape(form.decode("latin-1")) for form in forms) + ")"
