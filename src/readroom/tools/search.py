"""The search tool: fills one result from the stream of hits."""

import json

from readroom.catalog.catalog import Catalog
from readroom.core import humanize, limits, profiles, uris
from readroom.core.call import Call
from readroom.core.filter import parse_filter
from readroom.search.scan import ALL_WORDS, LINES, NAMES, Hit, Pause, Remark, Search, Spot
from readroom.tools import result
from readroom.tools.result import Result

_HEADINGS = {
    NAMES: "Names:",
    LINES: "Lines:",
    ALL_WORDS: "No line has the whole query. These resources hold all of its words:",
}
_REMARKS_SHOWN = 5


def search(
    catalog: Catalog,
    call: Call,
    query: str,
    filter: str = "",
    regex: bool = False,
    cursor: str = "",
) -> Result:
    tool = catalog.tool_name("search_resources")
    arguments = {"query": query, "filter": filter, "regex": regex}
    about = json.dumps(humanize.one_line(query), ensure_ascii=False)
    budget = profiles.identify(call.client_name).budget
    onward = result.next_call(tool, arguments)
    room = result.room_for_content(budget, about, onward, catalog.room_for_warnings())
    events = Search(catalog, query, regex, parse_filter(filter), call, limits.SEARCH_SECONDS)

    lines: list[str] = []
    notes: list[str] = []
    hits = remarks = 0
    last: Spot | None = None
    more: Spot | None = None
    for event in events.run(Spot.parse(cursor) if cursor else Spot()):
        if isinstance(event, Pause):
            more = event.spot
            notes.append(f"not finished: {event.reason}")
        elif isinstance(event, Remark):
            remarks += 1
            note = humanize.one_line(f"note on {uris.readable(event.uri)}: {event.reason}", 300)
            if len(notes) < _REMARKS_SHOWN and not room.minus(note + "\n").overdrawn:
                room, remarks = room.minus(note + "\n"), remarks - 1
                notes.append(note)
        else:
            line = _line(event, last)
            room = room.minus(line)
            if last and room.minus(uris.readable(uris.escape(event.after.key))).overdrawn:
                more = last
                break
            lines.append(line)
            hits, last = hits + 1, event.after

    is_offer = last is not None and last.stage == ALL_WORDS
    count = humanize.counted(hits, "match", "matches") if hits and not is_offer else "No match"
    header = [f"{count} for {about}", result.as_of("searched"), *notes]
    header += catalog.warnings()
    if remarks:
        header.append(f"{humanize.counted(remarks, 'more resource')} could not be searched")
    if not more and any(template.schemas for template in catalog.templates(call)):
        header.append("skipped: instances of templates that are not listed")
    if more:
        header.append(result.next_call(tool, {**arguments, "cursor": more.cursor()}))
    return Result(header, "".join(lines))


def _line(hit: Hit, last: Spot | None) -> str:
    stage = hit.after.stage
    heading = "" if last and last.stage == stage else _HEADINGS[stage] + "\n"
    place = uris.readable(hit.uri)
    return heading + (f"{place}:{hit.line}{hit.where}: {hit.text}\n" if hit.line else f"{place}\n")
