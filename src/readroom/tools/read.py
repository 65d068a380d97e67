"""The read tool. It returns a page of a resource's text, or a picture with a caption."""

import re
from collections.abc import Sequence

from readroom.catalog import paging, ranges
from readroom.catalog.catalog import Catalog, Route
from readroom.catalog.paging import Page
from readroom.core import humanize, limits, profiles, uris
from readroom.core.call import Call
from readroom.core.errors import Changed, Unreadable
from readroom.core.selectors import Selector
from readroom.core.source import META_CONVERTED, Body, IsFolder
from readroom.formats import detect, masking, mime
from readroom.formats.mime import Kind
from readroom.formats.text import Text
from readroom.tools import query, resource_read
from readroom.tools.definition import CURSOR, Tool, argument
from readroom.tools.list import list_folder
from readroom.tools.result import Image, NextCall, Result, as_of, content_budget

_PICTURES_BESIDE_TEXT = 4
_PICTURE_MARKER = re.compile(r"\[[\w ]{1,30} (\?image=\d{1,9})[]:]")
_COUNTED_BYTES = 4 * limits.MIB  # The first page of a larger text gives only its size.
_OFFER_PADDING = "x" * 80 + "\n"  # Reserves header space for the length and the outline's call.


def read(
    catalog: Catalog,
    call: Call,
    uri: str,
    line: int | None = None,
    lines: int | None = None,
    cursor: str = "",
    outline: bool | None = None,
    section: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Result:
    try:
        body, (_, base, selector) = _open(catalog, uri, cursor, call)
        with body:
            kind = mime.kind_of(body)
            base = uri if selector.selects_other_content else base
            is_outline, name = (outline or selector.outline) and not cursor, uris.readable(base)
            is_whole = is_outline and not (section or selector.section or since or until)
            if is_whole and (table := query.outline_of(catalog, name, body, call)):
                return query.with_call(catalog, name, table)
            if not kind.is_text and not cursor:
                return _binary(body, kind, uris.readable(base), call)
            selector = selector.overridden(line=line, lines=lines, outline=outline, section=section)
            selector = selector.overridden(since=since, until=until)
            result = _text(catalog, Text(body, call), kind, base, selector, cursor, call)
            if body.parts and not cursor and not selector.needs_outline:
                return result._replace(images=_pictures_among(body.parts, call))
            return query.with_call(catalog, name, result) if is_outline else result
    except IsFolder as folder:
        budget = profiles.identify(call.client_name).budget
        return list_folder(catalog, folder.prefix, budget, call)
    except Unreadable as error:
        raise resource_read.about(uri, error) from None


def _open(catalog: Catalog, uri: str, cursor: str, call: Call) -> tuple[Body, Route]:
    """Open a resource, or the snapshot of it that the cursor refers to."""
    if not cursor or not (snapshot := paging.snapshot_in(cursor)):
        return catalog.open(uri, call)
    route = _, base, selector = catalog.route(uri)
    body = catalog.snapshots.get(snapshot, uri if selector.selects_other_content else base, call)
    if body is None:
        raise Changed("the copy that was being paged has expired. Start again, without `cursor`.")
    return body, route


def _text(
    catalog: Catalog, text: Text, kind: Kind, base: str, selector: Selector, cursor: str, call: Call
) -> Result:
    body, tool, lines = text.body, catalog.tool_name("read_resource"), selector.lines
    uri = uris.readable(base)
    part = ranges.resolve(text, selector._replace(line=None) if cursor else selector)
    start = paging.resume(cursor, part.text.body) if cursor else part.start
    same = {"uri": uri, "outline": selector.outline, "section": selector.section}
    same |= part.times or {"since": selector.since, "until": selector.until}
    budget = profiles.identify(call.client_name).budget
    is_document = META_CONVERTED in (body.info.meta or {})
    named: tuple[str, ...]
    named = uri[:300], uri, tool, part.label, selector.section or "", body.info.next_uri or ""
    named += (f"{uri} {tool} {_OFFER_PADDING}" if is_document else "",)
    space = content_budget(budget, *named, *part.notes, str(part.times or ""))
    is_long = start == text.start and not part.label and body.size > space.characters
    if is_long:
        space = content_budget(budget, *named, uri, tool, _OFFER_PADDING)
    elif selector.outline:
        space = space._replace(characters=min(space.characters, limits.OUTLINE_CHARACTERS))
    page, summary = paging.cut(part.text, start, space, lines), ""
    is_small = page.at_end and len(page.content) <= limits.LOG_SUMMARY_BYTES
    if part.summarise and not (cursor or lines or is_small):
        # An empty first page makes `more` start at the first entry.
        page, summary = Page("", start, start, False, 0, 0), part.summarise()

    title = _title(uri, kind, body, text.foreign_encoding)
    header = [f"{title}, {_describe(part, page)}", as_of("read", body.info.modified)]
    if summary:
        header[0] = f"{title}, summary of the {part.label} ({humanize.size(part.text.body.size)})"
    if cursor and body.info.is_generated:
        header[1] = "from the same copy as the first page"
    notes = *text.notes, *part.notes, *masking.notes(body, summary or page.content)
    header += [f"note: {note}" for note in notes]
    if detect.is_from_html(body) and not cursor:
        header[0] += "; ?raw=1 gives the HTML"
    if is_long and not page.at_end:
        from readroom.formats.outline import syntaxes

        header[0] += _length(text, page)
        if syntaxes.is_worth_offering(body, page.content) or syntaxes.is_log(text):
            header.append(str(NextCall(tool, {"uri": uri, "outline": True}, "outline")))
    if is_document and (marker := _PICTURE_MARKER.search(page.content)):
        header.append(str(NextCall(tool, {"uri": uri + marker[1]}, "to see a picture")))
    more, has_all_lines = None, lines and page.whole_lines >= lines
    if page.at_end:
        if body.info.next_uri and not part.label:
            more = NextCall(tool, {"uri": uris.readable(body.info.next_uri)})
        elif page.end.offset < part.text.body.size:
            header.append("note: it ends in half a character, which is left out until it is whole")
    elif has_all_lines and not part.label:
        if page.end.line:
            arguments = {"uri": uri, "line": page.end.line, "lines": lines}
            header.append(str(NextCall(tool, arguments, "the text goes on")))
    else:
        snapshot = 0
        if body.info.is_generated:
            snapshot = (
                paging.snapshot_in(cursor) if cursor else catalog.snapshots.keep(body, base, call)
            )
        left = lines - page.whole_lines if lines and not has_all_lines else lines
        after = paging.cursor_after(page, part.text.body, snapshot)
        more = NextCall(tool, {**same, "cursor": after, "lines": left})
    return Result(header, summary or page.content, more=more)


def _length(text: Text, page: Page) -> str:
    """Return header text with the total lines and pages or sheets, if they are cheap to count."""
    body, total = text.body, ""
    if body.size <= _COUNTED_BYTES and page.lines == page.whole_lines:
        total = f" of {text.find_line(body.size + 2).line - 1:,}"
    if sections := body.info.sections:
        total += f", {humanize.counted(len(sections), sections[0][1].partition(' ')[0])} in all"
    return total


def _describe(part: ranges.Range, page: Page) -> str:
    if not part.label:
        return _describe_lines(page, part.tail)
    extent = f", {_describe_lines(page, 0)}" if page.start.line else ""
    whole = "" if page.at_end else f" ({humanize.size(part.text.body.size)} in all)"
    return part.label + whole + extent


def _describe_lines(page: Page, tail: int) -> str:
    if not page.content:
        return "empty"
    if tail:
        last = f"last {humanize.counted(tail, 'line')}"
        return last if page.at_end else f"the first {page.lines:,} of the {last}"
    if not page.start.line:
        return f"{humanize.counted(page.lines, 'more line')} of the tail"
    extent = f"lines {page.start.line}-{page.start.line + page.lines - 1}"
    is_cut = not page.at_end and page.lines > page.whole_lines
    return f"{extent}, which goes on" if is_cut else extent


def _binary(body: Body, kind: Kind, uri: str, call: Call) -> Result:
    header = [_title(uri, kind, body), as_of("read", body.info.modified)]
    if not kind.is_picture:
        return Result(header, "Binary data, with no text to show. A resource read gives its bytes.")
    from readroom.formats import pictures

    picture = pictures.fit(body)
    if profiles.identify(call.client_name).garbles_images:
        return Result(header, f"{picture.caption} This client cannot show pictures to the model.")
    return Result(header, picture.caption, [Image(picture.data, picture.mime)])


def _pictures_among(parts: Sequence[Body], call: Call) -> list[Image]:
    images: list[Image] = []
    for part in parts:
        if (kind := mime.kind_of(part)).is_picture and len(images) < _PICTURES_BESIDE_TEXT:
            try:
                images += _binary(part, kind, "", call).images
            except Unreadable:
                continue  # The text already names the part.
    return images


def _title(uri: str, kind: Kind, body: Body, encoding: str | None = None) -> str:
    facts = f"{humanize.one_line(kind.mime, 80)}, {humanize.size(body.size)}"
    return f"{humanize.one_line(uri, 300)} ({facts}{', ' + encoding if encoding else ''})"


READ_TOOL = Tool(
    "read_resource",
    lambda catalog, call, given: read(catalog, call, **given),
    "Read a file or other resource in <served>, as paged text, a log's tail or a picture. If it "
    "is long, get its outline, then read one section.",
    {
        "uri": argument("string", "As listed or found by search."),
        "outline": argument("boolean", "List its parts, or a section's."),
        "section": argument(
            "string",
            "Heading, number, A > B, pages 7-9, slide 3, sheet, /json/pointer or POST /orders.",
        ),
        "since": argument("string", "A log's entries from 2026-04-01 18:05, 18:05 or -15m."),
        "until": argument("string", "Likewise. 18:10 includes 18:10:59."),
        "line": argument("integer", "First line, from 1. -100 gives the last 100."),
        "lines": argument("integer", "How many lines."),
        "cursor": CURSOR,
    },
    ("uri",),
)
