"""The page's requests. Each takes flat arguments, runs in a thread, and yields JSON messages."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_origin

from readroom import check
from readroom.core import profiles, uri_templates
from readroom.core.call import Call
from readroom.core.errors import BadRequest, Unreadable
from readroom.core.json import Json
from readroom.ui import client_view, events, hidden, log_chart, preview, search, sql, tables, tree
from readroom.ui.targets import BrowseTarget

type Handler = Callable[..., Iterator[Json]]


class Api:
    def __init__(self, targets: Sequence[BrowseTarget], timeout: float | None) -> None:
        self._targets, self._timeout = {target.name: target for target in targets}, timeout
        self._global_handlers: dict[str, Handler] = {
            "start": self._start,
            "events": functools.partial(events.stream, self._targets),
        }
        self._target_handlers: dict[str, Handler] = {
            "rows": tree.rows,
            "preview": preview.preview,
            "lines": preview.lines,
            "sheet": tables.sheet,
            "pdf_page": preview.pdf_page,
            "client_view": client_view.compare,
            "search": search.search,
            "log": log_chart.chart,
            "sql": sql.first_rows,
            "csv": sql.as_csv,
            "hidden": hidden.report,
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
            if (failure := target.state.failure) and name not in ("reconnect", "check"):
                raise Unreadable(failure)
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
        servers = [one.describe() for one in self._targets.values()]
        clients = [{"id": one.id, "title": one.title} for one in profiles.known()]
        yield {"servers": servers, "clients": clients}

    def _check(self, target: BrowseTarget, call: Call) -> Iterator[Json]:
        yield check.check(target.find_address(), self._timeout).to_json()


def _templates(target: BrowseTarget, call: Call) -> Iterator[Json]:
    items = []
    for template in target.catalog.templates(call):
        pattern = template.uri_template
        found = uri_templates.variables(pattern) if uri_templates.names(pattern) else ()
        variables = [{"name": one.name, "isOptional": one.is_optional} for one in found]
        items.append({**template.description, "variables": variables})
    target.require_whole("templates")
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
    items = target.tools(call)
    target.require_whole("tools")
    yield {"items": items}


def _reconnect(target: BrowseTarget, call: Call) -> Iterator[Json]:
    if target.supervisor:
        target.supervisor.restart()
        target.listed.clear()
    yield {}
