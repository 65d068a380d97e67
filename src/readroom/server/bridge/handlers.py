"""Answer a client's requests on behalf of another MCP server.

A request flows one way: Bridge, Relay, Client. One that readroom answers itself, such as a call of
its tools, first passes through Handlers, the catalog and Upstream.
"""

import contextlib
import json
import threading
from collections.abc import Callable

from readroom.client.address import Address
from readroom.client.client import Client, is_not_found
from readroom.client.session import Identity
from readroom.client.transport import Unreachable
from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.errors import Cancelled, Interruption, NotFound
from readroom.core.json import Json, as_object
from readroom.core.selectors import split_image
from readroom.server.bridge.relay import Downstream, Relay
from readroom.server.handlers import UPDATED, Handlers, Request, field
from readroom.sources.upstream import repairs
from readroom.sources.upstream.source import Upstream
from readroom.tools.registry import ToolRegistry
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_LISTS = ("resources", "tools", "prompts")
_LIST_CHANGES = {f"notifications/{name}/list_changed": name for name in _LISTS}
_NOT_COPIED = {"protocolVersion", "supportedVersions", "serverInfo", "_meta", "ttlMs", "cacheScope"}
_LOCAL_METHODS = (
    "ping",
    "resources/templates/list",
    "resources/subscribe",
    "resources/unsubscribe",
)
_MOST_LINK_HINTS = 10


class Bridge:
    """Adds readroom's tools and index to a server, and relays everything else to it."""

    def __init__(
        self,
        address: Address,
        timeout: float | None,
        tool_prefix: str = "",
        *,
        is_shared: bool = False,
    ) -> None:
        self._is_shared = is_shared  # If shared, no client's identity is sent to the server.
        self._downstream = Downstream()
        self._client = Client(address, timeout, self._downstream)
        self._relay = Relay(self._client, self._downstream)
        self._upstream = Upstream(self._client, self._relay.read_for_tool)
        self._tools = ToolRegistry([self._upstream], tool_prefix)
        self._local = Handlers(self._tools, _LISTS)
        self.watcher, self.lists = self._local.watcher, _LISTS
        self.tool_schemas: dict[str, Json] = {}
        self._is_readroom: bool | None = None
        self._knows_tools = self._has_identity = False
        self._listed_tools: list[str] = []  # Ours, as the client last saw them.
        self._client.notification_listeners.append(self._on_upstream_notification)

    def close(self) -> None:
        self._client.close()

    def handle(self, method: str, request: Request) -> Json | None:
        """Return a request's result, or None if it stays open until it is cancelled."""
        if not self._has_identity and request.revision.stateless:
            # It may send no `server/discover`, and then an older server cannot send it requests.
            self._set_identity(_identity_in(request)._replace(capabilities={}))
        request.call.attach(request)
        if method in _LOCAL_METHODS or not request.revision.has(method):
            return self._local.handle(method, request)
        return self._local.respond(method, request, lambda _: self._route(method, request))

    def notified(self, method: str, params: Json) -> None:
        """Pass a client's notification on to the server, if the server's revision has it."""
        try:
            session = self._client.session()
        except Unreachable:
            return
        is_stateless = session.handshake.revision.stateless
        if method == "notifications/initialized":
            self._upstream.subscriptions.watch_lists()
        elif not (is_stateless and method.startswith("notifications/roots")):
            session.notify(method, params)

    def _route(self, method: str, request: Request) -> Json | None:
        match method:
            case "initialize":
                return self._initialize(request)
            case "server/discover":
                description = self._describe_server(request)
                return {"supportedVersions": list(revisions.REVISIONS), **description}
            case "subscriptions/listen":
                self._upstream.subscriptions.watch_lists()
                return self._local.handle(method, request)
            case "resources/list" if not self._upstream_is_readroom(request.call):
                result = self._local.handle(method, request)
                if problem := self._upstream.warning:
                    self._client.warn_once(problem)
                return result
            case "resources/read":
                return self._read(request)
            case "tools/list":
                return self._list_tools(request)
            case "tools/call":
                return self._call_tool(request)
            case "logging/setLevel":
                return self._relay.set_level(request)
        return self._relay.forward(method, request)

    def _initialize(self, request: Request) -> Json:
        self._downstream.initialize = request
        description = self._describe_server(request)
        server_info = self._local.server_info
        return {"protocolVersion": request.revision.name, "serverInfo": server_info, **description}

    def _describe_server(self, request: Request) -> Json:
        """Start the upstream server, and return its handshake result plus our capabilities."""
        identity = _identity_in(request)
        self._set_identity(identity)
        handshake = self._client.handshake()
        takes_requests = any(name in identity.capabilities for name in revisions.CALLBACKS)
        if identity.revision.stateless and not handshake.revision.stateless and takes_requests:
            raise RpcError(revisions.METHOD_NOT_FOUND, "This server begins with `initialize`.")
        self._local.server_info = {"name": self._client.name, "version": "", **handshake.info}
        capabilities = dict(handshake.capabilities)
        for name, ours in (("resources", {"subscribe": True}), ("tools", {})):
            capabilities[name] = {**as_object(capabilities.get(name)), **ours, "listChanged": True}
        theirs = {k: v for k, v in handshake.raw.items() if k not in _NOT_COPIED and v is not None}
        return {"instructions": self._local.instructions(), **theirs, "capabilities": capabilities}

    def _set_identity(self, identity: Identity) -> None:
        self._has_identity = True
        if not self._is_shared:
            self._client.set_identity(identity)

    def _upstream_is_readroom(self, call: Call) -> bool:
        """Return True if the server is readroom, and so already has the index and the tools."""
        if self._is_readroom is None:
            found = self._upstream.is_readroom(call)
            if self._upstream.warning:
                return found
            self._is_readroom = found
        return self._is_readroom

    def _read(self, request: Request) -> Json | None:
        uri = field(request.params, "uri", str)
        if uris.canonical(uri) == uris.INDEX and not self._upstream_is_readroom(request.call):
            return self._local.handle("resources/read", request)
        try:
            result = self._relay.forward("resources/read", request)
        except RpcError as error:
            if split_image(uri)[1] is not None:
                return self._local.handle("resources/read", request)
            if _means_not_found(error, uri):
                error.code = error.wire["code"] = request.revision.not_found
            raise
        items, report = result.get("contents"), self._upstream.warn_of_repair
        if isinstance(items, list) and items:
            repaired = [repairs.item(as_object(item), uri, report) for item in items]
            return {**result, "contents": repaired}
        is_complete = result.get("resultType", "complete") == "complete"
        if is_complete and (items is None or request.revision.stateless):
            raise NotFound(f"{humanize.one_line(uri)} was not found: the server gave no content.")
        return result

    def _list_tools(self, request: Request) -> Json:
        # In parallel, so that lists that go unanswered cost one timeout and not three.
        call = request.call
        threads = [_in_background(self._upstream_is_readroom, call)]
        threads.append(_in_background(self._upstream.templates, call))
        theirs = self._fetch_upstream_tools(call)
        for thread in threads:
            thread.join()
        if self._is_readroom:
            return {"tools": theirs}
        self._listed_tools = list(self._tools.offered(call))
        return {"tools": [*theirs, *as_object(self._local.handle("tools/list", request))["tools"]]}

    def _fetch_upstream_tools(self, call: Call) -> list[Json]:
        """Return the server's own tools, and record their names so that ours do not clash."""
        tools = self._upstream.tools(call)
        self.tool_schemas = {tool["name"]: tool["inputSchema"] for tool in tools}
        self._tools.taken_names, self._knows_tools = set(self.tool_schemas), True
        return tools

    def _call_tool(self, request: Request) -> Json | None:
        name, call = field(request.params, "name", str), request.call
        if not self._knows_tools and self._tools.could_offer(name):
            self._fetch_upstream_tools(call)
        if self._tools.could_offer(name) and not self._is_readroom and self._tools.find(name, call):
            try:
                return self._local.handle("tools/call", request)
            except Interruption as interruption:  # A read inside the tool needs the client's input.
                return as_object(interruption.answer)
        return self._with_link_hints(self._relay.forward("tools/call", request), call)

    def _with_link_hints(self, result: Json, call: Call) -> Json:
        """Append text on how to read a tool result's resource links, which many clients drop."""
        content = result.get("content")
        blocks = map(as_object, content if isinstance(content, list) else ())
        linked = [block.get("uri") for block in blocks if block.get("type") == "resource_link"]
        if not linked or not isinstance(content, list):
            return result
        if not self._knows_tools:  # Our tool's name depends on which names the server has taken.
            with contextlib.suppress(Unreachable):
                self._fetch_upstream_tools(call)
        reader = "read_resource" if self._is_readroom else self._tools.offered_name("read_resource")
        calls = (json.dumps({"uri": uri}, ensure_ascii=False) for uri in linked[:_MOST_LINK_HINTS])
        # A line break first, because one client joins text blocks with nothing between.
        hint = "".join(f"\nTo read the link, call {reader} {arguments}" for arguments in calls)
        return {**result, "content": [*content, {"type": "text", "text": hint}]}

    def _on_upstream_notification(self, method: str, params: Json) -> None:
        if name := _LIST_CHANGES.get(method):
            self._knows_tools &= name != "tools"
            if name != "resources":
                self.watcher.announce_list(name)
            elif self._listed_tools:
                _in_background(self._recheck_tools, Call())
        elif method == UPDATED:
            # The watcher announces what is subscribed to. A server may also report a part of that.
            is_subscribed = self._upstream.subscriptions.is_subscribed(str(params.get("uri")))
            if self._downstream.initialize and not is_subscribed:
                self._downstream.notify(method, params)
        elif method != "notifications/subscriptions/acknowledged":
            self._downstream.notify(method, params)

    def _recheck_tools(self, call: Call) -> None:
        if list(self._tools.offered(call)) != self._listed_tools:
            self.watcher.announce_list("tools")


def _identity_in(request: Request) -> Identity:
    """Return the client's info and capabilities, from a request's `_meta` or from `initialize`."""
    fields, keys = request.params, ("clientInfo", "capabilities")
    if request.revision.stateless:
        fields = as_object(fields.get("_meta"))
        keys = revisions.META_CLIENT, revisions.META_CAPABILITIES
    info, capabilities = (as_object(fields.get(key)) for key in keys)
    return Identity(info or Identity().info, capabilities, request.revision)


def _means_not_found(error: RpcError, uri: str) -> bool:
    """Return True if a read's error says that the URI is unknown, and not that it is malformed."""
    if error.code != revisions.INVALID_PARAMS:
        return is_not_found(error)
    return as_object(error.wire.get("data")).get("uri") == uri or "not found" in str(error).lower()


def _in_background(work: Callable[[Call], object], call: Call) -> threading.Thread:
    """Run `work` on a new thread, ignoring connection errors, which a later request will report."""

    def run() -> None:
        with contextlib.suppress(Unreachable, Cancelled):
            work(call)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
