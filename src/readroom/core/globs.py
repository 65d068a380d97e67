"""Patterns in `.gitignore` syntax, matched in linear time.

A pattern matches a path itself, never a path below it. Callers go down one folder at a time, as git
does, which is what makes `!` rules come out the same as in git. pathspec is not used because
it differs from git on brackets, stray slashes and white space, and so would serve ignored files.
"""

import itertools
import re
from collections.abc import Iterable, Iterator

import re2

from readroom.core import lazy_re, limits, uris

# Paths are matched with NUL for the slash, which keeps a range such as [+-9] inside one name.
_SLASH = r"\x00"
_MEMBER = r"\[:(?P<named>[a-z]+):\]|(?P<low>\\.|[^\\])(?:-(?P<high>\\.|[^\\\]]))?"
_TOKEN = lazy_re.compile(
    r"(?P<folders>(?<![^/])\*\*+/)|(?P<rest>(?<![^/])\*\*+\Z)|(?P<star>\*+)"
    r"|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:[a-z]+:\]|\\.|[^\\\]])*+)\]|\\?.",
    re.DOTALL,
)
_WILDCARDS = {"folders": f"(?:.*{_SLASH})?", "rest": ".*", "star": f"[^{_SLASH}]*"}


class Globs:
    """An ordered set of glob patterns. The last match wins, and invalid patterns are ignored."""

    def __init__(self, lines: Iterable[str], *, caseless: bool = False) -> None:
        options = re2.Options()
        options.case_sensitive, options.dot_nl, options.log_errors = not caseless, True, False
        options.max_mem = 1 << 28
        self.lines: list[str] = []
        self._set = re2.Set.FullMatchSet(options)
        self._folders_only: list[bool] = []
        for line in lines:
            pattern = _trimmed(uris.nfc(line))
            try:
                self._set.Add(_regex(pattern))
            except (ValueError, re2.error):
                continue
            self.lines.append(line)
            self._folders_only.append(pattern.endswith("/"))
        self._set.Compile()

    def matching(self, path: str, is_folder: bool) -> list[int]:
        """Return the indexes in `lines` of the patterns that match this NFC path."""
        found = self._set.Match(path.replace("/", "\0").encode("utf-8", "replace"))
        return [at for at in found if is_folder or not self._folders_only[at]] if found else []

    def matched_names(self, folder: str, names: list[str]) -> Iterator[str]:
        """Yield the file names in a folder that match any pattern, testing them in one batch."""
        start = folder.replace("/", "\0").encode("utf-8", "replace")
        joined = uris.nfc("/".join(names)).encode("utf-8", "replace")
        paths = [start + name for name in joined.split(b"/")]
        return itertools.compress(names, map(self._set.Match, paths))

    def last_match(self, path: str, is_folder: bool) -> str | None:
        """Return the last pattern that matches the path, which may be negated with `!`."""
        found = self.matching(path, is_folder)
        return self.lines[max(found)] if found else None

    def covers(self, path: str, is_folder: bool = False) -> bool:
        """Return whether a pattern matches the path or a folder above it."""
        while path and not self.matching(path, is_folder):
            path, is_folder = path.rpartition("/")[0], True
        return bool(path)


def expand_braces(pattern: str) -> list[str]:
    """Return the patterns that `*.{md,json}` stands for. Raises `ValueError` for too many."""
    if "{" not in pattern:
        return [pattern]
    import bracex

    try:
        return bracex.expand(pattern, keep_escapes=True, limit=limits.PATTERNS)
    except (bracex.ExpansionLimitException, RecursionError):
        raise ValueError(f"its braces make over {limits.PATTERNS} patterns") from None


def _trimmed(line: str) -> str:
    """Return a line without a leading `!` and unescaped trailing spaces, or "" for a comment."""
    kept = line.rstrip(" ")
    if (len(kept) - len(kept.rstrip("\\"))) % 2:
        kept = line[: len(kept) + 1]
    return "" if kept.startswith("#") else kept.removeprefix("!")


def _regex(pattern: str) -> str:
    pattern = pattern.removesuffix("/")
    if not pattern:
        raise ValueError("no pattern")
    start = "" if "/" in pattern else _WILDCARDS["folders"]
    return start + _TOKEN.sub(_translate, pattern.removeprefix("/"))


def _translate(token: re.Match[str]) -> str:
    text = token[0]
    if token.lastgroup in _WILDCARDS:
        return _WILDCARDS[token.lastgroup]
    if token["members"]:
        members = re.sub(_MEMBER, _member, token["members"], flags=re.DOTALL)
        return f"[^{_SLASH}{members}]" if token["negated"] else f"[{members}]"
    if text in ("[", "\\"):
        raise ValueError("an open bracket or escape")
    if text == "?":
        return f"[^{_SLASH}]"
    return _SLASH if text[-1] == "/" else _literal(text[-1])


def _member(found: re.Match[str]) -> str:
    if found["named"]:
        return found[0]
    low, high = found["low"][-1], (found["high"] or found["low"])[-1]
    return f"{_literal(low)}-{_literal(max(low, high))}"


def _literal(char: str) -> str:
    return char if char.isalnum() else f"\\x{{{ord(char):x}}}"
