"""Combine several sources: route each URI to its source, open resources, and list them all."""

import contextlib
import enum
import itertools
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from readroom.catalog.overview import Overview
from readroom.catalog.paging import Snapshots
from readroom.core import cursors, humanize, lazy_re, limits, selectors, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound, ToolName, Unreadable
from readroom.core.filter import Filter, parse_filter
from readroom.core.json import Json
from readroom.core.selectors import WHOLE, Selector
from readroom.core.source import (
    Batched,
    Body,
    BodyView,
    Entry,
    IsFolder,
    Source,
    Template,
    Templated,
    Watchable,
)
from readroom.formats import detect, masking, utf16_lines
from readroom.formats.text import CHUNK, Text

MOST_WARNINGS, WARNING_CHARACTERS = 4, 160
_SUGGESTION_POOL = 1000
_BARE_NOT_FOUND = lazy_re.compile(r"(?i)(unknown resource|resource\W*not found)\W*")
_HIT = lazy_re.compile(
    r"(?P<uri>.+?):(?P<first>[0-9]{1,18})(?:-(?P<last>[0-9]{1,18}))?(?::[0-9]*)?"
)


class ListPosition(NamedTuple):
    """A position in the combined listing: a source's index, and its last listed entry's key."""

    source: int = 0
    key: str = ""


class Route(NamedTuple):
    """A URI resolved to its source and selector. `source` is None if no source serves the URI."""

    source: Source | None
    uri: str  # Without the selector.
    selector: Selector


class Convert(enum.Enum):
    """Which documents and compressed files are converted to text when they are opened."""

    ALL = enum.auto()
    FILES = enum.auto()  # Not a blob that a function or a server gave as such.
    FOR_SQL = enum.auto()  # Not Parquet, which a query reads as it is stored.
    NOTHING = enum.auto()


class Catalog:
    """The resources of several sources, listed after the overview resource `readroom://index`."""

    def __init__(self, sources: Sequence[Source], tool_name: Callable[[str], str] = str) -> None:
        """`tool_name` maps a readroom tool's default name to the name that clients see."""
        self.served = list(sources)
        self.tool_name = tool_name
        self.snapshots = Snapshots()
        self._overview = Overview(self.served, tool_name)

    @property
    def sources(self) -> list[Source]:
        return [self._overview, *self.served]

    def summary(self) -> str:
        return ", ".join(filter(None, (source.summary() for source in self.served)))

    def sources_from(self, position: ListPosition) -> Iterator[tuple[int, Source, str]]:
        """Yield (index, source, key to resume after) for each source from `position` onward."""
        for number, source in itertools.islice(enumerate(self.sources), position.source, None):
            yield number, source, position.key if number == position.source else ""

    def parse_filter(self, text: str, call: Call) -> Filter:
        """Parse a tool's `filter`, or one URI that may be a glob."""
        return parse_filter(
            text,
            lambda one: self.entries(one, ListPosition(1), call),
            lambda uri: self._exact(uri, call),
        )

    def entries(
        self, filter: Filter, after: ListPosition, call: Call
    ) -> Iterator[tuple[int, Entry]]:
        """Yield (source index, entry) for each entry after `after` that passes the filter."""
        for number, source, key in self.sources_from(after):
            for entry in source.entries(filter, key, call):
                if filter.admits(entry.name, entry.uri):
                    yield number, entry

    def page(self, cursor: str, call: Call) -> tuple[list[Json], str | None]:
        """Return one page of `resources/list`, and the next page's cursor or None."""
        after = ListPosition()
        if cursor:
            (number,), key = cursors.unpack(cursor, "p", 1)
            after = ListPosition(number, key)
        size = limits.LIST_PAGE + (not cursor)  # The overview does not count.
        rows: list[Json] = []
        for number, entry in self.entries(Filter(is_brief=True), after, call):
            if len(rows) == size:
                return rows, cursors.pack("p", after.source, key=after.key)
            if row := entry.describe():
                rows.append(row)
                after = ListPosition(number, entry.key)
        return rows, None

    def templates(self, call: Call) -> list[Template]:
        return [template for source in self._templated() for template in source.templates(call)]

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Json:
        """Return the protocol's `completion` for a variable of a template."""
        offered: Iterator[str] = iter(())
        for source in self._templated():
            if any(own.uri_template == template for own in source.templates(call)):
                offered = source.complete(template, variable, typed, others, call)
                break
        values = list(itertools.islice(offered, limits.COMPLETIONS + 1))
        return {"values": values[: limits.COMPLETIONS], "hasMore": len(values) > limits.COMPLETIONS}

    def route(self, uri: str) -> Route:
        """Find the source that a URI belongs to, without opening anything."""
        if len(uri) > limits.URI_CHARACTERS:
            raise BadRequest(f"The URI is over {limits.URI_CHARACTERS:,} characters. Shorten it.")
        for source in self.sources:
            if found := source.match(uri):
                return Route(source, *found)
        return Route(None, uri, WHOLE)

    def locate(self, uri: str, call: Call) -> Route:
        """Resolve a URI or a file path, with an optional `:LINE` or `:FIRST-LAST` suffix."""
        route, hit = self.route(uri), _HIT.fullmatch(uri)
        if route.source and not hit:
            return route
        if found := self._listed(uri, call):
            return found
        if hit and (found := self._listed(hit["uri"], call)):
            line = int(hit["first"])
            lines = int(hit["last"]) - line + 1 if hit["last"] else None
            return found._replace(selector=found.selector.overridden(line=line, lines=lines))
        return route

    def open(self, uri: str, call: Call, convert: Convert = Convert.ALL) -> tuple[Body, Route]:
        """Open a resource, converting its content as the URI's selector and `convert` specify."""
        route = source, base, selector = self.locate(uri, call)
        try:
            if source is None:
                raise NotFound
            body = open_converted(lambda: source.open(base, call), call, selector, convert)
        except NotFound as error:
            raise self.not_found(base, call, str(error)) from None
        return body, route

    def version(self, uri: str) -> Hashable:
        source, base, _ = self.route(uri)
        return source.version(base) if isinstance(source, Watchable) else None

    def release(self, uri: str) -> None:
        source, base, _ = self.route(uri)
        if isinstance(source, Watchable):
            source.release(base)

    def warnings(self) -> list[str]:
        """Return the sources' warnings, shortened to fit in a result's header."""
        found = (humanize.one_line(source.warning, WARNING_CHARACTERS) for source in self.served)
        warnings = list(dict.fromkeys(filter(None, found)))
        if len(warnings) > MOST_WARNINGS:
            rest = len(warnings) - MOST_WARNINGS + 1
            warnings[MOST_WARNINGS - 1 :] = [f"{rest} more warnings: see {uris.INDEX}"]
        return warnings

    def not_found(self, uri: str, call: Call, reason: str = "") -> NotFound:
        """Return the error for a missing resource, suggesting the most similar URIs that exist."""
        # A database's URL, given where a URI belongs, holds a password.
        text = humanize.one_line(re.sub(r"(?<=://)[^/@]*:[^/]*@", "", uris.readable(uri)), 300)
        if reason.startswith(f"{text} was not found"):  # From another readroom.
            return NotFound(reason)
        if _BARE_NOT_FOUND.fullmatch(reason.replace(uri, "")):
            reason = ""
        message = f"{text} was not found" + (f": {reason.rstrip('.')}." if reason else ".")
        if nearest := self._nearest(uri, call):
            return NotFound(f"{message} Nearest: {', '.join(nearest)}")
        tool = ToolName("list_resources", self.tool_name("list_resources"))
        return NotFound(f"{message} Use ", tool, " to see what is served.")

    def _exact(self, uri: str, call: Call) -> Filter | None:
        """Return a filter for only the resource or folder at this URI, or None if unlisted."""
        own, below = uris.canonical(uri), uri.removesuffix("/") + "/"
        inside, is_folder = uris.canonical(below), False

        def is_within(_: str, other: str) -> bool:
            return (uris.canonical(other) + "/").startswith(inside)

        for source, prefix in itertools.product(self.served, dict.fromkeys([uri, below])):
            # Files are sorted, so the shortest name is among the first.
            most = 16 if isinstance(source, Batched) else None
            for entry in itertools.islice(source.entries(Filter(prefix, True), "", call), most):
                if uris.canonical(entry.uri) == own != inside:
                    return Filter(uri, pattern=is_within)
                is_folder = is_folder or is_within("", entry.uri)
        return Filter(below) if is_folder else None

    def _listed(self, text: str, call: Call) -> Route | None:
        """Resolve a URI or a mount-relative path to a listed resource, or return None."""
        if (route := self.route(text)).source:
            listed = any(self._exact(uri, call) for uri in {route.uri, text.partition("?")[0]})
            return route if listed else None
        typed, selector = selectors.split(text)
        found: dict[str, Source] = {}
        for source in self.served:
            if typed and (root := source.uri_of("")):
                mount = re.escape(uris.unescape(root.removeprefix("room://")))
                for form in (typed, uris.unescape(typed), typed.replace("\\", "/")):
                    path = uris.nfc(form).removeprefix("./")
                    for rest in (path, re.sub(f"(?i)^{mount}", "", path)):
                        found[root + uris.escape(rest)] = source
        named = [uri for uri in found if self._exact(uri, call)]
        if len(named) > 1:
            shown = humanize.one_line(", ".join(map(uris.readable, named)), 2000)
            raise BadRequest(f"Several resources have that path. Give one of these URIs: {shown}")
        return Route(found[named[0]], named[0], selector) if named else None

    def _templated(self) -> list[Templated]:
        return [source for source in self.served if isinstance(source, Templated)]

    def _nearest(self, uri: str, call: Call) -> list[str]:
        import difflib

        folder, slash, name = uris.canonical(uri).rstrip("/").rpartition("/")
        filters = [Filter(uri.rpartition("/")[0] + slash, shallow=True)] if folder else []
        found = (
            self.entries(one, ListPosition(1), call) for one in [*filters, Filter(is_brief=True)]
        )
        pool = {e.uri: None for some in found for _, e in itertools.islice(some, _SUGGESTION_POOL)}
        # Only last names are compared: whole URIs in one folder all look alike.
        by_name: dict[str, list[str]] = {}
        for known in map(uris.readable, pool):
            by_name.setdefault(uris.fold(known.rstrip("/").rpartition("/")[2]), []).append(known)
        close = difflib.get_close_matches(uris.fold(name[:200]), by_name, cutoff=0.7)
        return [known for alike in close for known in by_name[alike]][:3]


def open_converted(
    open_stored: Callable[[], Body],
    call: Call,
    selector: Selector = WHOLE,
    convert: Convert = Convert.ALL,
) -> Body:
    """Open a resource with `open_stored`, convert it to text if possible, and mask its secrets."""
    body = open_stored()
    if body.check_raw:
        with contextlib.ExitStack() as closing:
            closing.enter_context(body)
            if selector.raw or convert is Convert.NOTHING:
                body.check_raw()
            elif body.listing:
                raise IsFolder(body.listing)
            closing.pop_all()
    if not body.info.needs_masking:
        return _converted(body, open_stored, call, selector, convert)
    try:
        is_raw = selector.raw or convert is Convert.NOTHING
        kind = (is_raw or selector.selects_other_content) and detect.kind_of(body)
        if kind in detect.HTML and is_raw:
            _refuse_split_secrets(open_stored, call)
        elif kind == "pdf" or (kind and is_raw):
            _refuse_secrets(open_stored(), call, None if is_raw else selector.page)
    except BaseException:
        body.close()
        raise
    body = _converted(body, open_stored, call, selector, convert)
    return masking.MaskedBody(body) if is_raw or selector.page is None else body


def _refuse_split_secrets(open_stored: Callable[[], Body], call: Call) -> None:
    """Raise `Unreadable` if an HTML file has a secret that tags split, so masking would miss it."""
    try:
        _refuse_secrets(open_stored(), call, None)
    except Unreadable:
        _refuse_secrets(BodyView(masking.MaskedBody(open_stored()), version=None), call, None)


def _refuse_secrets(stored: Body, call: Call, page: int | None) -> None:
    """Raise `Unreadable` if a document or its `page` may contain a secret. Closes `stored`."""
    try:
        is_pdf = detect.kind_of(stored) == "pdf"
        if not (text := _as_text(stored, call)):
            return
    except Unreadable as error:
        reason = f"{error} So it cannot be checked for secrets."
        raise Unreadable(f"{reason} {masking.ADVICE}") from None
    with masking.MaskedBody(text) as body:
        if body.info.omitted == detect.VERY_HIDDEN:
            raise Unreadable(f"it holds a very hidden sheet. Read its text. {masking.ADVICE}")
        if body.info.omitted == detect.LONG_PARQUET:
            raise Unreadable(f"its later rows may hold a secret. Query it. {masking.ADVICE}")
        start, end = 0, body.size
        if page is not None:
            lines = [line for line, _ in body.info.sections][max(page - 1, 0) : page + 1]
            found = [Text(body, call).find_line(line).offset for line in lines]
            start, end, *_ = *found, end, end
        marks = text.read(start, end - start) if is_pdf else b""
        if detect.AWAITING_OCR_NOTE.encode() in marks:
            raise Unreadable("OCR has not yet checked it for secrets. Try again later.")
        if detect.PASSWORD_FIELD.encode() in marks:
            raise Unreadable(f"it holds a filled password field. Read its text. {masking.ADVICE}")
        for offset in range(start, end, CHUNK):
            call.check()
            if body.read(offset, min(CHUNK, end - offset)) and body.has_masked:
                reason = "it holds a secret, which can be masked only in its text. Read that."
                raise Unreadable(f"{reason} {masking.ADVICE}")


def _converted(
    body: Body, open_stored: Callable[[], Body], call: Call, selector: Selector, convert: Convert
) -> Body:
    """Convert a document or a compressed file to text, or to the image that the selector names."""
    if selector.raw or convert is Convert.NOTHING:
        return body
    if selector.page is not None:
        from readroom.formats.conversion.convert import page_of

        return page_of(body, selector.page)
    if selector.image is not None:
        from readroom.formats.conversion.convert import image_of

        return image_of(body, selector.image)
    if body.info.is_generated and convert is Convert.FILES and selector == WHOLE:
        return body
    if convert is Convert.FOR_SQL and detect.kind_of(body) == "parquet":
        return body
    if body.parts and any(map(detect.kind_of, body.parts)):
        from readroom.formats import multipart

        return multipart.join([_as_text(part, call) or part for part in body.parts])
    return _as_text(body, call) or (body if body.info.is_generated else open_stored())


def _as_text(body: Body, call: Call) -> Body | None:
    """Convert a body to text. Close it and return None if it proves to hold only binary data."""
    try:
        kind = detect.kind_of(body)
    except BaseException:
        body.close()
        raise
    if kind is None:
        return utf16_lines.narrowed(body)
    from readroom.formats.conversion.convert import text_of

    text = text_of(body, kind, call)
    return text and utf16_lines.narrowed(text)
