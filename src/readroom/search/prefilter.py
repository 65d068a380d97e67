"""Use raw bytes to rule out small files, and parts of large files, that cannot match a query.

These functions also run in the second process of `parallel`, so they import little and open files
by path. Whatever they cannot rule out, the search reads for itself.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stringzilla import count, find_first_of

from readroom.core import descriptors
from readroom.core.files import FILE_FLAGS, FOLDER_FLAGS, OPENS_BY_DESCRIPTOR, identity, read_at
from readroom.core.source import LocalFiles
from readroom.formats.detect import may_differ_from
from readroom.formats.encodings import Encoding
from readroom.formats.text import CHUNK
from readroom.search.matchers import Matcher

SMALL_FILE_BYTES = 120_000  # Larger buffers cost a system call each to allocate.
_PAGE_BYTES = 4095  # No file system cuts a read shorter than this before the end.
_CONTROL_BYTES = bytes(byte for byte in range(32) if byte not in b"\b\t\n\v\f\r\x1b")


class Span(NamedTuple):
    """A byte range of a file that consists of complete lines, with the number of those lines."""

    start: int
    end: int
    lines: int


def candidates(needed: Sequence[Matcher], groups: Sequence[LocalFiles]) -> list[list[int]]:
    """Return, for each group of files, the indexes of the files that may match every matcher."""
    return [_candidates_in(needed, files) for files in groups]


def _candidates_in(needed: Sequence[Matcher], files: LocalFiles) -> list[int]:
    with contextlib.suppress(OSError):
        if not OPENS_BY_DESCRIPTOR:
            paths = [os.path.join(files.folder, name) for name in files.names]
            return list(_scan(needed, paths, None))
        folder = os.open(files.folder, FOLDER_FLAGS)
        try:
            if identity(os.fstat(folder)) == files.identity:
                return list(_scan(needed, files.names, folder))
        finally:
            os.close(folder)
    return list(range(len(files.names)))


def _scan(needed: Sequence[Matcher], names: list[str], folder: int | None) -> Iterator[int]:
    for position, name in enumerate(names):
        try:
            descriptor = descriptors.open_file(name, FILE_FLAGS, folder)
            try:
                data = read_at(descriptor, SMALL_FILE_BYTES, 0)
                is_whole = len(data) <= _PAGE_BYTES or not read_at(descriptor, 1, len(data))
            finally:
                descriptors.close_file(descriptor)
        except OSError:
            yield position
            continue
        # What may be binary or a document is opened, so that the search can account for it.
        if not is_whole or find_first_of(data, _CONTROL_BYTES) >= 0 or may_differ_from(data):
            yield position
            continue
        for matcher in needed:
            if matcher.cannot_match_file(data):
                break
        else:
            yield position


def spans_without_match(
    matcher: Matcher,
    encoding: Encoding | None,
    path: str,
    file_identity: tuple[int, int],
    stretch: tuple[int, int],
) -> list[Span]:
    """Return the runs of whole lines, between two offsets of a file, that cannot match."""
    spans: list[Span] = []
    offset, stop = stretch
    with contextlib.suppress(OSError), open(os.open(path, FILE_FLAGS), "rb", buffering=0) as file:
        if identity(os.fstat(file.fileno())) != file_identity:
            return []
        while data := read_at(file.fileno(), min(CHUNK, stop - offset), offset):
            first, last = data.find(b"\n") + 1, data.rfind(b"\n") + 1
            if first < last and matcher.cannot_match_block(data, encoding):
                start, lines = offset + first, count(data, b"\n") - 1
                if spans and spans[-1].end == start:
                    start, lines = spans[-1].start, lines + spans.pop().lines
                spans.append(Span(start, offset + last, lines))
            # The next read starts at this one's last line break, so that their spans join.
            offset += last - 1 if first < last else len(data)
    return spans
