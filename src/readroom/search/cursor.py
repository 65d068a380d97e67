"""The position from which a search resumes."""

from typing import NamedTuple

from readroom.core import cursors

NAMES, LINES = range(2)  # The stages of a search.


class SearchCursor(NamedTuple):
    """Where a search resumes: after the entry `key`, or inside that entry if it is unfinished."""

    stage: int = NAMES
    names: int = 0  # With `lines`, how many have matched so far.
    lines: int = 0
    source: int = 1  # Source 0 is the overview, which only repeats the others.
    offset: int = 0  # With `line` and `state`, the start of the block that was being searched.
    line: int = 1
    state: int = 0
    skip: int = 0  # How much of that block has been searched.
    hit_line: int = 0  # The line of the last hit, which may have further excerpts.
    length: int = 0  # With `checksum`, tells whether the block is still the same.
    checksum: int = 0
    snapshot: int = 0
    key: str = ""  # The entry's key and, after a NUL, the URI of its unfinished page if it has one.

    @property
    def entry_key(self) -> str:
        return self.key.partition("\0")[0]

    @property
    def is_inside_entry(self) -> bool:
        return bool(self.length) or "\0" in self.key

    def pack(self) -> str:
        return cursors.pack("s", *self[:-1], key=self.key)

    @classmethod
    def unpack(cls, cursor: str) -> "SearchCursor":
        """Decode a cursor string made by `pack`. An empty string means the start of a search."""
        if not cursor:
            return cls()
        numbers, key = cursors.unpack(cursor, "s", len(cls._fields) - 1)
        return cls._make([*numbers, key])
