"""Find the files that a log was rotated to.

They are looked for beside the log after the fact. Holding the log open instead would stop its
writer from renaming it on Windows.
"""

import contextlib
import functools
import os
from collections.abc import Iterator

from readroom.catalog.catalog import open_converted
from readroom.catalog.paging import Fingerprint
from readroom.core.call import Call
from readroom.core.files import FILE_FLAGS, FileBody, identity
from readroom.core.source import Body


def rotated_files(
    path: str, last: FileBody, seen: Fingerprint, current: FileBody | None, call: Call
) -> Iterator[Body]:
    """Yield the file that was last read, under its new name, then any rotated after it.

    `path` is the log's, and `current` is the file that is there now. The caller closes each body.
    """

    def open_stored(name: str) -> FileBody:
        about, where = last.info, os.path.join(folder, name)
        descriptor = os.open(where, FILE_FLAGS)
        return FileBody(descriptor, about.name, about.encoding, where, about.needs_masking)

    def open_as_log(name: str) -> Body:
        return open_converted(functools.partial(open_stored, name), call)

    def is_successor(name: str) -> bool:
        if not may_be_copied and identity(os.lstat(os.path.join(folder, name))) != last.identity:
            return False
        with open_as_log(name) as body:
            return seen.holds_for(body)

    folder, own = os.path.split(path)
    may_be_copied = seen.size and current and current.identity == last.identity
    with contextlib.suppress(OSError):  # Renamed once more meanwhile, or not ours to read.
        stem = own.partition(".")[0]
        beside = (name for name in os.listdir(folder) if name.startswith(stem) and name != own)
        if (found := next(filter(is_successor, beside), None)) is None:
            return
        yield open_as_log(found)
        number = found.removeprefix(own + ".")
        is_numbered = number.isdecimal() and len(number) <= 3  # More digits are a date.
        for newer in range(int(number) - 1 if is_numbered else 0, 0, -1):
            name = f"{own}.{newer}"
            if current and identity(os.lstat(os.path.join(folder, name))) == current.identity:
                return
            yield open_as_log(name)
