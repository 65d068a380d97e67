"""Count the resources that a filter selects, without looking up their sizes or types."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from readroom.catalog.catalog import Catalog
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Batch, Batched, Entry, Omission
from readroom.formats import mime

# Counting stops at either time, but never within the first entries: a small total is exact.
_CPU_SECONDS, _SECONDS, _ENTRIES = 0.15, 1.0, 5000


class Total(NamedTuple):
    """A number of resources, which is a lower bound if counting was cut short."""

    number: int = 0
    is_cut_short: bool = False

    def __str__(self) -> str:
        return f"at least {self.number:,}" if self.is_cut_short else f"{self.number:,}"


def count(catalog: Catalog, filter: Filter, call: Call, omitted: set[Omission]) -> Total:
    """Count the entries that pass a filter, and add the unlistable folders to `omitted`."""
    deadline, cpu_deadline = time.monotonic() + _SECONDS, time.thread_time() + _CPU_SECONDS
    total = seen = 0
    for source in catalog.served:
        lister = source.batches if isinstance(source, Batched) else source.entries
        for item in lister(filter, "", call):
            if isinstance(item, Omission):
                omitted.add(item)
                continue
            if seen > _ENTRIES and (
                time.monotonic() > deadline or time.thread_time() > cpu_deadline
            ):
                return Total(total, is_cut_short=True)
            size = len(item.files.names) if isinstance(item, Batch) else 1
            seen += size
            if isinstance(item, Batch) and not filter.pattern and _holds_no_container(item):
                total += size
            else:
                total += sum(filter.admits(one.name, one.uri) for one in _entries(item))
    return Total(total)


def _holds_no_container(batch: Batch) -> bool:
    """Return whether every file has a known text extension, so that none is a database."""
    endings = {name.rpartition(".")[2] if "." in name else "" for name in batch.files.names}
    return all(mime.by_name(f"name.{ending}") for ending in endings)


def _entries(item: Batch | Entry) -> Iterator[Entry]:
    return item.entries(range(len(item.files.names))) if isinstance(item, Batch) else iter([item])
