"""Find text in the resources of a catalog.

`scan.Search` runs an exact search, and yields the events that are defined here. `ranked.find` joins
it with the best passages.
"""

from typing import NamedTuple

from readroom.core import humanize
from readroom.search.cursor import SearchCursor


class Hit(NamedTuple):
    """A search match, in a resource's name or in one line of its text."""

    uri: str
    after: SearchCursor  # Resumes just after this hit.
    line: int = 0  # 0 for a hit on the resource as a whole.
    text: str = ""
    span: tuple[int, int] = (0, 0)  # The match, in `text`.
    section: str = ""  # Its page, sheet or slide.
    context: tuple[tuple[int, str], ...] = ()  # The number and text of the lines around it.
    is_context: bool = False  # It is one of those lines, and not a match.

    @property
    def section_label(self) -> str:
        """The section's name in parentheses, to print after the line number, or ""."""
        return f" ({humanize.one_line(self.section, 60)})" if self.section else ""


class Pause(NamedTuple):
    """The search stopped early, and can resume from the cursor."""

    cursor: SearchCursor
    reason: str


type Event = Hit | Pause
