"""A small MCP client for tests: a real process, real pipes, and replies as they were sent.

Every result and notification is validated against the official types of its revision.
"""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from mcp_types import methods

READROOM = [sys.executable, "-m", "readroom"]
ROOT = Path(__file__).parents[2]
SERVERS = Path(__file__).parent / "servers"
NEW, OLD = "2026-07-28", "2025-11-25"
REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", OLD, NEW]
META = "io.modelcontextprotocol/"
PATIENCE = 30  # A timeout in seconds, only so that a hang fails.


class Refused(Exception):
    """A JSON-RPC error reply."""

    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.message, self.data = error["code"], error["message"], error.get("data")


@dataclass
class ToolResult:
    raw: dict

    @property
    def is_error(self):
        return self.raw.get("isError", False)

    @property
    def text(self):
        return self.raw["content"][0]["text"]

    @property
    def header(self):
        return self.text.partition("\n\n")[0]

    @property
    def content(self):
        assert not self.is_error, self.text
        return self.text.partition("\n\n")[2]

    @property
    def images(self):
        return [block for block in self.raw["content"] if block["type"] == "image"]

    @property
    def more(self):
        """The tool and the arguments of the next call, or None."""
        for line in self.header.split("\n"):
            if line.startswith("more: "):
                _, tool, arguments = line.split(" ", 2)
                return tool, json.loads(arguments)
        return None


class Client:
    def __init__(self, command, *, version=OLD, name="tests", capabilities=None, **how):
        self.version, self.name, self.capabilities = version, name, capabilities or {}
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed in close()
        if "env" in how:
            how["env"] = {**os.environ, **how["env"]}
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            **how,
        )
        self._arrived, self.unread, self._last_id = queue.Queue(), [], 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.handshake_result = None

    def handshake(self):
        if self.version == NEW:
            return self.request("server/discover")
        hello = {"name": self.name, "version": "1"}
        handshake_result = self.request(
            "initialize",
            protocolVersion=self.version,
            capabilities=self.capabilities,
            clientInfo=hello,
        )
        self.notify("notifications/initialized")
        return handshake_result

    def close(self):
        """Close the server's input, and return its exit status."""
        if not self.process.stdout.closed:
            try:
                self.process.stdin.close()
                self.process.wait(PATIENCE)
            finally:
                self.process.kill()
                self.process.wait()
                self._reader.join(PATIENCE)
                self.process.stdout.close()
                self._final_stderr = self.stderr
                self._stderr.close()
        return self.process.returncode

    @property
    def stderr(self):
        if self._stderr.closed:
            return self._final_stderr
        self._stderr.seek(0)
        return self._stderr.read().decode("utf-8", "replace")

    def write(self, data):
        self.process.stdin.write(
            data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n"
        )
        self.process.stdin.flush()

    def notify(self, method, /, **params):
        self.write({"jsonrpc": "2.0", "method": method, "params": params})

    def send(self, method, /, **params):
        """Send a request without waiting, and return its id."""
        if self.version == NEW:
            params["_meta"] = {
                META + "protocolVersion": NEW,
                META + "clientInfo": {"name": self.name, "version": "1"},
                META + "clientCapabilities": self.capabilities,
                **params.get("_meta", {}),
            }
        self._last_id += 1
        self.write({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params})
        return self._last_id

    def wait_for(self, wanted):
        """The first message, already here or still to come, that `wanted` accepts."""
        for at, message in enumerate(self.unread):
            if wanted(message):
                return self.unread.pop(at)
        while True:
            line = self._arrived.get(timeout=PATIENCE)
            assert line, f"the server ended: {self.stderr}"
            message = json.loads(line.decode("utf-8"))
            if wanted(message):
                return message
            self.unread.append(message)

    def reply(self, request_id):
        return self.wait_for(lambda m: "method" not in m and m.get("id", ()) == request_id)

    def request(self, method, /, **params):
        reply = self.reply(self.send(method, **params))
        if "error" in reply:
            raise Refused(reply["error"])
        if (method, self.version) in methods.SERVER_RESULTS:
            methods.validate_server_result(method, self.version, reply["result"])
        return reply["result"]

    def notice(self, method):
        """The params of the next notification with this method."""
        params = self.wait_for(lambda m: m.get("method") == method).get("params")
        methods.parse_server_notification(method, self.version, params)
        return params

    def resources(self):
        page = self.request("resources/list")
        found = page["resources"]
        while "nextCursor" in page:
            page = self.request("resources/list", cursor=page["nextCursor"])
            found += page["resources"]
        return found

    def read(self, uri):
        (item,) = self.request("resources/read", uri=uri)["contents"]
        assert item["uri"] == uri
        return item

    def tool(self, name, /, **arguments):
        return ToolResult(self.request("tools/call", name=name, arguments=arguments))

    def pages(self, name, /, **arguments):
        """A tool's result, and every one that its more: lines lead to."""
        results = [self.tool(name, **arguments)]
        while more := results[-1].more:
            results.append(self.tool(more[0], **more[1]))
        return results

    def joined(self, name, /, **arguments):
        return "".join(page.content for page in self.pages(name, **arguments))

    def subscribe(self, *uris, list_changes=False):
        """Subscribe as this client's revision does. Returns the subscription's id, if any."""
        if self.version != NEW:
            for uri in uris:
                self.request("resources/subscribe", uri=uri)
            return None
        wanted = {"resourceSubscriptions": list(uris), "resourcesListChanged": list_changes}
        request_id = self.send("subscriptions/listen", notifications=wanted)
        acknowledged = self.notice("notifications/subscriptions/acknowledged")
        assert acknowledged["_meta"][META + "subscriptionId"] == request_id
        return request_id

    def _read(self):
        for line in self.process.stdout:
            self._arrived.put(line)
        self._arrived.put(b"")


def run(*arguments, input="", **how):
    """Run the command to its end, with text in and out."""
    return subprocess.run(
        [*READROOM, *map(str, arguments)],
        input=input,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
        **how,
    )


def make(root, files):
    """Write {relative path: text or bytes} under root, exactly as given."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root
