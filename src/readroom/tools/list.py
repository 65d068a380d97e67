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


def list_entries(catalog: Catalog, call: Call, filter: str = "", cursor: str = "") -> Result:
    parsed, budget = parse_filter(filter), profiles.identify(call.client_name).budget
    if cursor:
        (shallow, stage, number), key = cursors.unpack(cursor, "l", 3)
        parsed = parsed._replace(shallow=bool(shallow))
        return _page(catalog, filter, parsed, stage, ListPosition(number, key), budget, call)
    flat = _page(catalog, filter, parsed, _TEMPLATES, ListPosition(), budget, call)
    if not flat.more or parsed.pattern:
        return flat
    # A prefix that is all of a folder's name means that folder, not a list of one.
    if filter and not filter.endswith("/") and _names_one_folder(catalog, filter, call):
        filter += "/"
    return list_folder(catalog, filter, budget, call, _TEMPLATES)


def list_folder(
    catalog: Catalog, prefix: str, budget: Budget, call: Call, stage: int = _ENTRIES
) -> Result:
    """Return the first page of a folder's direct children."""
    parsed = Filter(prefix, shallow=True)
    return _page(catalog, uris.readable(prefix), parsed, stage, ListPosition(), budget, call)


def _names_one_folder(catalog: Catalog, prefix: str, call: Call) -> bool:
    found = catalog.entries(Filter(prefix, shallow=True), ListPosition(), call)
    first_two = [uris.canonical(entry.uri) for _, entry in itertools.islice(found, 2)]
    return first_two == [uris.canonical(prefix) + "/"]


def _page(
    catalog: Catalog,
    filter_text: str,
    parsed: Filter,
    stage: int,
    after: ListPosition,
    budget: Budget,
    call: Call,
) -> Result:
    """Return as many rows after a position as fit in the budget."""
    tool = catalog.tool_name("list_resources")
    about = f" for {humanize.one_line(filter_text)}" if filter_text else ""
    space = content_budget(budget, about, filter_text, tool, warnings_padding(catalog))
    lines: list[str] = []
    next_cursor = None
    for line, row_stage, position in _rows(catalog, parsed, stage, after, call):
        space = space.minus(line + "\n")
        if lines and space.minus(uris.readable(uris.escape(position.key))).overdrawn:
            next_cursor = cursors.pack("l", parsed.shallow, stage, after.source, key=after.key)
            break
        lines.append(line)
        stage, after = row_stage, position

    header = [
        humanize.counted(len(lines), "entry", "entries") + about,
        as_of("listed"),
        *catalog.warnings(),
    ]
    if parsed.shallow and any(line.endswith("(folder)") for line in lines):
        header.append('Shown as folders. Open one with its URI as `filter`; "*" gives every file.')
    content = "".join(line + "\n" for line in lines)
    if next_cursor:
        arguments = {"filter": filter_text, "cursor": next_cursor}
        return Result(header, content, more=NextCall(tool, arguments))
    if note := _empty_note(catalog, parsed, call):
        header.append(note)
    elif not lines:
        header.append("`filter` is a URI prefix, a glob or a substring. Leave it out to see all.")
    return Result(header, content)


def _rows(
    catalog: Catalog, parsed: Filter, stage: int, after: ListPosition, call: Call
) -> Iterator[tuple[str, int, ListPosition]]:
    """Yield the lines of templates and then entries, each with where to resume after it."""
    if stage == _TEMPLATES:
        for at, template in enumerate(catalog.templates(call)[after.source :], after.source + 1):
            uri, name = template.uri_template, str(template.description.get("name", ""))
            if parsed.admits_uri(uri) and parsed.admits(name, uri):
                yield describe.template(template), _TEMPLATES, ListPosition(at)
        after = ListPosition()
    seen: set[str] = set()
    for number, entry in catalog.entries(parsed, after, call):
        if line := describe.entry(entry, seen):
            yield line, _ENTRIES, ListPosition(number, entry.key)


def _empty_note(catalog: Catalog, parsed: Filter, call: Call) -> str:
    for source in catalog.served:
        asked = not parsed.pattern and (not parsed.prefix or source.match(parsed.prefix))
        if asked and (note := source.empty_note) and not any(source.entries(Filter(), "", call)):
            return humanize.one_line(note)
    return ""


LIST_TOOL = Tool(
    "list_resources",
    lambda catalog, call, given: list_entries(catalog, call, **given),
    "List the files and other resources in <served>, with URIs and sizes.",
    {"filter": FILTER, "cursor": CURSOR},
)
