"""A bare MCP client on stdio. An SDK's client would cost more than some of what is measured."""

import contextlib
import http.client
import itertools
import json
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from typing import Any, Self

import psutil

from devtools.bench.rows import Failed

# readroom sizes results by the client's name. This one's results hold 100 lines of a log.
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "claude-code", "version": "0"},
}
_LIFETIME_SECONDS = 600


class Client:
    """Entering starts the server and shakes hands."""

    def __init__(self, command: Sequence[object], lifetime: float = _LIFETIME_SECONDS) -> None:
        self._command, self._lifetime = [str(word) for word in command], lifetime
        self.updated: set[str] = set()  # URIs that the server said have changed.
        self._ids = itertools.count(1)
        self.replies: dict[int, Any] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                self._command, bufsize=1 << 16, stdin=pipe, stdout=pipe, stderr=self._errors
            )
            stack.callback(self._stop)
            # Reads block, so a server that hangs is killed to end them.
            watchdog = threading.Timer(self._lifetime, self._process.kill)
            watchdog.start()
            stack.callback(watchdog.cancel)
            self.request("initialize", **_HELLO)
            self._write({"method": "notifications/initialized"})
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def request(self, method: str, **params: object) -> Any:
        return self.receive(self.send(method, **params))

    def read(self, uri: str) -> str:
        return self.request("resources/read", uri=uri)["contents"][0]["text"]

    def call(self, tool: str, **arguments: object) -> str:
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise Failed(f"{tool}: {result['content']!r:.300}")
        return result["content"][0]["text"]

    def send(self, method: str, **params: object) -> int:
        number = next(self._ids)
        self._write({"id": number, "method": method, "params": params})
        return number

    def cancel(self, number: int) -> None:
        self._write({"method": "notifications/cancelled", "params": {"requestId": number}})

    @property
    def pid(self) -> int:
        return self._process.pid

    def receive(self, number: int) -> Any:
        while number not in self.replies:
            line = self._process.stdout.readline()
            if not line:
                self._errors.seek(0)
                said = self._errors.read().decode("utf-8", "replace")[-400:]
                raise Failed(f"the server ended: {said}")
            message = json.loads(line)
            if "method" not in message:
                self.replies[message["id"]] = message
            elif message["method"] == "notifications/resources/updated":
                self.updated.add(message["params"]["uri"])
        reply = self.replies.pop(number)
        if "error" in reply:
            raise Failed(str(reply["error"]))
        return reply["result"]

    def megabytes(self) -> float:
        """The resident memory of the server and of every process under it."""
        total = 0
        for process in self._family():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 2**20

    def _family(self) -> list[psutil.Process]:
        try:
            server = psutil.Process(self._process.pid)
            return [server, *server.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def _write(self, message: dict[str, object]) -> None:
        # If the server has gone, the next read says so, with its last words.
        with contextlib.suppress(OSError):
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._process.stdin.flush()

    def _stop(self) -> None:
        for process in self._family():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.communicate()


class HttpClient(Client):
    """The same over Streamable HTTP on loopback, with one kept-alive connection."""

    def __init__(self, port: int, token: str = "") -> None:
        super().__init__(())
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self._headers = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            "mcp-protocol-version": _HELLO["protocolVersion"],
            **({"authorization": f"Bearer {token}"} if token else {}),
        }

    def __enter__(self) -> Self:
        self.request("initialize", **_HELLO)
        self._write({"method": "notifications/initialized"})
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def _write(self, message: dict[str, object]) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._connection.request("POST", "/mcp", body, self._headers)
        response = self._connection.getresponse()
        if session := response.getheader("mcp-session-id"):
            self._headers["mcp-session-id"] = session
        for line in response.read().splitlines():
            if (data := line.removeprefix(b"data: ")).startswith(b"{"):
                reply = json.loads(data)
                self.replies[reply.get("id")] = reply
        if "id" in message and message["id"] not in self.replies:
            raise Failed(f"HTTP {response.status} with no reply")
