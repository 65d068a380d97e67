"""The official client, against the real process."""

import asyncio

import pytest
from harness import NEW, OLD, PATIENCE, READROOM, make
from mcp import Client, MCPError, StdioServerParameters
from mcp_types import ResourceTemplateReference


@pytest.mark.parametrize(("mode", "version"), [("legacy", OLD), ("auto", NEW)])
def test_the_official_client_lists_reads_completes_and_calls(docs, mode, version):
    make(docs, {"日本語.md": "東京", "x.bin": b"\0\1\2"})
    command = StdioServerParameters(command=READROOM[0], args=[*READROOM[1:], "serve", str(docs)])

    async def use():
        async with asyncio.timeout(PATIENCE), Client(command, mode=mode) as client:
            assert client.protocol_version == version
            _, binary, text = (await client.list_resources()).resources
            assert (await client.read_resource(text.uri)).contents[0].text == "東京"
            assert (await client.read_resource(binary.uri)).contents[0].blob == "AAEC"
            with pytest.raises(MCPError, match="not found"):
                await client.read_resource("room://docs/none")

            (template,) = (await client.list_resource_templates()).resource_templates
            reference = ResourceTemplateReference(uri=template.uri_template)
            completed = await client.complete(reference, {"name": "path", "value": "日"})
            assert completed.completion.values == ["日本語.md"]

            assert len((await client.list_tools()).tools) == 4
            found = await client.call_tool("search_resources", {"query": "東京"})
            assert "room://docs/日本語.md:1: 東京" in found.content[0].text

            if version == NEW:
                async with client.listen(resource_subscriptions=[text.uri]) as changes:
                    make(docs, {"日本語.md": "大阪市"})
                    assert (await anext(changes)).uri == text.uri

    asyncio.run(use())
