"""Serve the resources that a `Room` gets from the SDK's `add_resource` or an overridden method."""

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.mcpserver import MCPServer
from mcp_types import InputRequiredResult
from pydantic import BaseModel

from readroom.core import selectors
from readroom.core.call import Call
from readroom.core.errors import Interruption
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.selectors import Selector
from readroom.core.source import Body, BodyView, Entry, Source, Template
from readroom.formats import mime, multipart
from readroom.sources.functions import errors, return_values
from readroom.sources.functions.declared import ServerLoop, context_of


class SdkResources(Source):
    """Serves what the SDK server's own list and read methods return."""

    def __init__(
        self, server: MCPServer[Any], loop: ServerLoop, is_declared: Callable[[str], bool] | None
    ) -> None:
        """If `is_declared` is given, omit all templates and the URIs for which it returns True."""
        self._server, self._loop, self._is_declared = server, loop, is_declared

    def summary(self) -> str:
        return ""

    def match(self, uri: str) -> tuple[str, Selector]:
        base, selector = selectors.split(uri)
        # These are common names for a template's own query variables.
        return (uri, selectors.WHOLE) if selector.since or selector.until else (base, selector)

    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        listed = self._loop.result(self._server.list_resources(), call)
        for resource in sorted(listed, key=lambda resource: str(resource.uri)):
            uri = str(resource.uri)
            is_declared = self._is_declared and self._is_declared(uri)
            if uri > after and filter.admits_uri(uri) and not is_declared:
                yield Entry.generated(as_json(resource))

    def templates(self, call: Call) -> list[Template]:
        if self._is_declared:
            return []
        listed = self._loop.result(self._server.list_resource_templates(), call)
        return [Template(as_json(t), dict) for t in listed]

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        return iter(())  # The server's own completion handler answers for these templates.

    def open(self, uri: str, call: Call) -> Body:
        with errors.translated(uri):
            items = self._loop.result(self._server.read_resource(uri, context_of(call)), call)
            if isinstance(items, InputRequiredResult):
                raise Interruption(items)
            return multipart.join([_body(item, uri) for item in items])


def as_json(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def as_contents(result: Json) -> list[ReadResourceContents]:
    """Convert a `resources/read` result to what the SDK's `read_resource` returns."""
    return [
        ReadResourceContents(
            item["text"] if "text" in item else base64.b64decode(item["blob"]),
            item["mimeType"],
            item.get("_meta"),
        )
        for item in result["contents"]
    ]


def _body(item: Any, uri: str) -> Body:
    # The SDK's default label is text/plain, whatever the content.
    is_default = isinstance(item.content, bytes) and item.mime_type == mime.PLAIN
    body = return_values.to_body(item.content, None if is_default else item.mime_type, False, uri)
    return BodyView(body, meta=item.meta)
