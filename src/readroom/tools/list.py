"""The list tool: every entry if they fit in one result, and otherwise a folder at a time."""

import itertools
from collections.abc import Iterator

from readroom.catalog import describe
from readroom.catalog.catalog import Catalog, ListPosition
from readroom.core import cursors, humanize, profiles, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.filter import Filter, parse_filter
from readroom.tools.definition import CURSOR, FILTER, Tool
from readroom.tools.result import NextCall, Result, as_of, content_budget, warnings_padding

# In a cursor: which kind of row comes next.
_TEMPLATES, _ENTRIES = range(2)

type Row = tuple[str, int, ListPosition]


def list_entries(catalog: Catalog, call: Call, filter: str = "", cursor: str = "") -> Result:
    scope, budget = parse_filter(filter), profiles.identify(call.client_name).budget
    if cursor:
        (shallow, stage, number), key = cursors.unpack(cursor, "l", 3)
        scope = scope._replace(shallow=bool(shallow))
        return _page(catalog, filter, scope, stage, ListPosition(number, key), budget, call)
    flat = _page(catalog, filter, scope, _TEMPLATES, ListPosition(), budget, call)
    if not flat.more or scope.pattern:
        return flat
    # A prefix that is all of a folder's name means that folder, not a list of one.
    if filter and not filter.endswith("/") and _names_one_folder(catalog, filter, call):
        filter += "/"
    return folder(catalog, filter, budget, call, _TEMPLATES)


def folder(
    catalog: Catalog, prefix: str, budget: Budget, call: Call, stage: int = _ENTRIES
) -> Result:
    scope = Filter(prefix, shallow=True)
    return _page(catalog, uris.readable(prefix), scope, stage, ListPosition(), budget, call)


def _names_one_folder(catalog: Catalog, prefix: str, call: Call) -> bool:
    found = catalog.entries(Filter(prefix, shallow=True), ListPosition(), call)
    first_two = [uris.canonical(entry.uri) for _, entry in itertools.islice(found, 2)]
    return first_two == [uris.canonical(prefix) + "/"]


def _page(
    catalog: Catalog,
    filter: str,
    scope: Filter,
    stage: int,
    after: ListPosition,
    budget: Budget,
    call: Call,
) -> Result:
    tool = catalog.tool_name("list_resources")
    about = f" for {humanize.one_line(filter)}" if filter else ""
    room = content_budget(budget, about, filter, tool, warnings_padding(catalog))
    lines: list[str] = []
    more = None
    for line, row_stage, mark in _rows(catalog, scope, stage, after, call):
        room = room.minus(line + "\n")
        if lines and room.minus(uris.readable(uris.escape(mark.key))).overdrawn:
            more = cursors.pack("l", scope.shallow, stage, after.source, key=after.key)
            break
        lines.append(line)
        stage, after = row_stage, mark

    header = [
        humanize.counted(len(lines), "entry", "entries") + about,
        as_of("listed"),
        *catalog.warnings(),
    ]
    if scope.shallow and any(line.endswith("(folder)") for line in lines):
        header.append('Shown as folders. Open one with its URI as `filter`; "*" gives every file.')
    content = "".join(line + "\n" for line in lines)
    if more:
        return Result(header, content, more=NextCall(tool, {"filter": filter, "cursor": more}))
    if note := _empty_note(catalog, scope, call):
        header.append(note)
    elif not lines:
        header.append("`filter` is a URI prefix, a glob or a substring. Leave it out to see all.")
    return Result(header, content)


def _rows(
    catalog: Catalog, scope: Filter, stage: int, after: ListPosition, call: Call
) -> Iterator[Row]:
    if stage == _TEMPLATES:
        for at, template in enumerate(catalog.templates(call)[after.source :], after.source + 1):
            uri, name = template.uri_template, str(template.description.get("name", ""))
            if scope.admits_uri(uri) and scope.admits(name, uri):
                yield describe.template(template), _TEMPLATES, ListPosition(at)
        after = ListPosition()
    said: set[str] = set()
    for number, entry in catalog.entries(scope, after, call):
        if line := describe.entry(entry, said):
            yield line, _ENTRIES, ListPosition(number, entry.key)


def _empty_note(catalog: Catalog, scope: Filter, call: Call) -> str:
    for source in catalog.served:
        asked = not scope.pattern and (not scope.prefix or source.match(scope.prefix))
        if asked and (note := source.empty_note) and not any(source.entries(Filter(), "", call)):
            return humanize.one_line(note)
    return ""


TOOL = Tool(
    "list_resources",
    lambda catalog, call, given: list_entries(catalog, call, **given),
    "List the files and other resources in <served>, with URIs and sizes.",
    {"filter": FILTER, "cursor": CURSOR},
)
