"""A server on HTTP, and the harness's client over real sockets."""

import contextlib
import http.client
import json
import os
import queue
import re
import socket
import subprocess
import threading

from harness import META, NEW, PATIENCE, READROOM, Client

TOKEN = "a-token-for-tests"


class WebServer:
    def __init__(self, *arguments, env=None, command=READROOM):
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "READROOM_TOKEN": TOKEN, **(env or {})},
        )
        self.stderr_lines = []
        for line in self.process.stderr:
            self.stderr_lines.append(line)
            if found := re.search(r"http://[\d.]+:(\d+)/", line):
                self.port = int(found[1])
                break
        self._reader = threading.Thread(
            target=lambda: self.stderr_lines.extend(self.process.stderr)
        )
        self._reader.start()

    def stop(self):
        with self.process:
            self.process.terminate()
            self._reader.join(PATIENCE)
            self.process.kill() if self._reader.is_alive() else None
        return self.process.returncode

    def fetch(self, path="/mcp", method="POST", body=b"{}", token=TOKEN, **headers):
        with contextlib.closing(connection(self.port)) as web:
            web.request(method, path, body, default_headers(token) | headers)
            response = web.getresponse()
            response.text = response.read().decode()
            return response


def connection(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)


def default_headers(token):
    kinds = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    return kinds | ({"authorization": f"Bearer {token}"} if token else {})


class WebClient(Client):
    def __init__(self, port, version, token=TOKEN, capabilities=None):
        self.version, self.name, self.capabilities = version, "tests", capabilities or {}
        self.port, self.headers = port, default_headers(token)
        self._arrived, self.unread, self._last_id = queue.Queue(), [], 0
        self._sockets = []

    stderr = ""

    def handshake(self):
        handshake_result = super().handshake()
        if self.version != NEW:
            self._follow(self._open("GET", None, {}), wait=True)
        return handshake_result

    def write(self, message):
        params, headers = message.get("params", {}), {}
        if META + "protocolVersion" in params.get("_meta", {}):
            headers = {"mcp-protocol-version": NEW, "mcp-method": message["method"]}
            if name := params.get("name") or params.get("uri"):
                headers["mcp-name"] = name
        is_request = "method" in message and "id" in message
        self._follow(self._open("POST", json.dumps(message), headers), wait=not is_request)

    def end_session(self):
        self._follow(self._open("DELETE", None, {}), wait=True)

    def close(self):
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def _open(self, method, body, headers):
        web = connection(self.port)
        web.request(method, "/mcp", body, self.headers | headers)
        self._sockets.append(web.sock)
        return web

    def _follow(self, web, wait):
        begun = threading.Event()

        def read():
            gone = contextlib.suppress(OSError, http.client.HTTPException)
            with gone, contextlib.closing(web), web.getresponse() as response:
                if session := response.getheader("mcp-session-id"):
                    self.headers["mcp-session-id"] = session
                begun.set()
                for line in response:
                    if (data := line.removeprefix(b"data: ")).startswith(b"{"):
                        self._arrived.put(data)

        threading.Thread(target=read, daemon=True).start()
        assert not wait or begun.wait(PATIENCE)
