"""Encode and decode paging cursors: a few numbers and a key, with a checksum against typos.

A cursor needs no server state, so any process that serves the same data can resume from it.
"""

import zlib

from readroom.core import uris
from readroom.core.errors import BadRequest


def pack(kind: str, *numbers: int, key: str = "") -> str:
    """Encode numbers and a key as a cursor. The letter `kind` names the operation it is for."""
    text = kind + ".".join(f"{number:x}" for number in numbers)
    if key:
        text += "." + uris.readable(uris.escape(key))
    return f"{text}.{_checksum(text)}"


def unpack(cursor: str, kind: str, count: int) -> tuple[list[int], str]:
    """Return a cursor's `count` numbers and its key. Raises `BadRequest` if it is invalid."""
    text, _, checksum = cursor.rpartition(".")
    fields = text[1:].split(".", count)
    try:
        numbers = [int(field, 16) for field in fields[:count]]
    except ValueError:
        numbers = []
    in_range = len(numbers) == count and all(0 <= number < 2**63 for number in numbers)
    is_intact = in_range and checksum == _checksum(text)
    if not is_intact or not text.startswith(kind):
        raise bad_cursor()
    return numbers, uris.unescape(fields[count]) if len(fields) > count else ""


def bad_cursor() -> BadRequest:
    return BadRequest(
        "The cursor is not one that this operation gave. "
        "Copy it exactly, or leave it out to start from the beginning."
    )


def _checksum(text: str) -> str:
    return f"{zlib.crc32(uris.nfc(text).encode('utf-8', 'replace')) & 0xFFFF:04x}"
