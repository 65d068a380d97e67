"""Tell the user which files are hidden or masked, and why. No value is ever part of it."""

from collections.abc import Iterator

from readroom.catalog.catalog import open_converted
from readroom.core.call import Call
from readroom.core.json import Json
from readroom.sources.folder import hidden_report
from readroom.sources.folder.base import FileSource
from readroom.ui.targets import BrowseTarget


def report(target: BrowseTarget, call: Call) -> Iterator[Json]:
    sources = [one for one in target.catalog.served if isinstance(one, FileSource)]
    yield from hidden_report.rows(sources, open_converted, call)
    yield {"mounts": len(sources), "isUnmasked": any(one.show_secrets for one in sources)}
