"""The `readroom://index` resource, listed first, which says what is served and how to read it."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from readroom.catalog import describe
from readroom.core import selectors, uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.selectors import Selector
from readroom.core.source import Body, Entry, MemoryBody, Source, Templated

_MIME = "text/markdown"
_ROWS = 40
_ENTRY = Entry.generated(
    {
        "uri": uris.INDEX,
        "name": "index",
        "description": "What this server offers, and how to reach all of it.",
        "mimeType": _MIME,
    }
)


class Overview(Source):
    def __init__(self, sources: Sequence[Source], tool_name: Callable[[str], str]) -> None:
        self._sources = sources
        self._tool_name = tool_name

    def summary(self) -> str:
        return ""

    def match(self, uri: str) -> tuple[str, Selector] | None:
        is_own = selectors.strip(uri).lower().rstrip("/") == uris.INDEX
        return selectors.split(uri) if is_own else None

    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        if not after and filter.admits_uri(uris.INDEX):
            yield _ENTRY

    def open(self, uri: str, call: Call) -> Body:
        list_, read, search = map(
            self._tool_name, ("list_resources", "read_resource", "search_resources")
        )
        lines = [
            "# What is served",
            "",
            f"To find an answer, give {search} the question in plain words: it returns the best "
            "passages. It also finds every line with an identifier or a phrase. Read any URI as a "
            f"resource, or with {read}. For something long, ask for its `outline`, and then for "
            f"one `section`. {list_} lists everything. To count or total in a log, a table or a "
            f"database, give {self._tool_name('query_resources')} one SELECT.",
        ]
        for source in self._sources:
            lines += self._section(source, call)
        return MemoryBody("\n".join(lines) + "\n", _MIME)

    def _section(self, source: Source, call: Call) -> list[str]:
        """Return the Markdown lines that show one source's templates and top-level entries."""
        templates = source.templates(call) if isinstance(source, Templated) else ()
        seen: set[str] = set()
        top = source.entries(Filter(shallow=True), "", call)
        entries = (line for entry in top if (line := describe.entry(entry, seen)))
        lines = []
        for found in (map(describe.template, templates), entries):
            some = [f"- {row}" for row in itertools.islice(found, _ROWS + 1)]
            lines += some if len(some) <= _ROWS else [*some[:_ROWS], "- … and more"]
        if (note := source.empty_note) and not any(source.entries(Filter(), "", call)):
            lines += ["", note]
        if problem := source.warning:
            lines += ["", problem]
        return ["", f"## {source.summary()}", "", *lines] if lines else []
