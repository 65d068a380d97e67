"""Find which of a source's files were added, changed or deleted since they were indexed."""

import contextlib
import re
from typing import NamedTuple

from readroom.core import limits
from readroom.core.call import Call
from readroom.core.errors import ReadroomError
from readroom.core.source import Indexable, Inventory
from readroom.formats import detect
from readroom.search.index.storage import Manifest

# The kinds of file that are not plain indexed text.
DATABASE, WITH_NOTES = INDEXED_KINDS = "databases", "texts with notes"
ARCHIVE = "archives, apart from their members"
LARGE, UNREADABLE = "large logs and data files", "unreadable files"
UNAVAILABLE, LIKELY_MEDIA = "files that could not be opened", "unopened files with a picture's name"

LOG = re.compile(r"\.(?:log|out|jsonl|ndjson)(?:[.-][\d._-]*)?(?:\.(?:gz|bz2|xz|zst))?\Z")
_MEDIA_ENDINGS = {"png", "jpg", "jpeg", "gif", "webp", "bmp", "ico", "mp3", "mp4", "wav", "mov"}
# Formats whose size says little about the size of their text.
_NEVER_LARGE = {*detect.ENDINGS, "db", "sqlite", "sqlite3"}


class Survey(NamedTuple):
    """The differences between a source's current files and its index's manifest."""

    inventory: Inventory
    # The new and changed files. Each has a kind if its name or size suggests it has no passages.
    changed: dict[str, str]
    gone: set[str]  # In the manifest, and now deleted or hidden.


def take(source: Indexable, manifest: Manifest, call: Call) -> Survey:
    inventory, known = source.inventory(call), manifest.stamps
    changed = {
        key: _kind_by_name(key, inventory.sizes[key])
        for key, stamp in inventory.stamps.items()
        if known.get(key) != stamp
    }
    for key, kind in manifest.kinds.items():
        if kind == DATABASE and key in changed:
            if schema_stamp(source, key) == known[key]:
                del changed[key]
            else:
                changed[key] = ""
    return Survey(inventory, changed, known.keys() - inventory.stamps.keys())


def is_large(key: str, size: int) -> bool:
    """Return whether a file is too large to index, so that only exact search covers it."""
    if size <= limits.INDEXED_LOG_BYTES:
        return False
    return size > limits.INDEXED_TEXT_BYTES or bool(LOG.search(key.lower()))


def schema_stamp(source: Indexable, key: str) -> int:
    """Return a change stamp for a database that depends on its schema and not on its rows."""
    with contextlib.suppress(ReadroomError):
        return hash(source.version(source.uri_of(key)))
    return -1


def _kind_by_name(key: str, size: int) -> str:
    ending = key.rpartition(".")[2].lower()
    if ending in _MEDIA_ENDINGS:
        return LIKELY_MEDIA
    return LARGE if ending not in _NEVER_LARGE and is_large(key, size) else ""
