"""Summarise what a search found and what it skipped, for the tool, the CLI and the web UI.

"No match" always comes with what was skipped, and an incomplete count is shown as "at least".
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

from readroom.core import humanize, uris
from readroom.search.cursor import LINES, NAMES, SearchCursor

MEDIA, BINARY = "pictures, sounds and videos", "binary files and unread formats"
_EXAMPLES = 2
_MOST_REASONS = 50  # Each failure may have a message of its own.
_REGEX_SYNTAX = re.compile(r"\||\.[*+]|\\[bdsw.]|^\^|\$$|\[.+\][*+?{]|\[\w-\w|\(\?", re.IGNORECASE)


@dataclass(slots=True)
class Group:
    """The count and example URIs of the resources that were skipped or flagged for one reason."""

    count: int = 0
    examples: list[str] = field(default_factory=list)  # The first few URIs.
    last: str = ""

    def __str__(self) -> str:
        shown = ", ".join(map(shortened, self.examples))
        rest = self.count - len(self.examples)
        return f"{shown} and {rest:,} more" if rest else shown


class Groups(dict[str, Group]):
    """Resources, grouped by the reason that a search skipped or flagged them."""

    def add(self, reason: str, uri: str) -> None:
        reason = humanize.one_line(reason)
        if reason not in self and len(self) >= _MOST_REASONS:
            reason = "other reasons"
        group = self.setdefault(reason, Group())
        if uri != group.last:  # Each page of a resource may give the same reason.
            group.count, group.last = group.count + 1, uri
            group.examples = [*group.examples, uri][:_EXAMPLES]


@dataclass(slots=True)
class Summary:
    """The counts and remarks of one search. Only `names` and `lines` include earlier pages."""

    query: str
    regex: bool
    is_filtered: bool
    start: SearchCursor = field(default_factory=SearchCursor)
    stage: int = NAMES  # The stages before this one ran to their end.
    names: int = 0
    lines: int = 0
    lines_by_uri: Counter[str] = field(default_factory=Counter)
    searched: int = 0
    uncounted: int = 0  # Documents past the page, which were not converted only to be counted.
    has_unlisted: bool = False  # Some template has instances that cannot be listed.
    omitted: Groups = field(default_factory=Groups)  # By kind, such as "scanned PDFs".
    failed: Groups = field(default_factory=Groups)  # By the error's message.
    notes: Groups = field(default_factory=Groups)

    @property
    def is_whole(self) -> bool:
        return self.stage > LINES and not self.uncounted

    @property
    def has_matches(self) -> bool:
        return bool(self.names or self.lines)

    def headline(self, end: SearchCursor | None = None) -> str:
        """Return a line with the match totals, and which matches the page ending at `end` shows."""
        query = json.dumps(humanize.one_line(self.query), ensure_ascii=False)
        if not self.has_matches:
            return f"No match for {query}" if self.is_whole else f"No match so far for {query}"
        start, shown = self.start, end or self
        parts = (
            _share("matching line", start.lines, shown.lines, self.lines, self.is_whole),
            _share("matching name", start.names, shown.names, self.names, self.stage > NAMES),
        )
        return f"{' and '.join(filter(None, parts))} for {query}"

    def coverage(self) -> str:
        """Return a phrase that says how many resources were searched, for a result's header."""
        since = " from the cursor on" if self.start.stage > NAMES else ""
        until = "" if self.is_whole else " so far"
        return f"searched {humanize.counted(self.searched, 'resource')}{since}{until}"

    def remarks(self, regex_option: str, is_brief: bool = False) -> list[str]:
        """Return header remarks, most important first. `is_brief` omits binary files' URIs."""
        lines = []
        selected = self.searched or self.names or self.omitted or self.failed
        if self.is_filtered and self.is_whole and self.start.stage == NAMES and not selected:
            lines.append("the filter selects nothing: loosen it, or leave it out")
        if not (self.regex or self.lines) and self.is_whole and _REGEX_SYNTAX.search(self.query):
            lines.append(f"the query was taken literally. If it is a pattern, set {regex_option}")
        if self.has_unlisted:
            lines.append("not searched: instances of templates that are not listed")
        for kind, group in self.omitted.items():
            examples = "" if is_brief and kind in (MEDIA, BINARY) else f": {group}"
            lines.append(f"not searched: {kind} ({group.count:,}){examples}")
        return [
            *lines,
            *(f"note on {group}: {note}" for note, group in self.notes.items()),
            *(f"not searched: {group}: {error}" for error, group in self.failed.items()),
        ]

    def describe(self, regex_option: str, end: SearchCursor | None = None) -> list[str]:
        """Return the totals and every remark as lines, for output that has no size limit."""
        return [f"{self.headline(end)}; {self.coverage()}", *self.remarks(regex_option)]


def _share(noun: str, before: int, through: int, total: int, is_exact: bool) -> str:
    """Describe which matches a page shows, as in "11 to 20 of 45 matching lines"."""
    if not total:
        return ""
    whole = ("" if is_exact else "at least ") + humanize.counted(total, noun)
    if through == before:
        return f"{whole} (not on this page)"
    if before:
        return f"{before + 1:,} to {through:,} of {whole}"
    return whole if through == total and is_exact else f"first {through:,} of {whole}"


def binary_kind(mime: str) -> str:
    return MEDIA if mime.startswith(("image/", "audio/", "video/")) else BINARY


def shortened(uri: str) -> str:
    """Return a URI in one line, without its middle if it is long."""
    text = uris.readable(uri)
    return humanize.one_line(text if len(text) <= 100 else f"{text[:40]}…{text[-59:]}")
