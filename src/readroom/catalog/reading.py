"""The read tool: a page of text, or a picture with a caption."""

from readroom.catalog import contents, listing, pages, results
from readroom.catalog.catalog import Catalog
from readroom.catalog.pages import Page
from readroom.catalog.results import Image, Result
from readroom.core import clients, uris, words
from readroom.core.call import Call
from readroom.core.errors import Unreadable
from readroom.core.source import Body, IsFolder
from readroom.formats import mime
from readroom.formats.mime import Kind
from readroom.formats.text import Text


def read(
    catalog: Catalog,
    call: Call,
    uri: str,
    line: int | None = None,
    lines: int | None = None,
    cursor: str = "",
) -> Result:
    try:
        body, base, view = catalog.open(uri, call)
        with body:
            kind = mime.kind_of(body)
            shown = uris.readable(base)
            if not kind.is_text and not cursor:
                return _binary(body, kind, shown, call)
            line, lines = (
                view.line if line is None else line,
                view.lines if lines is None else lines,
            )
            return _text(catalog, Text(body, call), kind, shown, line, lines, cursor, call)
    except IsFolder as folder:
        return listing.folder(
            catalog, folder.prefix, clients.identify(call.client_name).budget, call
        )
    except Unreadable as error:
        raise contents.about(uri, error) from None


def _text(
    catalog: Catalog,
    text: Text,
    kind: Kind,
    uri: str,
    line: int | None,
    lines: int | None,
    cursor: str,
    call: Call,
) -> Result:
    body, tool = text.body, catalog.tool_name("read_resource")
    start, tail = pages.start_of(text, None if cursor else line, lines)
    if cursor:
        start = pages.resume(cursor, body)
    budget = clients.identify(call.client_name).budget
    page = pages.cut(text, start, results.room_for_content(budget, uri[:300], uri, tool), lines)

    title = _title(uri, kind, body, text.foreign_encoding)
    header = [f"{title}, {_extent(page, tail)}", results.as_of("read", body.modified)]
    if page.at_end:
        if page.end.offset < body.size:
            header.append("note: it ends in half a character, which is left out until it is whole")
    elif lines and page.whole_lines >= lines:
        if page.end.line:
            onward = {"uri": uri, "line": page.end.line, "lines": lines}
            header.append(results.next_call(tool, onward, "the text goes on"))
    else:
        left = lines and lines - page.whole_lines
        onward = {"uri": uri, "cursor": pages.cursor_after(page, body), "lines": left or 0}
        header.append(results.next_call(tool, onward))
    return Result(header, page.content)


def _extent(page: Page, tail: int) -> str:
    if not page.content:
        return "empty"
    if tail:
        last = f"last {words.counted(tail, 'line')}"
        return last if page.at_end else f"the first {page.lines:,} of the {last}"
    if not page.start.line:
        return f"{words.counted(page.lines, 'more line')} of the tail"
    extent = f"lines {page.start.line}-{page.start.line + page.lines - 1}"
    is_cut = not page.at_end and page.lines > page.whole_lines
    return f"{extent}, which goes on" if is_cut else extent


def _binary(body: Body, kind: Kind, uri: str, call: Call) -> Result:
    header = [_title(uri, kind, body), results.as_of("read", body.modified)]
    if not kind.is_picture:
        return Result(header, "Binary data, with no text to show. A resource read gives its bytes.")
    from readroom.formats import pictures

    picture = pictures.fit(body)
    if clients.identify(call.client_name).garbles_images:
        return Result(header, f"{picture.caption} This client cannot show pictures to the model.")
    return Result(header, picture.caption, [Image(picture.data, picture.mime)])


def _title(uri: str, kind: Kind, body: Body, encoding: str | None = None) -> str:
    facts = f"{words.one_line(kind.mime, 80)}, {words.size(body.size)}"
    return f"{words.one_line(uri, 300)} ({facts}{', ' + encoding if encoding else ''})"
