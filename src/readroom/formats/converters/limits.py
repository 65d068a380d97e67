"""The most that one document may hold."""

UNPACKED_BYTES = 256 * 1024 * 1024
"""Of the XML that is read from an Office file. Its pictures are never unpacked."""

PAGES = 10_000
CELLS = 5_000_000
OUTPUT_CHARACTERS = 64_000_000
PICTURE_SIDE = 2_000
