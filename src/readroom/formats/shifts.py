"""The states that a decoder can be in between two characters.

A cursor carries one, and giving CPython's ISO-2022 decoders any other crashes the process.
"""

import codecs
import functools

_SETS = (b"(", b")", b".", b"$", b"$(", b"$)")
_SHIFTS = (
    *(b"\x1b" + which + bytes([final]) for which in _SETS for final in b"@ABCDFIJOPQ"),
    *(b"\x1b0", b"A", b"\n", b"\x0e", b"\x0f", b"~{", b"~}"),
)


@functools.cache
def states_of(codec: str) -> frozenset[int]:
    decoder = codecs.getincrementaldecoder(codec)("replace")
    found = [decoder.getstate()[1]]
    for state in found:  # It grows until no shift leads anywhere new.
        for shift in _SHIFTS:
            decoder.setstate((b"", state))
            decoder.decode(shift)
            if (reached := decoder.getstate()[1]) not in found:
                found.append(reached)
    return frozenset(found)
