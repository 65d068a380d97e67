"""Read `.gitignore` and `.ignore` files, and the other files that git takes ignore rules from.

They are checked on every request, so an edit holds at once. Only their compiled form is cached.
"""

import codecs
import functools
import os
import re
import sys
from collections.abc import Hashable, Iterator

from readroom.core import descriptors, limits, uris
from readroom.core.errors import Unreadable
from readroom.core.files import READ_FLAGS, FileBody, path_stamp
from readroom.core.globs import Globs
from readroom.core.lru import LruCache
from readroom.formats import encodings
from readroom.sources.folder import git_excludes
from readroom.sources.folder.directory import Directory, from_system

NAMES = (".gitignore", ".ignore")  # The later one wins.
_CASELESS = sys.platform in ("win32", "darwin")  # As git is there.
_SHORT_PATH = 250

# Each folder's patterns, innermost first, with the path from that folder to the one being judged.
type IgnoreRules = tuple[tuple[Globs, str], ...]
# The stamp of each file that was consulted, by path, and the contents of the ignore files.
type Excludes = tuple[dict[str, Hashable], tuple[bytes, ...]]

_excludes: LruCache[Excludes] = LruCache(256)


def in_folder(directory: Directory) -> IgnoreRules:
    """Return the rules of a folder's ignore files, read by descriptor to avoid a symlink race."""
    contents = _read_ignore_files(directory.path, directory.descriptor)
    return ((_compile(contents), ""),) if contents else ()


def above(mount: str) -> IgnoreRules:
    """Return the ignore rules of the folders from the mount's parent up to the repository root."""
    found: IgnoreRules = ()
    for path, relative in repository_parents(mount):
        if contents := _read_ignore_files(path):
            found += ((_compile_except_mount(contents, relative), relative),)
    return found


def repository_parents(mount: str) -> list[tuple[str, str]]:
    """Return the folders above a mount in its git repository, each with its path to the mount."""
    parents = []
    path, relative = mount, ""
    while not os.access(path + os.sep + ".git", os.F_OK):
        path, name = os.path.split(path)
        if not name:
            return []
        relative = f"{uris.nfc(from_system(name))}/{relative}"
        parents.append((path, relative))
    return parents


def excludes(folder: str, descriptor: int | None = None) -> Excludes:
    """Read `info/exclude` and the global ignore file for a repository's root folder, else none."""
    git = folder + os.sep + ".git" if descriptor is None else ".git"
    if not os.access(git, os.F_OK, dir_fd=descriptor):
        return {}, ()
    known = _excludes.get(folder)
    if known and all(stamp and stamp == path_stamp(path) for path, stamp in known[0].items()):
        return known
    stamps: dict[str, Hashable] = {}

    def read(path: str) -> bytes:
        is_new = path not in stamps  # Config files may include each other.
        stamps.setdefault(path, path_stamp(path))
        return _read(path, None) if is_new and os.path.isfile(path) else b""

    known = stamps, tuple(filter(None, map(read, git_excludes.paths(folder, read))))
    _excludes.put(folder, known)
    return known


def _read_ignore_files(folder: str, descriptor: int | None = None) -> tuple[bytes, ...]:
    found = excludes(folder, descriptor)[1]
    for name in NAMES:
        path = folder + os.sep + name if descriptor is None else name
        # access() is quicker than a failed open, but it also says no to an overlong path.
        may_exist = len(path) > _SHORT_PATH or os.access(path, os.F_OK, dir_fd=descriptor)
        if may_exist and (data := _read(path, descriptor)):
            found += (data,)
    return found


def _read(path: str, descriptor: int | None) -> bytes:
    try:
        with FileBody(descriptors.open_file(path, READ_FLAGS, descriptor), "") as body:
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
    """Yield an ignore file's lines. Encodings may be mixed: PowerShell's >> appends UTF-16."""
    if data.startswith(codecs.BOM_UTF16_BE):
        data = data.decode("utf-16", "replace").encode("utf-16-le")
    has_utf16 = b"\0" in data or data.startswith(codecs.BOM_UTF16_LE)
    # Each segment is decoded both as bytes and as UTF-16. The wrong one gives harmless rules.
    for segment in data.split(b"\n\0"):
        yield from _byte_lines(segment.replace(b"\0", b"").removesuffix(b"\r"))
        if has_utf16:
            # A one-byte line break is an even distance from the end; a 0A in a letter is not.
            ends = (found.end() for found in re.finditer(b"\n", segment))
            utf16_start = max((end for end in ends if (len(segment) - end) % 2 == 0), default=0)
            line = segment[utf16_start:].decode("utf-16-le", "replace")
            yield line.removeprefix("\ufeff").removesuffix("\r")


def _byte_lines(data: bytes) -> Iterator[str]:
    """Yield lines, in every likely encoding if not UTF-8: a wrong guess would expose files."""
    candidates: set[str] = set()
    for line in data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").split(b"\n"):
        try:
            yield line.decode()
        except UnicodeDecodeError:
            candidates = candidates or {encodings.guess(data).codec, *encodings.IDEOGRAPHIC}
            yield from sorted({line.decode(codec, "replace") for codec in candidates})


@functools.lru_cache(maxsize=64)
def _compile_except_mount(contents: tuple[bytes, ...], mount: str) -> Globs:
    """Compile ignore files without the rules that hide the mount itself, which the user named."""
    globs = _compile(contents)
    hiding: set[int] = set()
    while mount := mount.rpartition("/")[0]:
        found = globs.matching(mount, True)
        if found and not globs.lines[max(found)].startswith("!"):
            hiding.update(found)
    kept = (line for at, line in enumerate(globs.lines) if at not in hiding)
    return Globs(kept, caseless=_CASELESS) if hiding else globs
