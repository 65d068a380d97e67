"""The layout of a tool result: a header, an empty line, then the unchanged content.

The header comes first because clients cut a long result in the middle or at the end.
"""

import functools
import json
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from readroom.catalog.catalog import MOST_WARNINGS, WARNING_CHARACTERS, Catalog
from readroom.core import humanize
from readroom.core.budget import Budget

# Reserves space for the parts of a header that are known only once the content is cut.
_HEADER_PADDING = "x" * 420 + "\n" * 8
_SMALLEST_BUDGET = Budget(64, 256, 1)


class Image(NamedTuple):
    data: bytes
    mime: str


class NextCall(NamedTuple):
    """A tool call that a result suggests. Arguments that are empty, zero or false are left out."""

    tool: str
    arguments: Mapping[str, object]
    label: str = "more"

    def __str__(self) -> str:
        given = {name: value for name, value in self.arguments.items() if value}
        return f"{self.label}: {self.tool} {json.dumps(given, ensure_ascii=False)}"


class Result(NamedTuple):
    """A tool's result: header lines, content, images, and the call that fetches the next page."""

    header: Sequence[str]
    content: str = ""
    images: Sequence[Image] = ()
    more: NextCall | None = None  # Gives the rest, when the answer did not fit.

    @property
    def text(self) -> str:
        header = [*self.header, str(self.more)] if self.more else self.header
        return "\n".join(header) + "\n\n" + self.content


@functools.lru_cache(maxsize=64)
def content_budget(budget: Budget, *header_parts: str) -> Budget:
    """Return the budget left for content after a result header that contains `header_parts`."""
    return budget.minus(_HEADER_PADDING + "".join(header_parts)).at_least(_SMALLEST_BUDGET)


def warnings_padding(catalog: Catalog) -> str:
    """Return padding that reserves header space for each source's warning after the first."""
    return ("x" * WARNING_CHARACTERS + "\n") * (min(len(catalog.served), MOST_WARNINGS) - 1)


def as_of(verb: str, modified: float | None = None) -> str:
    """Return the header line that dates a result, such as "read 2027-01-05T10:00:00+09:00"."""
    now = f"{verb} {humanize.iso_time(int(time.time()))}"
    return now if modified is None else f"modified {humanize.iso_time(int(modified))}, {now}"
