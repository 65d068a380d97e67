"""List the files that an exact search must still open after the index has ruled out the rest.

The list reuses the inventory that was compared with the index, so the folder is not walked again.
"""

import itertools
from collections.abc import Iterator

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Batch, Entry, Listed, LocalFiles, Omission, Run, Source
from readroom.formats import detect, mime
from readroom.search.index import IndexView
from readroom.search.summary import BINARY, MEDIA, Summary
from readroom.sources.folder.entries import display
from readroom.sources.folder.walk import holds_files
from readroom.sources.mount import split_key


class Shortlist:
    """Lists only the files that may match: the keys in `may_hold`, and any unindexed files."""

    def __init__(self, source: Source, view: IndexView, may_hold: set[str], call: Call) -> None:
        self._source, self._inventory, self._call = source, view.inventory, call
        self._binary = {k: kind for k, kind in view.scanned_only.items() if kind in (MEDIA, BINARY)}
        unsure = {*view.must_open, *view.unindexed, *view.scanned_only}
        self._wanted = may_hold | unsure
        self._may_have_members = {
            key
            for key in unsure - self._binary.keys()
            if not (mime.by_name(key) or holds_files(key) or split_key(key)[1])
            and key.rpartition(".")[2] not in detect.CONVERTERS
        }

    def entries(self, word: str) -> Iterator[Entry]:
        """Yield the entries whose name may contain `word`, which must already be normalised."""
        for key in self._inventory.stamps:
            name = key.lower() if key.isascii() else uris.fold(display(key))
            if word in name or key in self._may_have_members:
                yield from self._entries(key)

    def batches(self, filter: Filter, summary: Summary) -> Iterator[Listed]:
        """Yield the files that may match, and count the other files as searched in `summary`."""
        for item in self._inventory.listing:
            if isinstance(item, Omission):
                yield item
                continue
            keys = item.keys
            if filter.pattern:  # A filter may admit a table, and not its database.
                keys = [
                    key
                    for key in keys
                    if key in self._may_have_members or filter.admits(*self._label(key))
                ]
            wanted = self._wanted.intersection(keys)
            summary.searched += len(keys) - len(wanted)
            if wanted:
                yield from self._listed(item, wanted)

    def _listed(self, run: Run, wanted: set[str]) -> Iterator[Listed]:
        names = dict(zip(run.keys, run.files.names if run.files else run.keys, strict=True))
        for kind, group in itertools.groupby((k for k in names if k in wanted), self._binary.get):
            keys = list(group)
            if kind:
                yield from (Omission(self._source.uri_of(key), kind) for key in keys)
            elif run.files:
                yield self._batch(run.files, {key: names[key] for key in keys})
            else:
                yield from (entry for key in keys for entry in self._entries(key))

    def _batch(self, files: LocalFiles, names: dict[str, str]) -> Batch:
        keys = list(names)
        return Batch(
            files._replace(names=list(names.values())),
            keys[-1],
            lambda kept: (entry for at in kept for entry in self._entries(keys[at])),
            lambda at: self._label(keys[at]),
        )

    def _entries(self, key: str) -> Iterator[Entry]:
        name, uri = self._label(key)
        if key not in self._may_have_members:
            return iter([Entry(key, uri, name)])
        listed = self._source.entries(Filter(uri), "", self._call)
        return itertools.takewhile(lambda entry: split_key(entry.key)[0] == key, listed)

    def _label(self, key: str) -> tuple[str, str]:
        return display(key), self._source.uri_of(key)
