"""The page's requests. Each takes flat arguments, runs in a thread, and yields JSON messages."""

import contextlib
import functools
import inspect
import queue
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_origin

from readroom import check
from readroom.catalog.watch import Listener
from readroom.core import profiles, uri_templates, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.search import Pause
from readroom.search.cursor import SearchCursor
from readroom.search.scan import Search
from readroom.ui import client_view, preview, tree
from readroom.ui.targets import BrowseTarget

type Handler = Callable[..., Iterator[Json]]

_SEARCH_SECONDS = 10
_HITS = 200


class Api:
    def __init__(self, targets: Sequence[BrowseTarget], timeout: float | None) -> None:
        self._targets, self._timeout = {target.name: target for target in targets}, timeout
        self._global_handlers: dict[str, Handler] = {"start": self._start, "events": self._events}
        self._target_handlers: dict[str, Handler] = {
            "rows": tree.rows,
            "preview": preview.preview,
            "lines": preview.lines,
            "client_view": client_view.compare,
            "search": _search,
            "templates": _templates,
            "complete": _complete,
            "expand": _expand,
            "tools": _tools,
            "reconnect": _reconnect,
            "check": self._check,
        }

    def answer(self, name: str, arguments: Json, call: Call) -> Iterator[Json]:
        """Check a request's arguments against its handler's signature, and run the handler."""
        if name in self._global_handlers:
            handler = functools.partial(self._global_handlers[name], call)
        elif name in self._target_handlers:
            target = self._targets.get(str(arguments.pop("server", "")))
            if target is None:
                raise BadRequest("There is no such server. Choose one from the list.")
            handler = functools.partial(self._target_handlers[name], target, call)
        else:
            raise BadRequest("There is no such request. Reload the page.")
        expected = {
            key: get_origin(one.annotation) or one.annotation
            for key, one in inspect.signature(handler).parameters.items()
        }
        if {key: type(value) for key, value in arguments.items()} != expected:
            raise BadRequest(f"`{name}` takes {', '.join(expected) or 'nothing'}. Reload the page.")
        return handler(**arguments)

    def _start(self, call: Call) -> Iterator[Json]:
        servers = [{"name": name, "failure": one.error} for name, one in self._targets.items()]
        clients = [{"id": one.id, "title": one.title} for one in profiles.known()]
        yield {"servers": servers, "clients": clients}

    def _events(self, call: Call, server: str, uri: str) -> Iterator[Json]:
        """Yield a message whenever any server's list, or the open resource, changes."""
        events: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        call.on_cancel(lambda: events.put(None))

        def listener_for(name: str) -> Listener:
            return Listener(
                lambda _: events.put({"updated": uri}),
                lambda which: events.put({"list": which, "server": name}),
            )

        with contextlib.ExitStack() as stack:
            for name, target in self._targets.items():
                listener = listener_for(name)
                stack.callback(target.watcher.remove, listener)
                target.watcher.follow_lists(listener, ("resources", "tools"))
                if uri and name == server:
                    with contextlib.suppress(ReadroomError):  # The page's read will report it.
                        target.watcher.subscribe(listener, uri)
            yield {"ready": True}
            while message := events.get():
                yield message

    def _check(self, target: BrowseTarget, call: Call) -> Iterator[Json]:
        yield check.check(target.address, self._timeout).to_json()


def _search(
    target: BrowseTarget, call: Call, query: str, regex: bool, cursor: str
) -> Iterator[Json]:
    if not query:
        raise BadRequest("The query is empty. Give the text to find.")
    search = Search(target.catalog, query, regex, Filter(), call, _SEARCH_SECONDS)
    events, count, end = search.run(SearchCursor.unpack(cursor)), 0, None
    for event in events:
        if isinstance(event, Pause):
            yield {"cursor": event.cursor.pack(), "reason": f"The search stopped: {event.reason}."}
            break
        start, stop = event.span
        pieces = event.text[:start], event.text[start:stop], event.text[stop:]
        location = {"uri": event.uri, "readable": uris.readable(event.uri), "line": event.line}
        yield {**location, "pieces": pieces}
        if (count := count + 1) == _HITS:
            end = event.after
            search.count_rest(events)
            yield {"cursor": end.pack(), "reason": ""}
            break
    summary = search.summary.describe("the .* button", end)
    yield {"summary": [*summary, *target.catalog.warnings()]}


def _templates(target: BrowseTarget, call: Call) -> Iterator[Json]:
    items = []
    for template in target.catalog.templates(call):
        pattern = template.uri_template
        found = uri_templates.variables(pattern) if uri_templates.names(pattern) else ()
        variables = [{"name": one.name, "isOptional": one.is_optional} for one in found]
        items.append({**template.description, "variables": variables})
    yield {"items": items}


def _complete(
    target: BrowseTarget, call: Call, template: str, name: str, values: dict[str, Any]
) -> Iterator[Json]:
    others = {key: str(value) for key, value in values.items() if value}
    yield target.catalog.complete(template, name, others.pop(name, ""), others, call)


def _expand(
    target: BrowseTarget, call: Call, template: str, values: dict[str, Any]
) -> Iterator[Json]:
    try:
        lists = {one.name for one in uri_templates.variables(template) if one.is_list}
    except ValueError:
        raise BadRequest("The template is not valid RFC 6570. See the server's check.") from None
    texts = {key: str(value) for key, value in values.items() if value}
    filled = {key: text.split(",") if key in lists else text for key, text in texts.items()}
    yield {"uri": uri_templates.expand(template, filled)}


def _tools(target: BrowseTarget, call: Call) -> Iterator[Json]:
    yield {"items": target.tools(call)}


def _reconnect(target: BrowseTarget, call: Call) -> Iterator[Json]:
    if target.server:
        target.server.start()
    yield {"failure": target.error}
