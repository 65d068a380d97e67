"""One open folder, and the system calls on what is directly in it.

Where the system allows, names are opened relative to a descriptor and never through a link, so
swapping a folder for a link between a check and a read gains nothing. Windows goes by path.
"""

import enum
import errno
import itertools
import os
import stat
import sys

from readroom.core import uris
from readroom.core.files import FILE_FLAGS, FOLDER_FLAGS, NO_LINKS, OPENS_BY_DESCRIPTOR, identity
from readroom.core.source import LocalFiles

_NAMES_ARE_UTF8 = sys.getfilesystemencoding() == "utf-8"
_REPARSE_IS_LINK = 0x20000000  # Set for links and junctions, and not for cloud placeholders.


class Kind(enum.Enum):
    FILE = enum.auto()
    FOLDER = enum.auto()
    LINK = enum.auto()
    SPECIAL = enum.auto()


FILE, FOLDER, LINK, SPECIAL = Kind  # Looking up a member is slow, and walks do it for each name.
_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK}


def to_system(name: str) -> str:
    """Names inside readroom are the disk's bytes read as UTF-8, whatever the locale."""
    return name if _NAMES_ARE_UTF8 else os.fsdecode(name.encode("utf-8", "surrogateescape"))


def from_system(name: str) -> str:
    return name if _NAMES_ARE_UTF8 else os.fsencode(name).decode("utf-8", "surrogateescape")


def real_path(path: str) -> str:
    """`os.path.realpath` of an absolute path, at a third of the cost when it holds no link."""
    step = path
    while OPENS_BY_DESCRIPTOR and not stat.S_ISLNK(os.lstat(step).st_mode):
        step = step.rpartition("/")[0]
        if not step:
            return path
    return os.path.realpath(path)


class Directory:
    """Closes when the last user lets go, which is what lets walks be plain generators."""

    __slots__ = ("_descriptor", "path")

    def __init__(self, path: str, parent: "Directory | None" = None, name: str = "") -> None:
        self._descriptor: int | None = None
        self.path = path
        if not OPENS_BY_DESCRIPTOR:
            os.stat(path)
            return
        try:
            if parent is None:
                self._descriptor = os.open(path, FOLDER_FLAGS)
            else:
                flags = FOLDER_FLAGS | NO_LINKS
                self._descriptor = os.open(to_system(name), flags, dir_fd=parent._descriptor)
        except OSError as error:
            if error.errno == errno.ELOOP:  # A link has taken the folder's place.
                raise NotADirectoryError(error.errno, error.strerror) from None
            raise

    def __del__(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    @property
    def descriptor(self) -> int | None:
        return self._descriptor

    def path_of(self, name: str) -> str:
        return self.path.rstrip(os.sep) + os.sep + to_system(name)

    def enter(self, name: str) -> "Directory":
        return Directory(self.path_of(name), self, name)

    def open(self, name: str) -> int:
        return os.open(self._spell(name), FILE_FLAGS, dir_fd=self._descriptor)

    def local_files(self, names: list[str]) -> LocalFiles:
        """Name some of the folder's files so that another process can open them."""
        spelled = names if _NAMES_ARE_UTF8 else list(map(to_system, names))
        return LocalFiles(self.path, identity(self.status()), spelled)

    def status(self, name: str = ".") -> os.stat_result:
        return os.stat(self._spell(name), dir_fd=self._descriptor, follow_symlinks=False)

    def has(self, name: str) -> bool:
        return os.access(self._spell(name), os.F_OK, dir_fd=self._descriptor)

    def kind(self, name: str) -> Kind:
        return _kind(os.lstat(self._spell(name), dir_fd=self._descriptor))

    def holds_over(self, count: int) -> bool:
        with self._entries() as entries:
            return next(itertools.islice(entries, count, None), None) is not None

    def scan(self) -> tuple[list[str], list[str]]:
        """Names of files and, ending in a slash, of folders; then the names of everything else."""
        plain, odd = [], []
        with self._entries() as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    plain.append(entry.name)
                elif entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
                    plain.append(entry.name + "/")
                else:
                    odd.append(entry.name)
        if _NAMES_ARE_UTF8:
            return plain, odd
        return list(map(from_system, plain)), list(map(from_system, odd))

    def stored_name(self, name: str) -> str | None:
        """The name on disk that `name` would mean: itself if it can, or else one spelled alike.

        Rules must judge the stored name. A file system that ignores case would open `BUILD` for
        `build`, and Windows also opens `ENV~1`, `.env.` and `.env::$DATA`.
        """
        if name in ("", ".", "..") or "\0" in name:
            return None
        swapped = name.swapcase()
        forgiving = not OPENS_BY_DESCRIPTOR or (swapped != name and self.has(swapped))
        if not forgiving and (name.isascii() or self.has(name)):
            return name
        same = uris.fold if forgiving and self.has(name) else uris.nfc
        with self._entries() as entries:
            stored = (from_system(entry.name) for entry in entries)
            alike = [other for other in stored if same(other) == same(name)]
        return name if name in alike else min(alike, default=None)

    def _entries(self) -> "os._ScandirIterator[str]":
        return os.scandir(self.path if self._descriptor is None else self._descriptor)

    def _spell(self, name: str) -> str:
        if self._descriptor is None:
            return self.path_of(name)
        return name if _NAMES_ARE_UTF8 else to_system(name)


def _kind(status: os.stat_result) -> Kind:
    if sys.platform == "win32" and status.st_reparse_tag & _REPARSE_IS_LINK:
        return LINK
    return _KINDS.get(stat.S_IFMT(status.st_mode), SPECIAL)


def _is_junction(entry: "os.DirEntry[str]") -> bool:
    return sys.platform == "win32" and _kind(entry.stat(follow_symlinks=False)) is LINK
