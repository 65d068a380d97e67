"""Read `.gitignore` and `.ignore` files.

They are read on every request, so an edit holds at once. Only their compiled form is cached.
"""

import codecs
import functools
import os
import re
import sys
from collections.abc import Iterator

from readroom.core import limits, uris
from readroom.core.errors import Unreadable
from readroom.core.files import READ_FLAGS, FileBody
from readroom.core.globs import Globs
from readroom.formats import encodings
from readroom.sources.folder.directory import Directory, from_system

NAMES = (".gitignore", ".ignore")  # The later one wins.
_CASELESS = sys.platform in ("win32", "darwin")  # As git is there.
_SHORT_PATH = 250

# Each folder's patterns, innermost first, with the path from that folder to the one being judged.
type Ignores = tuple[tuple[Globs, str], ...]


def within(directory: Directory) -> Ignores:
    """By descriptor where there is one: by now, the path may lead to another folder."""
    contents = _contents(directory.path, directory.descriptor)
    return ((_compile(contents), ""),) if contents else ()


def above(mount: str) -> Ignores:
    """The rules of the folders from the mount's parent up to the repository's root, if any."""
    found: Ignores = ()
    for path, below in parents(mount):
        if contents := _contents(path):
            found += ((_sparing(contents, below), below),)
    return found


def parents(mount: str) -> list[tuple[str, str]]:
    """Those folders, each with the path from it to the mount."""
    chain = _chain(mount)
    for at, (path, _) in enumerate(chain):
        if os.access(path + os.sep + ".git", os.F_OK):
            return chain[1 : at + 1]
    return []


@functools.lru_cache(maxsize=256)
def _chain(mount: str) -> list[tuple[str, str]]:
    chain = [(mount, "")]
    while (parts := os.path.split(chain[-1][0]))[1]:
        chain.append((parts[0], f"{uris.nfc(from_system(parts[1]))}/{chain[-1][1]}"))
    return chain


def _contents(folder: str, descriptor: int | None = None) -> tuple[bytes, ...]:
    found: tuple[bytes, ...] = ()
    for name in NAMES:
        path = folder + os.sep + name if descriptor is None else name
        # Asking first is quicker, but the answer for a path that is too long is also no.
        may_exist = len(path) > _SHORT_PATH or os.access(path, os.F_OK, dir_fd=descriptor)
        if may_exist and (data := _read(path, descriptor)):
            found += (data,)
    return found


def _read(path: str, descriptor: int | None) -> bytes:
    try:
        with FileBody(os.open(path, READ_FLAGS, dir_fd=descriptor), "") as body:
            if body.size <= limits.IGNORE_FILE_BYTES:
                return body.read(0, body.size)
    except (FileNotFoundError, IsADirectoryError):
        return b""
    except (OSError, Unreadable):
        pass
    return b"*"  # Rules that cannot be read might hide anything.


@functools.lru_cache(maxsize=256)
def _compile(contents: tuple[bytes, ...]) -> Globs:
    return Globs((line for data in contents for line in _lines(data)), caseless=_CASELESS)


def _lines(data: bytes) -> Iterator[str]:
    """Several editors and shells may have written one file: PowerShell's >> appends UTF-16."""
    if data.startswith(codecs.BOM_UTF16_BE):
        data = data.decode("utf-16", "replace").encode("utf-16-le")
    has_wide = b"\0" in data or data.startswith(codecs.BOM_UTF16_LE)
    # Each stretch is read both ways. The wrong way gives rules that match nothing.
    for stretch in data.split(b"\n\0"):
        yield from _narrow_lines(stretch.replace(b"\0", b"").removesuffix(b"\r"))
        if has_wide:
            # A narrow line break is an even way from the end. Inside a letter it is an odd way.
            ends = (found.end() for found in re.finditer(b"\n", stretch))
            wide = max((end for end in ends if (len(stretch) - end) % 2 == 0), default=0)
            line = stretch[wide:].decode("utf-16-le", "replace")
            yield line.removeprefix("\ufeff").removesuffix("\r")


def _narrow_lines(data: bytes) -> Iterator[str]:
    """A rule that is not UTF-8 holds in each reading, since a wrong guess would serve its files."""
    readings: set[str] = set()
    for line in data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").split(b"\n"):
        try:
            yield line.decode()
        except UnicodeDecodeError:
            readings = readings or {encodings.guess(data).codec, *encodings.IDEOGRAPHIC}
            yield from sorted({line.decode(codec, "replace") for codec in readings})


@functools.lru_cache(maxsize=64)
def _sparing(contents: tuple[bytes, ...], mount: str) -> Globs:
    """Without the rules that hide the mount itself, since the user named it."""
    globs = _compile(contents)
    hiding: set[int] = set()
    while mount := mount.rpartition("/")[0]:
        found = globs.matching(mount, True)
        if found and not globs.lines[max(found)].startswith("!"):
            hiding.update(found)
    kept = (line for at, line in enumerate(globs.lines) if at not in hiding)
    return Globs(kept, caseless=_CASELESS) if hiding else globs
