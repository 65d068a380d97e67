"""The `Room` that the suite's scenarios ask for: on stdio, or on the loopback port given."""

import json
import sys
from typing import Annotated

from mcp import MCPError
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.prompts.base import UserMessage
from mcp_types import (
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    EmbeddedResource,
    InputRequiredResult,
    TextResourceContents,
)
from pydantic import Field

from readroom import Room

room = Room("conformance-fixture", version="1")


@room.resource("test://static-text", mime_type="text/plain")
def static_text() -> str:
    """A text resource."""
    return "This is the content of the static text resource."


@room.resource("test://static-binary", mime_type="application/octet-stream", ttl=60)
def static_binary() -> bytes:
    """A binary resource."""
    return bytes(range(256))


@room.resource("test://template/{id}/data", mime_type="application/json", values={"id": ["123"]})
def template(id: str) -> str:
    """A resource for each id."""
    return json.dumps({"id": id, "templateTest": True, "data": f"Data for ID: {id}"})


@room.resource("test://watched-resource", mime_type="text/plain")
def watched() -> str:
    """A resource to subscribe to."""
    return "Watched."


@room.prompt()
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    """A prompt to complete."""
    return f"{arg1} {arg2}"


def _embedded(uri: str, text: str) -> EmbeddedResource:
    contents = TextResourceContents(uri=uri, mime_type="text/plain", text=text)
    return EmbeddedResource(type="resource", resource=contents)


@room.prompt()
def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:
    """A prompt that holds a resource."""
    return [UserMessage(_embedded(resourceUri, "Embedded resource content for testing."))]


@room.tool()
def plain() -> str:
    """A tool without arguments. The header scenario calls the first in the list."""
    return "Done."


@room.tool(structured_output=False)
def test_embedded_resource() -> EmbeddedResource:
    """A tool whose result holds a resource."""
    return _embedded("test://embedded-resource", "This is an embedded resource content.")


@room.tool()
def by_region(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """A tool whose argument is repeated in a header."""
    return region


@room.tool()
def test_missing_capability(ctx: Context) -> str:
    """A tool that needs sampling."""
    if not (ctx.client_capabilities and ctx.client_capabilities.sampling):
        needed = {"requiredCapabilities": {"sampling": {}}}
        raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, "This tool needs sampling.", needed)
    return "Done."


@room.tool()
def test_streaming_elicitation() -> InputRequiredResult:
    """A tool that asks the user."""
    form = {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {}}}
    asked = {"go": {"method": "elicitation/create", "params": form}}
    return InputRequiredResult.model_validate({"inputRequests": asked})


@room.tool()
async def test_logging_tool(ctx: Context) -> str:
    """A tool that logs."""
    await ctx.log("info", "Working.")
    return "Done."


@room.tool()
async def test_trigger_tool_change(ctx: Context) -> str:
    """Announce a change to the tools."""
    await ctx.notify_tools_changed()
    return "Done."


@room.tool()
async def test_trigger_prompt_change(ctx: Context) -> str:
    """Announce a change to the prompts."""
    await ctx.notify_prompts_changed()
    return "Done."


if __name__ == "__main__":
    if len(sys.argv) > 1:
        room.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        room.run()
