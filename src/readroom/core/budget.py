"""The size limit of a tool result, and how a text is measured against that limit.

Text is measured JSON-escaped and in UTF-16 units, because that is what the strictest clients count.
"""

import json
from typing import NamedTuple

_escape = json.JSONEncoder(ensure_ascii=False).encode


class Budget(NamedTuple):
    """The size limit of one tool result. Some clients count characters and some count bytes."""

    characters: int
    bytes: int
    lines: int

    def minus(self, text: str) -> "Budget":
        used = measure(text)
        return Budget(
            self.characters - used.characters, self.bytes - used.bytes, self.lines - used.lines
        )

    def at_least(self, floor: "Budget") -> "Budget":
        return Budget(*map(max, self, floor))

    def load(self, text: str) -> float:
        """Return the fraction of this budget that `text` uses. Above 1, it does not fit."""
        used = measure(text)
        return max(used[0] / self.characters, used[1] / self.bytes, used[2] / self.lines)

    @property
    def overdrawn(self) -> bool:
        return min(self) < 0


def measure(text: str) -> Budget:
    escaped = _escape(text)
    characters = size = len(escaped)
    if not escaped.isascii():
        characters = len(escaped.encode("utf-16-le", "replace")) // 2
        size = len(escaped.encode("utf-8", "replace"))
    return Budget(characters - 2, size - 2, text.count("\n"))
