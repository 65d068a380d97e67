"""Implement the MCP methods over a catalog, for every transport and protocol revision."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import readroom
from readroom.catalog.watch import Listener, Watcher
from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound, ReadroomError
from readroom.core.json import Json
from readroom.tools import resource_read
from readroom.tools.registry import ToolRegistry
from readroom.wire import revisions
from readroom.wire.messages import RpcError, out_of_memory
from readroom.wire.revisions import Revision

type Notify = Callable[[str, Json], object]
type Answer = Callable[[Request], Json | None]

UPDATED = "notifications/resources/updated"
_STATELESS_FIELDS = ("resultType", "ttlMs", "cacheScope")
_CAPABILITIES = {
    "resources": {"subscribe": True, "listChanged": True},
    "tools": {},
    "completions": {},
}


class Request(NamedTuple):
    """One request from a client, with callbacks to send that client notifications and requests."""

    id: int | str
    params: Json
    revision: Revision
    call: Call
    notify: Notify  # Sends a notification to the client that asked.
    listener: Listener  # Holds the connection's subscriptions, if there is a connection.
    ask: Callable[[str, Json, Call], Json]  # Sends a request to that client.


class RequestHandler(Protocol):
    """The interface through which a transport calls `Handlers` or a `Bridge`."""

    @property
    def watcher(self) -> Watcher: ...

    @property
    def lists(self) -> Sequence[str]:
        """The lists, such as "resources", whose changes are announced to clients."""

    @property
    def tool_schemas(self) -> Mapping[str, Json]:
        """Input schemas by tool name, for the tools whose HTTP headers the SDK must check."""

    def handle(self, method: str, request: Request) -> Json | None:
        """Return a request's result, or None if it stays open until it is cancelled."""

    def notified(self, method: str, params: Json) -> None:
        """Act on a notification from a client."""

    def close(self) -> None: ...


def field[Field](params: Json, name: str, kind: type[Field], default: Field | None = None) -> Field:
    """Return a field of `params`, or raise `BadRequest` if it is missing or of the wrong type."""
    value = default if params.get(name) is None else params[name]
    if not isinstance(value, kind):
        wanted = {"str": "a string", "dict": "an object", "list": "an array"}[kind.__name__]
        raise BadRequest(f"`{name}` must be {wanted}.")
    return value


def listener_for(notify: Notify, tag: Json | None = None) -> Listener:
    """Return a listener that sends each change as a notification, with `tag` as its `_meta`."""
    extra = {"_meta": tag} if tag else {}
    return Listener(
        lambda uri: notify(UPDATED, {"uri": uri, **extra}),
        lambda name: notify(f"notifications/{name}/list_changed", extra),
    )


class Handlers:
    """Answers MCP requests from a catalog's resources and tools."""

    def __init__(self, tools: ToolRegistry, lists: Sequence[str] = ("resources",)) -> None:
        self.tools, self.catalog = tools, tools.catalog
        self.lists = lists
        self.hints: dict[str, Json] = {}  # Cache hints by method, where not the default.
        self.server_info: Json | None = {"name": "readroom", "version": readroom.__version__}
        self.tool_schemas: dict[str, Json] = {}  # Ours put no argument in a header.
        self.watcher = Watcher(self.catalog)
        self._methods: dict[str, Answer] = {
            "initialize": self._initialize,
            "server/discover": self._discover,
            "ping": lambda _: {},
            "resources/list": self._list,
            "resources/templates/list": self._templates,
            "resources/read": self._read,
            "resources/subscribe": self._subscribe,
            "resources/unsubscribe": self._unsubscribe,
            "subscriptions/listen": self._listen,
            "completion/complete": self._complete,
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
        }

    def instructions(self) -> str:
        # No tool is named here: clients rename them, and a model would call the bare name.
        return (
            f"Serves {humanize.one_line(self.catalog.summary(), 500)}, read-only. To answer a "
            "question about them, give it to this server's search tool in plain words. To read "
            "something long, ask the read tool for its outline and then for one section. "
            f"{uris.INDEX} gives an overview."
        )

    def notified(self, method: str, params: Json) -> None:
        pass

    def close(self) -> None:
        pass

    def handle(self, method: str, request: Request) -> Json | None:
        answer = self._methods.get(method)
        if answer is None or not request.revision.has(method):
            missing = f"Method not found: {humanize.one_line(method, 80)}"
            raise RpcError(revisions.METHOD_NOT_FOUND, missing)
        return self.respond(method, request, answer)

    def respond(self, method: str, request: Request, answer: Answer) -> Json | None:
        """Call `answer`, and adapt its result or error to the client's protocol revision."""
        try:
            result = answer(request)
        except NotFound as error:
            data = {"uri": request.params.get("uri")}
            raise RpcError(request.revision.not_found, str(error), data) from None
        except BadRequest as error:
            raise RpcError(revisions.INVALID_PARAMS, str(error)) from None
        except ReadroomError as error:
            raise RpcError(revisions.INTERNAL_ERROR, str(error)) from None
        except MemoryError:
            raise out_of_memory() from None
        except OSError as error:  # Its own text may hold an absolute path.
            message = f"The server's system says: {error.strerror or 'I/O error'}. Try again."
            raise RpcError(revisions.INTERNAL_ERROR, message) from None
        if result is None:
            return None
        if not request.revision.stateless:
            return {key: value for key, value in result.items() if key not in _STATELESS_FIELDS}
        result = {"resultType": "complete", **result}
        if method in revisions.CACHEABLE and result["resultType"] == "complete":
            result = {"ttlMs": 0, "cacheScope": "private", **self.hints.get(method, {}), **result}
        if self.server_info and isinstance(meta := result.get("_meta", {}), dict):
            result["_meta"] = {revisions.META_SERVER: self.server_info, **meta}
        return result

    def _initialize(self, request: Request) -> Json:
        version = request.revision.name
        return {"protocolVersion": version, "serverInfo": self.server_info, **self._description()}

    def _discover(self, request: Request) -> Json:
        return {"supportedVersions": list(revisions.REVISIONS), **self._description()}

    def _description(self) -> Json:
        return {"capabilities": _CAPABILITIES, "instructions": self.instructions()}

    def _list(self, request: Request) -> Json:
        rows, cursor = self.catalog.page(field(request.params, "cursor", str, ""), request.call)
        if not request.revision.last_modified:
            rows = list(map(_without_last_modified, rows))
        return {"resources": rows, "nextCursor": cursor} if cursor else {"resources": rows}

    def _templates(self, request: Request) -> Json:
        _refuse_cursor(request.params)
        templates = self.catalog.templates(request.call)
        return {"resourceTemplates": [template.description for template in templates]}

    def _read(self, request: Request) -> Json:
        return resource_read.read(self.catalog, field(request.params, "uri", str), request.call)

    def _subscribe(self, request: Request) -> Json:
        uri = field(request.params, "uri", str)
        if self.catalog.route(uri)[0] is None:
            raise self.catalog.not_found(uri, request.call)
        self.watcher.subscribe(request.listener, uri)
        return {}

    def _unsubscribe(self, request: Request) -> Json:
        self.watcher.unsubscribe(request.listener, field(request.params, "uri", str))
        return {}

    def _listen(self, request: Request) -> None:
        """Start the subscriptions of a `subscriptions/listen` request, and acknowledge them."""
        wanted = field(request.params, "notifications", dict)
        asked = field(wanted, "resourceSubscriptions", list, [])
        if not all(isinstance(uri, str) for uri in asked):
            raise BadRequest("`resourceSubscriptions` must be an array of URIs.")
        agreed: Json = {}
        tag = {revisions.META_SUBSCRIPTION: request.id}
        listener = listener_for(request.notify, tag)
        end = functools.partial(self.watcher.remove, listener)
        # Changes count from before the acknowledgement, but are sent only after it.
        with listener.lock:
            try:
                if asked:
                    agreed["resourceSubscriptions"] = [u for u in asked if self.catalog.route(u)[0]]
                for uri in agreed.get("resourceSubscriptions", ()):
                    self.watcher.subscribe(listener, uri)
            except ReadroomError:
                end()
                raise
            if lists := [name for name in self.lists if wanted.get(f"{name}ListChanged") is True]:
                agreed |= {f"{name}ListChanged": True for name in lists}
                self.watcher.follow_lists(listener, lists)
            acknowledged = {"notifications": agreed, "_meta": tag}
            request.notify("notifications/subscriptions/acknowledged", acknowledged)
        request.call.on_cancel(end)

    def _complete(self, request: Request) -> Json:
        params = request.params
        argument = field(params, "argument", dict)
        completion = self.catalog.complete(
            field(field(params, "ref", dict), "uri", str, ""),
            field(argument, "name", str),
            field(argument, "value", str, ""),
            field(field(params, "context", dict, {}), "arguments", dict, {}),
            request.call,
        )
        return {"completion": completion}

    def _list_tools(self, request: Request) -> Json:
        _refuse_cursor(request.params)
        return {"tools": self.tools.definitions(request.call)}

    def _call_tool(self, request: Request) -> Json:
        name = field(request.params, "name", str)
        tool = self.tools.find(name, request.call)
        if tool is None:
            known = ", ".join(self.tools.offered(request.call))
            raise BadRequest(f"Unknown tool {humanize.one_line(name, 80)}. Use: {known}.")
        token = field(request.params, "_meta", dict, {}).get("progressToken")
        if token is not None:
            request.call.on_progress = lambda steps, message: request.notify(
                "notifications/progress",
                {"progressToken": token, "progress": steps, "message": message},
            )
        arguments = field(request.params, "arguments", dict, {})
        return self.tools.run(tool, arguments, request.call)


def _refuse_cursor(params: Json) -> None:
    if params.get("cursor"):
        raise BadRequest("This list has one page. Leave `cursor` out.")


def _without_last_modified(row: Json) -> Json:
    others = {k: v for k, v in row.get("annotations", {}).items() if k != "lastModified"}
    plain = {key: value for key, value in row.items() if key != "annotations"}
    return {**plain, "annotations": others} if others else plain
