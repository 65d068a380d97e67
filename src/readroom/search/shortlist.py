"""What an exact search must still look at in a folder whose index has ruled out the rest.

It is made from the listing that checked the index, so the folder is walked only once.
"""

import itertools
from collections.abc import Iterator

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Batch, Entry, Listed, Omission, Source
from readroom.formats import mime
from readroom.search.index import IndexView, survey
from readroom.search.summary import Summary
from readroom.sources.folder.entries import display
from readroom.sources.mount import split_key


class Shortlist:
    def __init__(self, source: Source, view: IndexView, may_hold: set[str], call: Call) -> None:
        self._source, self._view, self._call = source, view, call
        kinds = survey.MEDIA, survey.BINARY
        self._binary = {key: kind for key, kind in view.scanned_only.items() if kind in kinds}
        unsure = {*view.must_open, *view.unindexed, *view.scanned_only}
        self._wanted = may_hold | unsure
        self._may_have_members = {k for k in unsure - self._binary.keys() if not mime.by_name(k)}

    def may_name(self, word: str) -> bool:
        """Return False if no entry's name holds this folded text."""
        names = "//".join(itertools.chain(self._view.fresh, self._wanted))
        is_sure = names.isprintable() and not self._may_have_members
        return not is_sure or word in uris.fold(names)

    def batches(self, filter: Filter, summary: Summary) -> Iterator[Listed]:
        """Yield what may match, and count the files that cannot as searched."""
        for item in self._view.listing:
            if isinstance(item, Omission):
                yield item
                continue
            keys = [item] if isinstance(item, str) else item.keys
            admitted = (
                [k for k in keys if filter.admits(*self._label(k))] if filter.pattern else keys
            )
            wanted = self._wanted.intersection(admitted)
            summary.searched += len(admitted) - len(wanted)
            if not wanted:
                continue
            for key in sorted(wanted & self._binary.keys()):
                yield Omission(self._source.uri_of(key), self._binary[key])
                wanted.remove(key)
            if isinstance(item, survey.Run):
                yield from self._batch(item, wanted)
            elif wanted:
                yield from self._entries(item)

    def _batch(self, run: survey.Run, wanted: set[str]) -> Iterator[Batch]:
        names = {k: name for k, name in zip(run.keys, run.files.names, strict=True) if k in wanted}
        if keys := list(names):
            yield Batch(
                run.files._replace(names=list(names.values())),
                keys[-1],
                lambda kept: (entry for at in kept for entry in self._entries(keys[at])),
                lambda at: self._label(keys[at]),
                prefix="",
                names=keys,
                descriptor=None,
            )

    def _entries(self, key: str) -> Iterator[Entry]:
        name, uri = self._label(key)
        if key not in self._may_have_members:
            return iter([Entry(key, uri, name)])
        listed = self._source.entries(Filter(uri), "", self._call)
        return itertools.takewhile(lambda entry: split_key(entry.key)[0] == key, listed)

    def _label(self, key: str) -> tuple[str, str]:
        return display(key), self._source.uri_of(key)
