"""Clients of `bridge --http` that cannot be told apart never share a copy of the server."""

import asyncio
import sys

import mcp
import pytest
from harness import NEW, OLD, Refused, run
from web_harness import TOKEN, WebClient, WebServer

COUNTER = """import itertools
from mcp.server import MCPServer
server, numbers = MCPServer("counter"), itertools.count(1)
@server.resource("state://count")
def count() -> str:
    return str(next(numbers))
server.run()
"""


@pytest.fixture
def bridge(request):
    server = WebServer("bridge", "--http", "0", *request.param, "--", sys.executable, "-c", COUNTER)
    yield server
    server.stop()


@pytest.mark.parametrize("bridge", [["--no-auth"]], indirect=True)
def test_two_sdk_clients_each_get_their_own_state(bridge):
    async def counts():
        url = f"http://127.0.0.1:{bridge.port}/mcp"
        async with mcp.Client(url) as first, mcp.Client(url) as second:
            reads = [await one.read_resource("state://count") for one in (first, second, first)]
        return [read.contents[0].text for read in reads]

    assert asyncio.run(counts()) == ["1", "1", "2"]


@pytest.mark.parametrize("bridge", [[], ["--no-auth"]], indirect=True)
def test_a_request_with_no_session_or_user_is_told_how_to_connect(bridge):
    with pytest.raises(Refused, match="--issuer") as refused:
        WebClient(bridge.port, NEW).read("state://count")
    assert OLD in refused.value.data["supported"]
    assert NEW not in refused.value.data["supported"]


@pytest.mark.parametrize("bridge", [[]], indirect=True)
def test_readrooms_own_client_falls_back_to_a_session(bridge):
    url, header = f"http://127.0.0.1:{bridge.port}/mcp", f"Authorization: Bearer {TOKEN}"
    assert run("read", "state://count", url, "--header", header).stdout.strip() == "1"
