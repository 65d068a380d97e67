"""The shape of a tool's answer: a header, an empty line, then the content unchanged.

The header comes first because clients cut from the middle or the end.
"""

import functools
import json
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from readroom.core import humanize
from readroom.core.budget import Budget

# Room for the parts of a header that are known only once the page is cut.
_HEADER_SLACK = "x" * 420 + "\n" * 8
_LEAST = Budget(64, 256, 1)


class Image(NamedTuple):
    data: bytes
    mime: str


class Result(NamedTuple):
    header: Sequence[str]
    content: str = ""
    images: Sequence[Image] = ()

    @property
    def text(self) -> str:
        return "\n".join(self.header) + "\n\n" + self.content


@functools.lru_cache(maxsize=64)
def room_for_content(budget: Budget, *header_parts: str) -> Budget:
    return budget.minus(_HEADER_SLACK + "".join(header_parts)).at_least(_LEAST)


def next_call(tool: str, arguments: Mapping[str, object], label: str = "more") -> str:
    given = {name: value for name, value in arguments.items() if value}
    return f"{label}: {tool} {json.dumps(given, ensure_ascii=False)}"


def as_of(verb: str, modified: float | None = None) -> str:
    now = f"{verb} {humanize.iso_time(int(time.time()))}"
    return now if modified is None else f"modified {humanize.iso_time(int(modified))}, {now}"
