"""Check that a client connects to `readroom serve --http` with a token, and a file arrives."""

import socket
import time
from collections.abc import Iterator

from devtools.rig.arrivals import deliver
from devtools.rig.home import Home
from devtools.rig.recipes import RECIPES, SERVER_NAME
from devtools.rig.trial import Verdict
from devtools.rig.work import Work
from readroom.core.profiles import ClientProfile

TOKEN = "made-up-token-for-the-rig-0123456789"
_PORT = 8765  # Each run has a network of its own.
_URL = f"http://127.0.0.1:{_PORT}/mcp"
_HEADERS = {"Authorization": f"Bearer {TOKEN}"}


def _usual(url_key: str = "url", **more: object) -> dict:
    return {"mcpServers": {SERVER_NAME: {url_key: _URL, "headers": _HEADERS, **more}}}


_ENTRIES = {
    "claude-code": _usual(type="http"),
    "codex": f'[mcp_servers.{SERVER_NAME}]\nurl = "{_URL}"\n'
    f'http_headers.Authorization = "Bearer {TOKEN}"\n',
    "gemini": _usual("httpUrl", trust=True),
    "opencode": {"mcp": _usual(type="remote")["mcpServers"]},
    "qwen": _usual("httpUrl", trust=True),
    "copilot": _usual(type="http", tools=["*"]),
    "cline": _usual(type="streamableHttp"),
    "continue": {
        "mcpServers": [
            {
                "name": SERVER_NAME,
                "type": "streamable-http",
                "url": _URL,
                "requestOptions": {"headers": _HEADERS},
            }
        ]
    },
}


def serve(home: Home) -> str:
    """Start the trial's server on HTTP, without the tap, and give its URL."""
    server = home.start(*home.server[3:], "--http", f"127.0.0.1:{_PORT}", READROOM_TOKEN=TOKEN)
    end = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < end:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", _PORT)):
                return _URL
        time.sleep(0.1)
    raise OSError("`readroom serve --http` did not start.")


def connect(home: Home) -> None:
    serve(home)
    home.add(RECIPES[home.client_id].config, _ENTRIES[home.client_id])


def check(work: Work, client: ClientProfile) -> Iterator[Verdict]:
    yield deliver(work, client, "http", connect)
