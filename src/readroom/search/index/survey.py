"""Walk a source, and find which of its files differ from those that the index holds."""

import contextlib
import operator
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.filter import Filter
from readroom.core.source import Batch, Batched, Entry, LocalFiles, Omission, Source, Watchable
from readroom.formats import detect
from readroom.search.index.storage import Manifest

# The kinds of file that are not plain indexed text.
DATABASE, WITH_NOTES = INDEXED_KINDS = "databases", "texts with notes"
LARGE, MEDIA = "large logs and data files", "pictures, sounds and videos"
BINARY, UNREADABLE = "binary files and unread formats", "unreadable files"
UNAVAILABLE = "files that could not be opened"

_LOG = re.compile(r"\.(?:log|out|jsonl|ndjson)(?:[.-][\d._-]*)?(?:\.(?:gz|bz2|xz|zst))?\Z")
_MEDIA_ENDINGS = {"png", "jpg", "jpeg", "gif", "webp", "bmp", "ico", "mp3", "mp4", "wav", "mov"}
# Formats whose size says little about the size of their text.
_NEVER_LARGE = {*detect.CONVERTERS, "docm", "xlsm", "pptm", "db", "sqlite", "sqlite3"}
# Without the device, whose number may change at a restart.
_STAMPED = operator.attrgetter("st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")


class Run(NamedTuple):
    """Consecutive plain files of one folder, and their keys."""

    files: LocalFiles
    keys: list[str]


# A string is the key of a file that is in no run. A database's tables are not listed.
type Listed = Run | str | Omission


class Change(NamedTuple):
    """A file that is new or has changed."""

    stamp: int
    size: int
    kind: str  # Set if its name and size already show that it is not indexed.


class Survey(NamedTuple):
    listing: list[Listed]
    unchanged: set[str]
    changed: dict[str, Change]
    gone: set[str]  # In the manifest, and now deleted or hidden.

    @property
    def bytes(self) -> int:
        """The size of the changed files that may be indexed."""
        return sum(change.size for change in self.changed.values() if not change.kind)


def take(source: Source, manifest: Manifest, call: Call) -> Survey:
    listing: list[Listed] = []
    served: set[str] = set()
    changed: dict[str, Change] = {}
    known = manifest.stamps
    for item, keys, stamps, sizes in _stamped(source, call):
        listing.append(item)
        served.update(keys)
        if stamps == list(map(known.get, keys)):
            continue
        for key, stamp, size in zip(keys, stamps, sizes, strict=True):
            if stamp != known.get(key):
                changed[key] = Change(stamp, size, kind_by_name(key, size))
    for key in [key for key, kind in manifest.kinds.items() if kind == DATABASE and key in served]:
        if (stamp := polled_stamp(source, key)) == known[key]:
            changed.pop(key, None)
        else:
            changed[key] = Change(stamp, 0, "")
    gone = known.keys() - served
    served.difference_update(changed)
    return Survey(listing, served, changed, gone)


def kind_by_name(key: str, size: int) -> str:
    """Return why a file with this path and size is not indexed, or "" if it may be."""
    ending = key.rpartition(".")[2].lower()
    if ending in _MEDIA_ENDINGS:
        return MEDIA
    return LARGE if ending not in _NEVER_LARGE and is_large(key, size) else ""


def is_large(key: str, size: int) -> bool:
    """Return whether a text of this size is left to the scan."""
    if size <= limits.INDEXED_LOG_BYTES:
        return False
    return size > limits.INDEXED_TEXT_BYTES or bool(_LOG.search(key.lower()))


def polled_stamp(source: Source, key: str) -> int:
    """Return a stamp from the source's own version. A database's follows only its schema."""
    with contextlib.suppress(ReadroomError):
        if isinstance(source, Watchable):
            return hash(source.version(source.uri_of(key)))
    return 0


def _stamped(
    source: Source, call: Call
) -> Iterator[tuple[Listed, list[str], list[int], list[int]]]:
    """Yield each item of the listing, with the keys, stamps and sizes of its files."""
    lister = source.batches if isinstance(source, Batched) else source.entries
    container = None
    for item in lister(Filter(), "", call):
        if isinstance(item, Batch):
            keys, rows = [item.prefix + name for name in item.names], _statuses(item)
            yield Run(item.files, keys), keys, list(map(hash, rows)), [row[0] for row in rows]
        elif isinstance(item, Omission):
            yield item, [], [], []
        elif not (container and item.uri.startswith(container)):
            container = item.uri + "/" if item.is_container else None
            yield item.key, [item.key], [_entry_stamp(source, item)], [_entry_size(item)]


def _entry_stamp(source: Source, entry: Entry) -> int:
    version = entry.version()
    return polled_stamp(source, entry.key) if version is None else hash(version)


def _entry_size(entry: Entry) -> int:
    return int((entry.describe() or {}).get("size", 0))


def _statuses(batch: Batch) -> list[tuple[int, ...]]:
    """Return what `_STAMPED` takes from each file, or a size of 0 for one that has just gone."""
    rows: list[tuple[int, ...]] = []
    folder = batch.descriptor
    start = batch.files.folder + os.sep if folder is None else ""
    for name in batch.files.names:
        try:
            rows.append(_STAMPED(os.lstat(start + name, dir_fd=folder)))
        except OSError:
            rows.append((0,))
    return rows
