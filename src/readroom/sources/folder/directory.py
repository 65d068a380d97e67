"""Wrap an open folder, and the system calls that list, stat and open its direct children.

Where the system allows, names are opened relative to a descriptor and never through a link, so
swapping a folder for a link between a check and a read gains nothing. Windows goes by path.
"""

import enum
import errno
import itertools
import os
import stat
import sys
from collections.abc import Callable

from readroom.core import descriptors, uris
from readroom.core.files import FILE_FLAGS, FOLDER_FLAGS, NO_LINKS, OPENS_BY_DESCRIPTOR, identity
from readroom.core.source import LocalFiles

_NAMES_ARE_UTF8 = sys.getfilesystemencoding() == "utf-8"
_REPARSE_IS_LINK = 0x20000000  # Set for links and junctions, and not for cloud placeholders.
_CAN_MARK_HIDDEN = sys.platform in ("win32", "darwin")


class Kind(enum.Enum):
    FILE = enum.auto()
    FOLDER = enum.auto()
    LINK = enum.auto()
    SPECIAL = enum.auto()


_KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.FOLDER, stat.S_IFLNK: Kind.LINK}


def to_system(name: str) -> str:
    """Convert a file name from UTF-8, which readroom uses, to the locale's encoding."""
    return name if _NAMES_ARE_UTF8 else os.fsdecode(name.encode("utf-8", "surrogateescape"))


def from_system(name: str) -> str:
    return name if _NAMES_ARE_UTF8 else os.fsencode(name).decode("utf-8", "surrogateescape")


def real_path(path: str) -> str:
    """Return `os.path.realpath` of an absolute path, three times as fast if it has no link."""
    step = path
    while OPENS_BY_DESCRIPTOR and not os.path.islink(step):
        if not (step := step.rpartition("/")[0]):
            return path
    return os.path.realpath(path)


class Directory:
    """An open folder. It closes when it is no longer referenced, so walks can be generators."""

    __slots__ = ("descriptor", "path")

    def __init__(self, path: str, parent: "Directory | None" = None, name: str = "") -> None:
        self.descriptor: int | None = None
        self.path = path
        if not OPENS_BY_DESCRIPTOR:
            os.stat(path)
            return
        try:
            if parent is None:
                self.descriptor = os.open(path, FOLDER_FLAGS)
            else:
                flags = FOLDER_FLAGS | NO_LINKS
                self.descriptor = os.open(to_system(name), flags, dir_fd=parent.descriptor)
        except OSError as error:
            if error.errno == errno.ELOOP:  # A link has taken the folder's place.
                raise NotADirectoryError(error.errno, error.strerror) from None
            raise

    def __del__(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)

    def path_of(self, name: str) -> str:
        return self.path.rstrip(os.sep) + os.sep + to_system(name)

    def enter(self, name: str) -> "Directory":
        return Directory(self.path_of(name), self, name)

    def open(self, name: str) -> int:
        return descriptors.open_file(self._system_path(name), FILE_FLAGS, self.descriptor)

    def local_files(self, names: list[str]) -> LocalFiles:
        """Describe some of the folder's files so that another process can open them."""
        spelled = names if _NAMES_ARE_UTF8 else list(map(to_system, names))
        return LocalFiles(self.path, identity(self.status()), spelled)

    def status(self, name: str = ".") -> os.stat_result:
        return os.stat(self._system_path(name), dir_fd=self.descriptor, follow_symlinks=False)

    def has(self, name: str) -> bool:
        return os.access(self._system_path(name), os.F_OK, dir_fd=self.descriptor)

    def kind(self, name: str) -> Kind:
        return _kind(os.lstat(self._system_path(name), dir_fd=self.descriptor))

    def is_marked_hidden(self, name: str) -> bool:
        return _CAN_MARK_HIDDEN and _is_marked_hidden(lambda **_: self.status(name))

    def has_more_than(self, count: int) -> bool:
        with self._entries() as entries:
            return next(itertools.islice(entries, count, None), None) is not None

    def scan(self) -> tuple[list[str], list[str]]:
        """Return two lists of names: regular files and folders, and all other entries.

        Folder names end in a slash. Links and entries marked hidden are in the second list.
        """
        regular, irregular = [], []
        with self._entries() as entries:
            for entry in entries:
                if _CAN_MARK_HIDDEN and _is_marked_hidden(entry.stat):
                    irregular.append(entry.name)
                elif entry.is_file(follow_symlinks=False):
                    regular.append(entry.name)
                elif entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
                    regular.append(entry.name + "/")
                else:
                    irregular.append(entry.name)
        if _NAMES_ARE_UTF8:
            return regular, irregular
        return list(map(from_system, regular)), list(map(from_system, irregular))

    def stored_name(self, name: str) -> str | None:
        """Return the name as it is stored on disk, which may differ in case or Unicode form.

        The policy must see that name. A file system that ignores case would open `BUILD` for
        `build`, and Windows also opens `ENV~1`, `.env.` and `.env::$DATA`.
        """
        if name in ("", ".", "..") or "\0" in name:
            return None
        swapped = name.swapcase()
        ignores_case = not OPENS_BY_DESCRIPTOR or (swapped != name and self.has(swapped))
        if not ignores_case and (name.isascii() or self.has(name)):
            return name
        normalize = uris.fold if ignores_case and self.has(name) else uris.nfc
        with self._entries() as entries:
            stored = (from_system(entry.name) for entry in entries)
            alike = [other for other in stored if normalize(other) == normalize(name)]
        return name if name in alike else min(alike, default=None)

    def _entries(self) -> "os._ScandirIterator[str]":
        return os.scandir(self.path if self.descriptor is None else self.descriptor)

    def _system_path(self, name: str) -> str:
        return self.path_of(name) if self.descriptor is None else to_system(name)


def _kind(status: os.stat_result) -> Kind:
    if sys.platform == "win32" and status.st_reparse_tag & _REPARSE_IS_LINK:
        return Kind.LINK
    return _KINDS.get(stat.S_IFMT(status.st_mode), Kind.SPECIAL)


def _is_marked_hidden(get_status: Callable[..., os.stat_result]) -> bool:
    try:
        status = get_status(follow_symlinks=False)
    except OSError:
        return False
    if sys.platform == "win32":
        marks = stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM
        return bool(status.st_file_attributes & marks)
    return bool(getattr(status, "st_flags", 0) & stat.UF_HIDDEN)


def _is_junction(entry: "os.DirEntry[str]") -> bool:
    return sys.platform == "win32" and _kind(entry.stat(follow_symlinks=False)) is Kind.LINK
