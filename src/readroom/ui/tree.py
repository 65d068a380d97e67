"""One level of the tree. A folder is listed as it is; any other list is grouped by its URIs."""

import re
from collections.abc import Iterator

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.source import Source
from readroom.sources.folder.source import Folder, SingleFile
from readroom.sources.folder.walk import holds_files
from readroom.sources.mount import Mount
from readroom.ui.targets import BrowseTarget

_FIRST_BATCH, _BATCH = 200, 10_000
_SEGMENT = re.compile(r"[^/?#]*/++(?=.)", re.DOTALL)


def rows(target: BrowseTarget, call: Call, folder: str) -> Iterator[Json]:
    """Yield a folder's rows in batches. Each has a `name`, and a `uri`, a `folder` or both."""
    batch: list[Json] = []
    size = _FIRST_BATCH
    for source in target.catalog.served:
        if isinstance(source, Mount) and not folder:
            found = _mount_rows(target, source, call)
        elif isinstance(source, Mount) and not folder.startswith(source.root_uri):
            continue
        elif isinstance(source, Folder):
            found = _folder_rows(source, folder, call)
        else:
            found = _grouped_rows(_names_by_uri(target, source, folder, call), folder)
        for row in found:
            batch.append(row)
            if len(batch) == size:
                call.check()
                yield {"rows": batch}
                batch, size = [], _BATCH
    yield {"rows": batch, "warning": "" if folder else " ".join(target.catalog.warnings())}


def _mount_rows(target: BrowseTarget, source: Mount, call: Call) -> Iterator[Json]:
    """Yield a mount's one row. A file is shown after its mount's name, if the two differ."""
    target.listed.pop(source, None)
    if not isinstance(source, SingleFile):
        yield {"name": source.name, "folder": source.root_uri}
        return
    for row in _grouped_rows(_names_by_uri(target, source, "", call), source.root_uri):
        is_named_after_file = uris.fold(row["name"]).startswith(uris.fold(source.name))
        yield row if is_named_after_file else {**row, "name": f"{source.name}/{row['name']}"}


def _folder_rows(source: Folder, folder: str, call: Call) -> Iterator[Json]:
    for entry in source.entries(Filter(folder, shallow=True), "", call):
        name, uri = entry.name.rstrip("/").rpartition("/")[2], entry.uri
        if entry.is_folder:
            yield {"name": name, "folder": uri}
        elif not (entry.is_container or holds_files(name)):
            yield {"name": name, "uri": uri}
        else:  # A database or an archive, which opens into its members.
            yield {"name": name, "uri": uri, "folder": uri + "/"}


def _names_by_uri(target: BrowseTarget, source: Source, folder: str, call: Call) -> dict[str, str]:
    """Return a source's resource names, which are fetched anew only for the top level."""
    if not folder or source not in target.listed:
        target.listed[source] = {one.uri: one.name for one in source.entries(Filter(), "", call)}
    return target.listed[source]


def _grouped_rows(names: dict[str, str], folder: str) -> Iterator[Json]:
    """Return the rows directly under `folder`, treating slashes in URIs as folder boundaries."""
    found: dict[str, Json] = {}
    for uri, name in names.items():
        rest = uri[len(folder) :]
        if not uri.startswith(folder) or (folder and rest[:1] in ("", "/")):
            continue
        if not (segment := _SEGMENT.match(rest)):
            is_path = uris.unescape(uri).endswith(name)
            label = (is_path and name.rpartition("/")[2]) or name
            # A resource shares its row with the folder of the same name.
            found.setdefault(rest + ("\0" if "/" in rest else "/"), {}).update(name=label, uri=uri)
        elif "folder" not in (row := found.setdefault(segment[0], {})):
            label = segment[0] if "//" in segment[0] else segment[0][:-1] or "/"
            row.update({"name": uris.unescape(label), **row, "folder": folder + segment[0]})
    return iter(found.values())
