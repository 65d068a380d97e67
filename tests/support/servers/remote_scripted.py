"""An MCP server over both HTTP transports, and its authorization server, on a loopback port.

/mcp is Streamable HTTP with sessions, /sse is the legacy transport, and /private needs a sign-in.
"""

import base64
import contextlib
import gzip
import hashlib
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "made-up-token"


class Scripted(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []  # (HTTP method, headers, message)
        self.stream = queue.Queue()  # For /sse. None ends it.
        self.status = None  # Answer every POST with this.
        self.declines, self.sign_ins, self.challenge = False, 0, None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.stream.put(None)
        self.shutdown()
        self.server_close()


def reply_to(message):
    params = message.get("params", {})
    result = {"echo": params, "filler": "x" * params.get("size", 0)}
    if message["method"] == "initialize":
        info = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def event(message):
    return f"event: message\ndata: {json.dumps(message)}\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self, status, body=b"", kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"content-type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_DELETE(self):
        self.server.seen.append(("DELETE", self.headers, None))
        self.answer(200)

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        if parts.path == "/sse":
            self.answer(200, b"event: endpoint\ndata: /messages\n\n", "text/event-stream")
            while message := server.stream.get():
                self.wfile.write(event(message))
        elif parts.path.startswith("/.well-known/oauth-protected-resource"):
            about = {"resource": server.url + "/private", "authorization_servers": [server.url]}
            self.answer(200, about)
        elif parts.path == "/.well-known/oauth-authorization-server":
            about = {
                "issuer": server.url,
                "authorization_endpoint": server.url + "/authorize",
                "token_endpoint": server.url + "/token",
                "registration_endpoint": server.url + "/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none"],
            }
            self.answer(200, about)
        elif parts.path == "/authorize":
            query = dict(parse_qsl(parts.query))
            server.sign_ins, server.challenge = server.sign_ins + 1, query["code_challenge"]
            outcome = {"error": "access_denied"} if server.declines else {"code": "granted"}
            back = urlencode({"state": query["state"], **outcome})
            self.answer(302, location=f"{query['redirect_uri']}?{back}")
        else:
            self.answer(404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        path = urlsplit(self.path).path
        if path == "/register":
            self.answer(201, {**json.loads(body), "client_id": "registered"})
        elif path == "/token":
            digest = hashlib.sha256(dict(parse_qsl(body))[b"code_verifier"]).digest()
            assert base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == self.server.challenge
            self.answer(200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})
        else:
            self.server.seen.append(("POST", self.headers, json.loads(body)))
            self.message(path, json.loads(body))

    def message(self, path, message):
        method = message.get("method")
        if self.server.status:
            self.answer(self.server.status, b"No.", "text/plain")
        elif path == "/private" and self.headers["authorization"] != f"Bearer {TOKEN}":
            self.answer(401, www_authenticate="Bearer")
        elif path not in ("/mcp", "/private", "/messages"):
            self.answer(405)
        elif method == "server/discover":
            self.answer(400, b"Initialize first.", "text/plain")
        elif not method or "id" not in message:
            self.answer(202)
        elif path == "/messages":
            self.answer(202)
            self.server.stream.put(reply_to(message))
        elif method == "streamed":
            self.answer(200, event(reply_to(message)), "text/event-stream")
        elif method == "dropped":
            self.answer(200, b"", "text/event-stream")
        elif method == "zipped":
            body = gzip.compress(json.dumps(reply_to(message)).encode())
            self.answer(200, body, content_encoding="gzip")
        else:
            self.answer(200, reply_to(message), mcp_session_id="one")
