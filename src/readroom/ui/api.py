"""The page's requests. Each takes flat arguments, runs in a thread, and yields JSON messages."""

import contextlib
import functools
import inspect
import queue
from collections.abc import Callable, Iterator, Sequence

from readroom import check
from readroom.catalog.watch import Listener
from readroom.core import profiles, uri_templates, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.search import Hit, Pause
from readroom.search.cursor import SearchCursor
from readroom.search.scan import Search
from readroom.ui import client_view, preview, tree
from readroom.ui.targets import Shelf

_SEARCH_SECONDS = 10
_HITS = 200


class Api:
    def __init__(self, shelves: Sequence[Shelf], timeout: float | None) -> None:
        self._shelves, self._timeout = {shelf.name: shelf for shelf in shelves}, timeout
        self._general: dict[str, Callable[..., Iterator[Json]]] = {
            "start": self._start,
            "events": self._events,
        }
        self._of_a_shelf: dict[str, Callable[..., Iterator[Json]]] = {
            "rows": tree.rows,
            "preview": preview.preview,
            "lines": preview.lines,
            "seen": client_view.seen_by,
            "search": _search,
            "templates": _templates,
            "complete": _complete,
            "expand": _expand,
            "tools": _tools,
            "reconnect": _reconnect,
            "check": self._check,
        }

    def answer(self, name: str, given: Json, call: Call) -> Iterator[Json]:
        if name in self._general:
            handler = functools.partial(self._general[name], call)
        elif name in self._of_a_shelf:
            shelf = self._shelves.get(str(given.pop("server", "")))
            if shelf is None:
                raise BadRequest("There is no such server. Choose one from the list.")
            handler = functools.partial(self._of_a_shelf[name], shelf, call)
        else:
            raise BadRequest("There is no such request. Reload the page.")
        wanted = {
            key: getattr(one.annotation, "__origin__", one.annotation)
            for key, one in inspect.signature(handler).parameters.items()
        }
        if {key: type(value) for key, value in given.items()} != wanted:
            raise BadRequest(f"`{name}` takes {', '.join(wanted) or 'nothing'}. Reload the page.")
        return handler(**given)

    def _start(self, call: Call) -> Iterator[Json]:
        yield {
            "servers": [
                {"name": name, "failure": one.error} for name, one in self._shelves.items()
            ],
            "clients": [{"id": one.id, "title": one.title} for one in profiles.known()],
        }

    def _events(self, call: Call, server: str, uri: str) -> Iterator[Json]:
        """Changes to every list, and to the one resource that is open."""
        news: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        call.on_cancel(lambda: news.put(None))

        def listener_for(name: str) -> Listener:
            return Listener(
                lambda _: news.put({"updated": uri}),
                lambda which: news.put({"list": which, "server": name}),
            )

        with contextlib.ExitStack() as ending:
            for name, shelf in self._shelves.items():
                listener = listener_for(name)
                ending.callback(shelf.watcher.remove, listener)
                shelf.watcher.follow_lists(listener, ("resources", "tools"))
                if uri and name == server:
                    with contextlib.suppress(ReadroomError):  # The read will tell of it.
                        shelf.watcher.subscribe(listener, uri)
            yield {"ready": True}
            while message := news.get():
                yield message

    def _check(self, shelf: Shelf, call: Call) -> Iterator[Json]:
        yield check.check(shelf.address, self._timeout).to_json()


def _search(shelf: Shelf, call: Call, query: str, regex: bool, cursor: str) -> Iterator[Json]:
    if not query:
        raise BadRequest("The query is empty. Give the text to find.")
    search = Search(shelf.catalog, query, regex, Filter(), call, _SEARCH_SECONDS)
    count = 0
    for event in search.run(SearchCursor.unpack(cursor)):
        if isinstance(event, Pause):
            yield {"cursor": event.cursor.pack(), "reason": f"The search stopped: {event.reason}."}
        elif isinstance(event, Hit):
            start, end = event.span
            pieces = event.text[:start], event.text[start:end], event.text[end:]
            place = {"uri": event.uri, "readable": uris.readable(event.uri), "line": event.line}
            yield {**place, "pieces": pieces}
            if (count := count + 1) == _HITS:
                yield {"cursor": event.after.pack(), "reason": ""}
                return
        else:
            yield {"remark": f"{uris.readable(event.uri)}: {event.reason}"}


def _templates(shelf: Shelf, call: Call) -> Iterator[Json]:
    def described(template: str) -> list[Json]:
        found = uri_templates.variables(template) if uri_templates.names(template) else ()
        return [{"name": one.name, "isOptional": one.is_optional} for one in found]

    yield {
        "items": [
            {**one.description, "variables": described(one.uri_template)}
            for one in shelf.catalog.templates(call)
        ]
    }


def _complete(shelf: Shelf, call: Call, template: str, name: str, values: Json) -> Iterator[Json]:
    others = {key: str(value) for key, value in values.items() if value}
    yield shelf.catalog.complete(template, name, others.pop(name, ""), others, call)


def _expand(shelf: Shelf, call: Call, template: str, values: Json) -> Iterator[Json]:
    try:
        lists = {one.name for one in uri_templates.variables(template) if one.is_list}
    except ValueError:
        raise BadRequest("The template is not valid RFC 6570. See the server's check.") from None
    filled = {
        key: str(value).split(",") if key in lists else str(value)
        for key, value in values.items()
        if value
    }
    yield {"uri": uri_templates.expand(template, filled)}


def _tools(shelf: Shelf, call: Call) -> Iterator[Json]:
    yield {"items": shelf.tools(call)}


def _reconnect(shelf: Shelf, call: Call) -> Iterator[Json]:
    shelf.reconnect()
    yield {"failure": shelf.error}
