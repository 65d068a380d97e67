"""Patterns in `.gitignore` syntax, matched in linear time.

A pattern matches a path itself, never a path below it. Callers go down one folder at a time, as git
does, which is what makes `!` rules come out the same as in git.
"""

from collections.abc import Iterable

import re2

from readroom.core import uris

# pathspec turns these into a regex for one character, which is only right for a partial match.
_EVERYTHING = {"*", "**", "**/*", "/**", "/**/*"}


class Globs:
    """An ordered set of patterns, in which the last match decides. Invalid ones match nothing."""

    def __init__(self, lines: Iterable[str], *, caseless: bool = False) -> None:
        # pathspec takes 10 ms to import, and many mounts have no pattern at all.
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        options = re2.Options()
        options.case_sensitive, options.dot_nl, options.log_errors = not caseless, True, False
        options.max_mem = 1 << 28
        self.lines: list[str] = []
        self._set = re2.Set.FullMatchSet(options)
        self._folders_only: list[bool] = []
        for line in lines:
            try:
                regex, _ = GitIgnoreSpecPattern.pattern_to_regex(_for_one_path(uris.nfc(line)))
                if regex is None:
                    continue
                self._set.Add(regex)
            except (ValueError, re2.error):
                continue
            self.lines.append(line)
            self._folders_only.append(line.rstrip().endswith("/"))
        self._set.Compile()

    def matching(self, path: str, is_folder: bool) -> list[int]:
        """The places in `lines` of the patterns that match this NFC path."""
        found = self._set.Match(path.encode("utf-8", "replace"))
        return [at for at in found if is_folder or not self._folders_only[at]] if found else []

    def decisive(self, path: str, is_folder: bool) -> str | None:
        """The last pattern that matches, which may be a `!` one."""
        found = self.matching(path, is_folder)
        return self.lines[max(found)] if found else None

    def covers(self, path: str, is_folder: bool = False) -> bool:
        """Whether a pattern matches the path or a folder above it."""
        while path and not self.matching(path, is_folder):
            path, is_folder = path.rpartition("/")[0], True
        return bool(path)


def _for_one_path(line: str) -> str:
    sign, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    if not pattern.endswith("\\ "):
        pattern = pattern.rstrip().removesuffix("/")
    if pattern in _EVERYTHING:
        return sign + "?*"
    return sign + pattern + ("/*" if pattern.endswith("/**") else "") if pattern else ""
