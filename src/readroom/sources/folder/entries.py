"""Describe a local file as an `Entry` of a resource listing."""

import functools
import stat
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.files import settled_stamp
from readroom.core.json import Json
from readroom.core.source import Body, Entry, Source
from readroom.formats import detect, encodings, mime
from readroom.sources.folder.walk import File, holds_files, is_mail
from readroom.sources.mount import split_key

if TYPE_CHECKING:
    from readroom.sources.folder.base import FileSource


@dataclass(frozen=True, slots=True, kw_only=True)
class FileEntry(Entry):
    """The entry of a local file. Its size and type are looked up only when it is described."""

    source: "FileSource"
    file: File

    @staticmethod
    def of(source: "FileSource", file: File) -> "FileEntry":
        path = file.path
        return FileEntry(path, source.uri_of(path), display(path), source=source, file=file)

    def describe(self) -> Json | None:
        try:
            status = self.file.directory.status(self.file.name)
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        row: Json = {
            "uri": self.uri,
            "name": self.name,
            "mimeType": mime.by_name(self.key),
            "size": status.st_size,
            "annotations": {"lastModified": utc(status[stat.ST_MTIME])},
        }
        if not row["mimeType"]:
            self._add_type_from_content(row)
        return as_archive(row)

    def version(self) -> Hashable | None:
        try:
            return settled_stamp(self.file.directory.status(self.file.name))
        except OSError:
            return None

    def open(self, source: Source, call: Call) -> Body:
        try:
            return self.source.open_file(self.file, call)
        except OSError:
            return source.open(self.uri, call)  # This raises the error that explains it.

    def _add_type_from_content(self, row: Json) -> None:
        try:
            with self.source.open_bytes(self.file) as body:
                if converted := detect.listed_type(body):
                    del row["size"]  # It is not known before the file is converted.
                row["mimeType"] = converted or mime.kind_of(body).mime
        except (OSError, Unreadable):
            row["mimeType"] = mime.BINARY


def as_archive(row: Json) -> Json:
    """Return an MCP `Resource`, adjusted to describe a member list if it is an archive."""
    if holds_files(row["name"]) and not is_mail(row["name"]):
        row |= {"mimeType": mime.PLAIN, "description": "An archive. Read it to list its files."}
        row.pop("size", None)
    return row


def display(path: str) -> str:
    """Return a path for people to read, decoding names that are not UTF-8, as from an old zip."""
    if "//" in path:  # A member's key.
        container, member = split_key(path)
        return f"{display(container)}/{uris.unescape(member)}"
    if path.isascii():
        return path
    if not path.isprintable():
        path = "/".join(encodings.decode(unquote_to_bytes(uris.escape(n))) for n in path.split("/"))
    return uris.nfc(path)


@functools.lru_cache(maxsize=256)
def utc(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 1 << 34)))
