"""A file or a folder as a row of a listing."""

import functools
import stat
import time
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.json import Json
from readroom.core.source import Body, Entry
from readroom.formats import detect, encodings, mime
from readroom.sources.folder.walk import File

if TYPE_CHECKING:
    from readroom.sources.folder.base import FileSource


class FolderEntry(Entry):
    __slots__ = ("_mount", "key")

    def __init__(self, owner: "FileSource", shown: str) -> None:
        self._mount, self.key = owner, shown

    @property
    def uri(self) -> str:
        return self._mount.uri_of(self.key)

    @property
    def name(self) -> str:
        return display(self.key)

    @property
    def is_folder(self) -> bool:
        return self.key.endswith("/")

    def describe(self) -> Json | None:
        return {"uri": self.uri, "name": self.name}


class FileEntry(FolderEntry):
    __slots__ = ("_file", "named_type")

    def __init__(self, owner: "FileSource", file: File) -> None:
        self._mount, self.key, self._file = owner, file.shown, file
        self.named_type = mime.by_name(file.shown)

    def describe(self) -> Json | None:
        directory, name, shown = self._file
        try:
            status = directory.status(name)
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        row: Json = {
            "uri": self._mount.uri_of(shown),
            "name": display(shown),
            "mimeType": self.named_type,
            "size": status.st_size,
            "annotations": {"lastModified": _utc(status[stat.ST_MTIME])},
        }
        if not self.named_type:
            self._sniff(row)
        return row

    def open_directly(self, call: Call) -> Body | None:
        try:
            return self._mount.content(self._file, call)
        except OSError:
            return None  # Opening it by its URI will say why.

    def _sniff(self, row: Json) -> None:
        try:
            with self._mount.body(self._file) as body:
                if derived := detect.listed_type(body):
                    del row["size"]  # It is not known before the file is converted.
                row["mimeType"] = derived or mime.kind_of(body).mime
        except (OSError, Unreadable):
            row["mimeType"] = mime.BINARY


def display(path: str) -> str:
    """Names that are not UTF-8, such as those unpacked from a Shift_JIS zip, made readable."""
    if path.isascii():
        return path
    if not path.isprintable():
        path = "/".join(encodings.decode(unquote_to_bytes(uris.escape(n))) for n in path.split("/"))
    return uris.nfc(path)


@functools.lru_cache(maxsize=256)
def _utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 1 << 34)))
