"""The handlers of `bridge`: a catalog over someone else's server, and a relay for all else."""

import contextlib
import json
import threading
from collections.abc import Callable
from typing import Any

from readroom.client.address import Address
from readroom.client.client import Client, is_not_found
from readroom.client.session import Identity
from readroom.client.transport import Unreachable
from readroom.core import humanize, uris
from readroom.core.call import Call
from readroom.core.errors import Cancelled, Interruption, NotFound
from readroom.core.json import Json, as_object
from readroom.server.bridge.relay import Downstream, Relay
from readroom.server.handlers import UPDATED, Handlers, Request, field
from readroom.sources.upstream import repairs
from readroom.sources.upstream.source import Upstream
from readroom.tools.registry import ToolRegistry
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_LISTS = ("resources", "tools", "prompts")
_LIST_CHANGES = {f"notifications/{name}/list_changed": name for name in _LISTS}
_OURS_TO_SETTLE = {
    "protocolVersion",
    "supportedVersions",
    "serverInfo",
    "_meta",
    "ttlMs",
    "cacheScope",
}
_MOST_LINK_HINTS = 10


class Bridge(Handlers):
    def __init__(
        self,
        address: Address,
        timeout: float | None,
        tool_prefix: str = "",
        *,
        is_shared: bool = False,
    ) -> None:
        self._is_shared = is_shared
        self._downstream = Downstream()
        self._client = client = Client(address, timeout, self._downstream)
        self._relay = Relay(client, self._downstream)
        self._upstream = Upstream(client, self._relay.read_for_tool)
        super().__init__(ToolRegistry([self._upstream], tool_prefix), _LISTS)
        self._is_readroom: bool | None = None
        self._knows_tools = self._is_introduced = False
        self._typed: list[str] = []
        self.methods |= {
            "completion/complete": self._relayed("completion/complete"),
            "logging/setLevel": self._relay.set_level,
        }
        client.add_notification_listener(self._from_upstream)

    def close(self) -> None:
        self._client.close()

    def handler_for(self, method: str) -> Callable[[Request], Json | None]:
        return self.methods.get(method) or self._relayed(method)

    def handle(self, method: str, request: Request) -> Json | None:
        if not self._is_introduced and request.revision.stateless:
            # It sent no discover, so it cannot be steered, nor asked by an older server.
            self._introduce(_identity_in(request.params)._replace(capabilities={}))
        request.call.attach(request)
        return super().handle(method, request)

    def greeting(self, method: str, request: Request) -> Json:
        params = request.params
        if method == "initialize":
            info, capabilities = (
                as_object(params.get("clientInfo")),
                as_object(params.get("capabilities")),
            )
            identity = Identity(info or Identity().info, capabilities, request.revision)
            self._downstream.open_session(request)
        else:
            identity = _identity_in(params)
        self._introduce(identity)
        greeting = self._client.handshake()
        needs_requests = any(name in identity.capabilities for name in revisions.CALLBACKS)
        if request.revision.stateless and not greeting.revision.stateless and needs_requests:
            raise RpcError(revisions.METHOD_NOT_FOUND, "This server begins with `initialize`.")

        self.server_info = {"name": self._client.name, "version": "", **greeting.info}
        capabilities = dict(greeting.capabilities)
        for name, ours in (("resources", {"subscribe": True}), ("tools", {})):
            capabilities[name] = {**as_object(capabilities.get(name)), **ours, "listChanged": True}
        theirs = {key: value for key, value in greeting.raw.items() if key not in _OURS_TO_SETTLE}
        return {
            "instructions": self.instructions(),
            **{key: value for key, value in theirs.items() if value is not None},
            "capabilities": capabilities,
        }

    def notified(self, method: str, params: Json) -> None:
        try:
            session = self._client.session()
        except Unreachable:
            return
        if method == "notifications/initialized":
            self._upstream.subscriptions.watch_lists()
        elif not (
            session.handshake.revision.stateless and method.startswith("notifications/roots")
        ):
            session.notify(method, params)

    def _introduce(self, identity: Identity) -> None:
        self._is_introduced = True
        if not self._is_shared:
            self._client.set_identity(identity)

    def _relayed(self, method: str) -> Callable[[Request], Json]:
        return lambda request: self._relay.forward(method, request)

    def _over_readroom(self, call: Call) -> bool:
        """Then it already has the index and the tools, and this is only a relay."""
        if self._is_readroom is None:
            found = self._upstream.is_readroom(call)
            if self._upstream.warning:
                return found
            self._is_readroom = found
        return self._is_readroom

    def _listen(self, request: Request) -> None:
        self._upstream.subscriptions.watch_lists()
        super()._listen(request)

    def _list(self, request: Request) -> Json:
        if self._over_readroom(request.call):
            return self._relay.forward("resources/list", request)
        result = super()._list(request)
        if problem := self._upstream.warning:
            self._client.warn_once(problem)
        return result

    def _read(self, request: Request) -> Json:
        uri = field(request.params, "uri", str)
        if uris.canonical(uri) == uris.INDEX and not self._over_readroom(request.call):
            return super()._read(request)
        try:
            result = self._relay.forward("resources/read", request)
        except RpcError as error:
            if is_not_found(error) and (
                error.code != revisions.INVALID_PARAMS or _is_about(error, uri)
            ):
                error.code = error.wire["code"] = request.revision.not_found
            raise
        items = result.get("contents")
        if isinstance(items, list) and items:
            mended = [
                repairs.item(as_object(item), uri, self._upstream.warn_of_repair) for item in items
            ]
            return {**result, "contents": mended}
        if result.get("resultType", "complete") == "complete" and (
            items is None or request.revision.stateless
        ):
            raise NotFound(f"{humanize.one_line(uri)} was not found: the server gave no content.")
        return result

    def _list_tools(self, request: Request) -> Json:
        # Side by side, so that parts that go unanswered cost one timeout and not three.
        call = request.call
        others = [
            threading.Thread(target=_quietly, args=(work, call), daemon=True)
            for work in (self._over_readroom, self._upstream.templates)
        ]
        for thread in others:
            thread.start()
        theirs = self._their_tools(call)
        for thread in others:
            thread.join()
        if self._is_readroom:
            return {"tools": theirs}
        self._typed = list(self.tools.offered(call))
        return {"tools": [*theirs, *super()._list_tools(request)["tools"]]}

    def _their_tools(self, call: Call) -> list[Json]:
        found = {tool["name"]: tool for tool in self._upstream.tools(call)}
        self.tools.taken_names, self._knows_tools = set(found), True
        self.tool_schemas = {name: tool["inputSchema"] for name, tool in found.items()}
        return list(found.values())

    def _call_tool(self, request: Request) -> Json:
        name, call = field(request.params, "name", str), request.call
        if not self._knows_tools and self.tools.could_offer(name):
            self._their_tools(call)
        is_ours = self.tools.could_offer(name) and not self._is_readroom
        if is_ours and (tool := self.tools.find(name, call)):
            try:
                return self._run_tool(tool, request)
            except Interruption as interruption:
                return as_object(interruption.answer)
        return self._with_link_hints(self._relay.forward("tools/call", request))

    def _with_link_hints(self, result: Json) -> Json:
        """Half of the clients drop a link, and none says how to follow one."""
        content = result.get("content")
        blocks = map(as_object, content if isinstance(content, list) else ())
        linked = [block.get("uri") for block in blocks if block.get("type") == "resource_link"]
        if not linked or not isinstance(content, list):
            return result
        reader = "read_resource" if self._is_readroom else self.catalog.tool_name("read_resource")
        calls = (json.dumps({"uri": uri}, ensure_ascii=False) for uri in linked[:_MOST_LINK_HINTS])
        # A line break first, because one client joins text blocks with nothing between.
        hint = "".join(f"\nTo read the link, call {reader} {arguments}" for arguments in calls)
        return {**result, "content": [*content, {"type": "text", "text": hint}]}

    def _from_upstream(self, method: str, params: Json) -> None:
        if name := _LIST_CHANGES.get(method):
            self._knows_tools &= name != "tools"
            if name != "resources":
                self.watcher.announce_list(name)
            elif self._typed:
                threading.Thread(
                    target=_quietly, args=(self._recheck_tools, Call()), daemon=True
                ).start()
        elif method == UPDATED:
            # A server may also tell of a part of what was subscribed to.
            is_older = self._downstream.has_session
            if is_older and not self._upstream.subscriptions.is_subscribed(str(params.get("uri"))):
                self._downstream.notify(method, params)
        elif method != "notifications/subscriptions/acknowledged":
            self._downstream.notify(method, params)

    def _recheck_tools(self, call: Call) -> None:
        if list(self.tools.offered(call)) != self._typed:
            self.watcher.announce_list("tools")


def _identity_in(params: Json) -> Identity:
    meta = as_object(params.get("_meta"))
    info = as_object(meta.get(revisions.META_CLIENT)) or Identity().info
    return Identity(info, as_object(meta.get(revisions.META_CAPABILITIES)))


def _is_about(error: RpcError, uri: str) -> bool:
    """-32602 also means a bad argument, and must then stay what it is."""
    return as_object(error.wire.get("data")).get("uri") == uri or "not found" in str(error).lower()


def _quietly(work: Callable[[Call], Any], call: Call) -> None:
    """Whoever needs the answer asks again, and gets the error."""
    with contextlib.suppress(Unreachable, Cancelled):
        work(call)
