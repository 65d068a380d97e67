"""The protocol's methods over a catalog, written once for every front door and revision."""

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
from readroom.tools.definition import Tool
from readroom.tools.registry import ToolRegistry
from readroom.wire import revisions
from readroom.wire.messages import RpcError, out_of_memory
from readroom.wire.revisions import Revision

type Notify = Callable[[str, Json], object]

UPDATED = "notifications/resources/updated"
_STATELESS_FIELDS = ("resultType", "ttlMs", "cacheScope")
CAPABILITIES = {
    "resources": {"subscribe": True, "listChanged": True},
    "tools": {},
    "completions": {},
}


def _cannot_ask(method: str, params: Json, call: Call) -> Json:
    raise RpcError(revisions.METHOD_NOT_FOUND, f"This client takes no {method} request.")


class Request(NamedTuple):
    id: int | str
    params: Json
    revision: Revision
    call: Call
    notify: Notify  # Reaches the client that asked.
    listener: Listener  # The connection's, for the revisions that have connections.
    ask: Callable[[str, Json, Call], Json] = _cannot_ask  # Puts a request to that client.


class RequestHandler(Protocol):
    """What a transport needs of `Handlers` or of a bridge."""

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
    value = default if params.get(name) is None else params[name]
    if not isinstance(value, kind):
        wanted = {"str": "a string", "dict": "an object", "list": "an array"}[kind.__name__]
        raise BadRequest(f"`{name}` must be {wanted}.")
    return value


def listener_for(notify: Notify, tag: Json | None = None) -> Listener:
    extra = {"_meta": tag} if tag else {}
    return Listener(
        lambda uri: notify(UPDATED, {"uri": uri, **extra}),
        lambda name: notify(f"notifications/{name}/list_changed", extra),
    )


class Handlers:
    def __init__(self, tools: ToolRegistry, lists: Sequence[str] = ("resources",)) -> None:
        self.tools, self.catalog = tools, tools.catalog
        self.lists = lists  # Those whose changes can be told.
        self.hints: dict[str, Json] = {}  # By method, where they are not the default.
        self.server_info: Json | None = {"name": "readroom", "version": readroom.__version__}
        self.tool_schemas: dict[str, Json] = {}  # Ours put no argument in a header.
        self.watcher = Watcher(self.catalog)
        self.methods: dict[str, Callable[[Request], Json | None]] = {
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
            f"Serves {humanize.one_line(self.catalog.summary(), 500)}, read-only. Use this "
            f"server's tools to list, search and read them. {uris.INDEX} gives an overview."
        )

    def greeting(self, method: str, request: Request) -> Json:
        """What `initialize` and `server/discover` have in common."""
        return {"capabilities": CAPABILITIES, "instructions": self.instructions()}

    def notified(self, method: str, params: Json) -> None:
        """A notification from a client."""

    def close(self) -> None:
        pass

    def handler_for(self, method: str) -> Callable[[Request], Json | None] | None:
        return self.methods.get(method)

    def handle(self, method: str, request: Request) -> Json | None:
        """The result, or None for a request that stays open until it is cancelled."""
        handler = self.handler_for(method)
        if handler is None or not request.revision.has(method):
            missing = f"Method not found: {humanize.one_line(method, 80)}"
            raise RpcError(revisions.METHOD_NOT_FOUND, missing)
        try:
            result = handler(request)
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
            said = f"The server's system says: {error.strerror or 'I/O error'}. Try again."
            raise RpcError(revisions.INTERNAL_ERROR, said) from None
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
        greeting = self.greeting("initialize", request)
        return {
            "protocolVersion": request.revision.name,
            "serverInfo": self.server_info,
            **greeting,
        }

    def _discover(self, request: Request) -> Json:
        greeting = self.greeting("server/discover", request)
        return {"supportedVersions": list(revisions.REVISIONS), **greeting}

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
        wanted = field(request.params, "notifications", dict)
        asked = field(wanted, "resourceSubscriptions", list, [])
        if not all(isinstance(uri, str) for uri in asked):
            raise BadRequest("`resourceSubscriptions` must be an array of URIs.")
        agreed: Json = {}
        tag = {revisions.META_SUBSCRIPTION: request.id}
        listener = listener_for(request.notify, tag)
        end = functools.partial(self.watcher.remove, listener)
        # Changes count from before the acknowledgement, but are told only after it.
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
        return self._run_tool(tool, request)

    def _run_tool(self, tool: Tool, request: Request) -> Json:
        token = field(request.params, "_meta", dict, {}).get("progressToken")
        if token is not None:
            request.call.on_progress = lambda steps, doing: request.notify(
                "notifications/progress",
                {"progressToken": token, "progress": steps, "message": doing},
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
