"""The list tool. It lists every resource if all fit in one result, or else folder by folder."""

from collections.abc import Iterator
from typing import NamedTuple

from readroom.catalog import describe
from readroom.catalog.catalog import Catalog, ListPosition
from readroom.catalog.counting import Total, count
from readroom.core import cursors, humanize, profiles, uris
from readroom.core.budget import Budget
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.source import Omission
from readroom.tools.definition import CURSOR, FILTER, Tool
from readroom.tools.result import NextCall, Result, as_of, content_budget, warnings_padding

# In a cursor: which kind of row comes next.
_TEMPLATES, _ENTRIES = range(2)
_TOTALS_PADDING = "x" * 260


class _Progress(NamedTuple):
    """The state of a paged listing, kept in its cursor. Totals are counted on the first page."""

    stage: int = _TEMPLATES
    after: ListPosition = ListPosition()
    shown: int = 0
    total: Total = Total()
    nested: Total = Total()  # In a listing by folders, the resources at every depth.


def list_entries(catalog: Catalog, call: Call, filter: str = "", cursor: str = "") -> Result:
    parsed, budget = catalog.parse_filter(filter, call), profiles.identify(call.client_name).budget
    parsed = parsed._replace(is_brief=not parsed.pattern)
    if cursor:
        (shallow, stage, number, shown, *counts), key = cursors.unpack(cursor, "l", 8)
        totals = (Total(counts[at], bool(counts[at + 1])) for at in (0, 2))
        progress = _Progress(stage, ListPosition(number, key), shown, *totals)
        parsed = parsed._replace(shallow=bool(shallow))
        return _page(catalog, filter, parsed, progress, budget, call)
    flat = _page(catalog, filter, parsed, _Progress(), budget, call)
    if not flat.more or parsed.pattern:
        return flat
    return _page(catalog, filter, parsed._replace(shallow=True), _Progress(), budget, call)


def list_folder(catalog: Catalog, prefix: str, budget: Budget, call: Call) -> Result:
    """Return the first page of a folder's direct children."""
    parsed = Filter(prefix, shallow=True, is_brief=True)
    return _page(catalog, uris.readable(prefix), parsed, _Progress(_ENTRIES), budget, call)


def _page(
    catalog: Catalog, filter_text: str, parsed: Filter, start: _Progress, budget: Budget, call: Call
) -> Result:
    """Return as many rows after a position as fit in the budget."""
    tool = catalog.tool_name("list_resources")
    about = f" for {humanize.one_line(filter_text)}" if filter_text else ""
    padding = warnings_padding(catalog) + _TOTALS_PADDING
    space = content_budget(budget, about, filter_text, tool, padding)
    stage, after, shown, total, nested = start
    lines: list[str] = []
    templates, has_more = 0, False
    for line, row_stage, position in _rows(catalog, parsed, stage, after, call):
        space = space.minus(line + "\n")
        if lines and space.minus(uris.readable(uris.escape(position.key))).overdrawn:
            has_more = True
            break
        lines.append(line)
        stage, after = row_stage, position
        templates += stage == _TEMPLATES
        shown += stage == _ENTRIES and position.source > 0  # Source 0 is the index.

    has_folders = parsed.shallow and any(line.endswith("(folder)") for line in lines)
    omitted: set[Omission] = set()
    if not has_more:
        total = Total(shown)
    elif not total.number and (parsed.pattern or parsed.shallow):  # Others are redone as folders.
        total = count(catalog, parsed, call, omitted)
    if has_more and shown and total.number <= shown:
        total = Total(shown + 1, is_cut_short=True)
    if parsed.shallow and (has_folders or has_more) and not nested.number:
        nested = count(catalog, parsed._replace(shallow=False), call, omitted)
    elif not (has_more or start.shown or (parsed.pattern and shown)):
        count(catalog, parsed, call, omitted)

    title = _extent(start.shown, shown, total) + about
    if templates:
        title += f", and {humanize.counted(templates, 'template')}"
    header = [title, as_of("listed"), *catalog.warnings()]
    if omitted:
        uri, kind = min(omitted)
        rest = f" and {len(omitted) - 1:,} more" * (len(omitted) > 1)
        header.append(f"not listed: {humanize.one_line(uris.readable(uri), 60)} ({kind}){rest}")
    if has_folders or (nested.number and nested != total):
        header.append(
            f"Shown as folders: {nested} resources in all. "
            'Open a folder with its URI as `filter`; "*" gives every file.'
        )
    content = "".join(line + "\n" for line in lines)
    if has_more:
        numbers = (parsed.shallow, stage, after.source, shown, *total, *nested)
        arguments = {"filter": filter_text, "cursor": cursors.pack("l", *numbers, key=after.key)}
        return Result(header, content, more=NextCall(tool, arguments))
    if note := _empty_note(catalog, parsed, call):
        header.append(note)
    elif filter_text and not (lines or shown or omitted):
        header.append(
            "The filter selects nothing. `filter` is a URI, a glob relative to each mount, "
            "or a substring. Leave it out to see all."
        )
    return Result(header, content)


def _extent(before: int, shown: int, total: Total) -> str:
    """Describe which entries are on a page, as in "first 129 of 600 entries"."""
    if before and shown > before:
        return f"entries {before + 1:,}-{shown:,} of {total}"
    if shown < total.number:
        return f"first {shown:,} of {total} entries"
    return humanize.counted(shown, "entry", "entries")


def _rows(
    catalog: Catalog, parsed: Filter, stage: int, after: ListPosition, call: Call
) -> Iterator[tuple[str, int, ListPosition]]:
    """Yield (line, stage, resume position) for each template and then for each resource."""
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
    "List <served>, with URIs and sizes. For answers, search first.",
    {"filter": FILTER, "cursor": CURSOR},
)
