"""`Room`: the SDK's `MCPServer`, with Resources that work in every client."""

import asyncio
import datetime
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import mcp_types
from mcp.server import subscriptions as events
from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.mcpserver import DEFAULT_RESOURCE_SECURITY, Context, MCPServer, ResourceSecurity
from mcp.server.mcpserver.exceptions import ResourceError, ResourceNotFoundError, ToolError
from mcp.server.mcpserver.resources import Resource
from mcp.server.mcpserver.utilities.context_injection import find_context_parameter
from pydantic import AnyUrl

from readroom.catalog.catalog import Catalog
from readroom.core import descriptors
from readroom.core.call import Call
from readroom.core.errors import NotFound, ReadroomError, SetupError
from readroom.core.source import Source
from readroom.server.handlers import Handlers
from readroom.server.sdk import adapter, compat, requests, stdio
from readroom.sources.functions.declared import ContextFactory, Declaration, ServerLoop, Values
from readroom.sources.functions.sdk_resources import SdkResources, as_contents, as_json
from readroom.sources.functions.source import Functions
from readroom.tools import resource_read
from readroom.tools.registry import ToolRegistry

_LISTS = {
    events.ResourcesListChanged: "resources",
    events.ToolsListChanged: "tools",
    events.PromptsListChanged: "prompts",
}
_RESOURCE_METHODS = ("list_resources", "list_resource_templates", "read_resource")


class Room[State = Any](MCPServer[State]):
    """An `MCPServer` with tools to list, read and search, whose names start with `tool_prefix`."""

    def __init__(self, *arguments: Any, tool_prefix: str = "", **options: Any) -> None:
        descriptors.guard_locks()
        self._loop, self._functions = ServerLoop(), Functions()
        self._security = options.get("resource_security", DEFAULT_RESOURCE_SECURITY)
        self._bus = options.get("subscriptions") or events.InMemorySubscriptionBus()
        if options.get("subscriptions") is None:
            options["subscriptions"] = self._bus
        # What `read_resource` answers itself. Clients see the same, unless a subclass overrides
        # the SDK's methods: it may guard what they give, so then every read goes through them.
        self._own_catalog = Catalog([self._functions])
        overridden = any(getattr(type(self), m) is not getattr(Room, m) for m in _RESOURCE_METHODS)
        if overridden:
            sources: list[Source] = [SdkResources(self, self._loop, None)]
        else:
            sources = [self._functions, SdkResources(self, self._loop, self._functions.declares)]
        self._tools = ToolRegistry(sources, tool_prefix)
        self._tools.taken_names.update(tool.name for tool in options.get("tools") or ())
        self._functions.foreign_uris.update(one.uri for one in options.get("resources") or ())
        self._handlers = Handlers(self._tools, tuple(_LISTS.values()))
        super().__init__(*arguments, **options)
        self._adapter = adapter.SdkAdapter(
            compat.low_level_server(self), self._handlers, self._attach_context
        )
        self._bus.subscribe(self._announce)

    def resource[Function: Callable[..., Any]](
        self,
        uri: str,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str | None = None,
        mime_type: str | None = None,
        icons: list[mcp_types.Icon] | None = None,
        annotations: mcp_types.Annotations | None = None,
        meta: dict[str, Any] | None = None,
        security: ResourceSecurity | None = None,
        values: Mapping[str, Values] | None = None,
        aliases: Mapping[str, object] | None = None,
        ttl: float | datetime.timedelta | None = None,
        stamp: bool = False,
    ) -> Callable[[Function], Function]:
        """Declare a resource or a template. The function is returned unchanged.

        Beyond the SDK's arguments:
            values: For each variable, a list or a function that gives one. These instances are
                listed and completed. A function may take earlier variables as parameters.
            aliases: Listed URIs that stand for an instance: its value, a dict of its variables,
                its URI, or a function that gives one of those.
            ttl: Seconds for which a client may cache the content.
            stamp: Write `generated_at` into the content.
        """
        about: dict[str, Any] = {
            "title": title,
            "mime_type": mime_type,
            "icons": icons,
            "annotations": annotations,
        }
        register = functools.partial(super().resource, uri, meta=meta, security=security, **about)
        register()  # Lets the SDK refuse a bad template, or a decorator without its call.
        seconds = ttl.total_seconds() if isinstance(ttl, datetime.timedelta) else ttl
        if seconds is not None and seconds < 0:
            raise ValueError(f"{uri}: ttl must be 0 or more seconds.")

        def declare(function: Function) -> Function:
            label = name or function.__name__
            text = description or inspect.cleandoc(function.__doc__ or "") or None
            row = as_json(
                mcp_types.Resource(uri="", name=label, description=text, _meta=meta, **about)
            )
            del row["uri"]
            declared = Declaration(
                uri,
                function,
                row,
                find_context_parameter(function),
                security or self._security,
                dict(values or {}),
                dict(aliases or {}),
                None if seconds is None else round(seconds * 1000),
                stamp,
                self._loop,
            )
            # The SDK checks the signature. Unlike 1.x, it refuses a Context to a fixed URI.
            parameters = list(inspect.signature(function).parameters)
            only_context = parameters == [declared.context_parameter]
            checked = (lambda: None) if only_context and not declared.variables else function
            register(name=label, description=text)(checked)
            self._functions.add(declared)
            self._handlers.watcher.announce_list("resources")
            return function

        return declare

    def mount(
        self,
        path: str | os.PathLike[str],
        name: str | None = None,
        *,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        encoding: str | None = None,
        rows: Sequence[str] = (),
        show_secrets: bool = False,
    ) -> None:
        """Serve a folder, a file or a database's URL as room://NAME/, as `readroom serve` would."""
        from readroom.sources.folder.policy import Policy
        from readroom.sources.mount import Mount
        from readroom.sources.resolve import source_for

        include, exclude, rows = (
            [g] if isinstance(g, str) else g for g in (include, exclude, rows)
        )
        policy = Policy(include, exclude)
        source = source_for(os.fspath(path), name, policy, encoding, rows, show_secrets)
        mounts = [other for other in self._own_catalog.served if isinstance(other, Mount)]
        if any(other.name == source.name for other in mounts):
            raise SetupError(f"{source.name!r} is already mounted. Give this one another name=.")
        self._own_catalog.served.insert(len(mounts), source)
        self._tools.catalog.served.insert(len(mounts), source)
        self._handlers.watcher.announce_list("resources")

    def changed(self, uri: str) -> None:
        """Notify this URI's subscribers, and those of its aliases. Safe from any thread."""
        loop = self._loop.running
        if loop is not None and not loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._bus.publish(events.ResourceUpdated(uri)), loop)

    def completion[Function: Callable[..., Any]](self) -> Callable[[Function], Function]:
        """Register a completion handler, used when a resource's `values=` gives no completions."""
        register = super().completion()  # type: ignore[no-untyped-call]

        def decorate(function: Function) -> Function:
            register(function)
            self._adapter.wrap_completion()
            return function

        return decorate

    def add_tool(
        self, fn: Callable[..., Any], name: str | None = None, *more: Any, **options: Any
    ) -> None:
        super().add_tool(fn, name, *more, **options)
        self._tools.taken_names.add(name or fn.__name__)

    def add_resource(self, resource: Resource) -> None:
        super().add_resource(resource)
        self._functions.foreign_uris.add(resource.uri)

    def remove_tool(self, name: str) -> None:
        super().remove_tool(name)
        self._tools.taken_names.discard(name)

    async def list_tools(self) -> list[mcp_types.Tool]:
        call = self._build_call(None)
        ours = await self._adapter.threads.run(lambda: self._tools.definitions(call), call)
        return [*await super().list_tools(), *map(mcp_types.Tool.model_validate, ours)]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[State, Any] | None = None
    ) -> mcp_types.CallToolResult | mcp_types.InputRequiredResult:
        def call_ours() -> mcp_types.CallToolResult | None:
            tool = self._tools.find(name, call)
            result = tool and self._tools.run(tool, arguments, call)
            return mcp_types.CallToolResult.model_validate(result) if result else None

        if self._tools.could_offer(name):
            call = self._build_call(context)
            if result := await self._adapter.threads.run(call_ours, call):
                return result
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            # Tools and resources often share a lookup, whose reason is meant to be shown.
            if isinstance(error.__cause__, NotFound):
                raise ToolError(f"Not found: {error.__cause__}") from None
            raise

    async def read_resource(
        self, uri: AnyUrl | str, context: Context[State, Any] | None = None
    ) -> Iterable[ReadResourceContents] | mcp_types.InputRequiredResult:
        call = self._build_call(context)
        try:
            if self._own_catalog.route(str(uri))[0] is not None:
                return await self._adapter.threads.run(
                    lambda: as_contents(resource_read.read(self._own_catalog, str(uri), call)), call
                )
        except ReadroomError as error:
            kind = ResourceNotFoundError if isinstance(error, NotFound) else ResourceError
            raise kind(str(error)) from None
        return await super().read_resource(uri, context)

    async def run_stdio_async(self) -> None:
        self._loop.running = asyncio.get_running_loop()
        await stdio.serve(compat.low_level_server(self))

    def _build_call(self, context: Context[State, Any] | None) -> Call:
        self._loop.running = asyncio.get_running_loop()
        try:
            call = requests.build_call(context.request_context if context else None)
            if context:
                call.on_progress = lambda steps, message: self._loop.result(
                    context.report_progress(steps, None, message), call
                )
        except ValueError:  # A context from outside any request.
            call = Call()
        make = functools.partial(Context, mcp_server=self, subscriptions=self._bus)
        call.attach(ContextFactory(lambda: context or make()))
        return call

    def _attach_context(self, ctx: compat.Context, params: Any, call: Call) -> None:
        self._loop.running = asyncio.get_running_loop()
        given = params if isinstance(params, mcp_types.InputResponseRequestParams) else None
        make = functools.partial(Context, mcp_server=self, subscriptions=self._bus)
        call.attach(ContextFactory(lambda: make(request_context=ctx, input_params=given)))

    def _announce(self, event: events.ServerEvent) -> None:
        """Pass an event from the SDK's subscription bus to the subscribed clients."""
        watcher = self._handlers.watcher
        if not isinstance(event, events.ResourceUpdated):
            watcher.announce_list(_LISTS[type(event)])
            return
        aliases, alters_list = self._functions.affected_by(event.uri)
        for uri in (event.uri, *aliases):
            watcher.announce(uri)
        if alters_list:
            watcher.announce_list("resources")
