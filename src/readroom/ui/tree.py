"""One level of the tree. A folder is listed as it is; any other list is grouped by its URIs."""

import re
from collections.abc import Iterator

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.source import Source
from readroom.sources.folder.source import Folder
from readroom.ui.targets import Shelf

_FIRST_BATCH, _BATCH = 200, 10_000
_STEP = re.compile(r"[^/?#]*/++(?=.)", re.DOTALL)


def rows(shelf: Shelf, call: Call, folder: str) -> Iterator[Json]:
    """A row has a `name`, and a `uri` to read, a `folder` to list, or both."""
    batch: list[Json] = []
    size = _FIRST_BATCH
    for source in shelf.catalog.served:
        if isinstance(source, Folder):
            found = _of_folder(source, folder, call)
        else:
            found = _grouped(_names(shelf, source, folder, call), folder)
        for row in found:
            batch.append(row)
            if len(batch) == size:
                call.check()
                yield {"rows": batch}
                batch, size = [], _BATCH
    yield {"rows": batch, "warning": "" if folder else " ".join(shelf.catalog.warnings())}


def _of_folder(source: Folder, folder: str, call: Call) -> Iterator[Json]:
    if not folder:
        yield {"name": source.name, "folder": source.root_uri}
        return
    for entry in source.entries(Filter(folder, shallow=True), "", call):
        name, uri = entry.name.rstrip("/").rpartition("/")[2], entry.uri
        if entry.is_folder:
            yield {"name": name, "folder": uri}
        elif not entry.is_container:
            yield {"name": name, "uri": uri}
        else:  # A database, which opens into its tables.
            yield {"name": name, "uri": uri, "folder": uri + "/"}


def _names(shelf: Shelf, source: Source, folder: str, call: Call) -> dict[str, str]:
    """Listing the top asks the source again. The levels below it share that answer."""
    if not folder or source not in shelf.listed:
        shelf.listed[source] = {one.uri: one.name for one in source.entries(Filter(), "", call)}
    return shelf.listed[source]


def _grouped(names: dict[str, str], folder: str) -> Iterator[Json]:
    """A step of a URI ends after a run of slashes, so the first is its scheme."""
    found: dict[str, Json] = {}
    for uri, name in names.items():
        rest = uri[len(folder) :]
        if not uri.startswith(folder) or (folder and rest[:1] in ("", "/")):
            continue
        if not (step := _STEP.match(rest)):
            is_path = uris.unescape(uri).endswith(name)
            label = (is_path and name.rpartition("/")[2]) or name
            # A resource shares its row with the folder of the same name.
            found.setdefault(rest + ("\0" if "/" in rest else "/"), {}).update(name=label, uri=uri)
        elif "folder" not in (row := found.setdefault(step[0], {})):
            label = step[0] if "//" in step[0] else step[0][:-1] or "/"
            row.update({"name": uris.unescape(label), **row, "folder": folder + step[0]})
    return iter(found.values())
