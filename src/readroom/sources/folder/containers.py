"""Files that hold other resources: a SQLite database its tables, and an archive its files.

A member's URI is the container's URI, a slash and the member's name. To add a kind of container,
implement `Container` and recognise it in `Containers.open`.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from readroom.core import lazy_re
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Body, Entry, Omission, QueryResult
from readroom.formats import detect
from readroom.sources.folder import sqlite_magic
from readroom.sources.folder.entries import FileEntry, display
from readroom.sources.folder.walk import File, holds_files, is_mail

if TYPE_CHECKING:
    from readroom.sources.folder.archives import Archive
    from readroom.sources.folder.base import FileSource

_PACKED = lazy_re.compile(
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|MSCF\0|xar!\0|!<arch>\n|\xed\xab\xee\xdb|\x1f\x9d"
    rb"|\x04\x22\x4d\x18|LZIP\x01|07070[127][0-9A-Fa-f]{70}|..-lh[0-7d]-|.{257}ustar[\0 ]",
    re.DOTALL,
)
_HEAD_BYTES = 512


class Container(Protocol):
    """One file that holds other resources. The member "" is the file itself."""

    entry: Entry

    def members(self, filter: Filter, after: str, call: Call) -> Iterator[Entry | Omission]:
        """Yield the members under `filter.prefix` that come after the key `after`."""

    def open(self, member: str, call: Call) -> Body:
        """Open a member, which is spelled as in its URI."""

    def query(self, sql: str, offset: int, limit: int, call: Call) -> QueryResult | None:
        """Run a caller's statement, or return None if this is not a database."""

    def version(self, member: str) -> Hashable:
        """Return a token that differs once the member has changed."""

    def listing_version(self, call: Call) -> Hashable:
        """Return a token that differs once the list of members has changed."""


class Containers:
    """Recognises the containers of one mount, and notices when their members change."""

    def __init__(self, source: "FileSource", rows: Sequence[str]) -> None:
        """`rows` holds globs of the tables whose rows are served."""
        self._source, self.rows = source, rows
        self._listed: dict[str, Hashable] = {}  # Listing versions, by their container's path.

    def open(self, node: object) -> Container | None:
        """Return the `Container` for a database, archive or mail, or None for any other node."""
        if not isinstance(node, File):
            return None
        if holds_files(node.path):
            return self.archive(node)
        head = sqlite_magic.head(node.directory, node.name)
        if not head.startswith(sqlite_magic.DATABASE):
            return None
        from readroom.sources.folder.sqlite_files import DatabaseFile

        try:
            uri, name = self._source.uri_of(node.path), display(node.path)
            return DatabaseFile(node, head, uri, name, self.rows, not self._source.show_secrets)
        except OSError:  # It has just been deleted.
            return None

    def archive(self, file: File) -> "Archive":
        from readroom.sources.folder.archives import Archive

        opener = functools.partial(self._source.open_bytes, file)
        return Archive(FileEntry.of(self._source, file), opener, self._source.rules_inside(file))

    def members(
        self, container: Container, filter: Filter, after: str, call: Call
    ) -> Iterator[Entry | Omission]:
        """List a container's members, and record the container for `poll` to check."""
        with contextlib.suppress(OSError):
            self._listed.setdefault(container.entry.key, container.listing_version(call))
        return container.members(filter, after, call)

    def poll(self, find: Callable[[list[str]], object]) -> bool:
        """Check the next listed container in turn, and return whether its member list changed."""
        for path in list(self._listed)[:1]:
            before = self._listed.pop(path)
            with contextlib.suppress(OSError):
                if container := self.open(find(path.split("/"))):
                    self._listed[path] = now = container.listing_version(Call())
                    return now != before
        return False


def guard(body: Body, entry: Entry, archive: Callable[[], "Archive"]) -> Body:
    """Return `body`, refusing the raw bytes of an archive that has hidden or secret content."""
    name = entry.name
    if holds_files(name):
        body.listing = "" if is_mail(name) else entry.uri + "/"
        body.check_raw = lambda: archive().check_bytes()
        return body
    head = body.read(0, _HEAD_BYTES)
    if compression := detect.compression_of(head[:16]):
        from readroom.formats.conversion import decompress

        head, name = decompress.head(body, compression, _HEAD_BYTES), detect.inner_name(name)
    if looks_packed(head, name) and (compression or not detect.kind_of(body)):
        archive().check_bytes()
    return body


def looks_packed(head: bytes, name: str) -> bool:
    """Return whether a file is an archive of any format, going by its first bytes or its name."""
    endings = ".zip", ".tar", ".tar.br", ".tar.lzma", ".iso", ".dmg"
    return bool(_PACKED.match(head)) or name.lower().endswith(endings)
