"""Sign the suite in as one user. It sends no token, and the bridge serves 2026-07-28 to users."""

import contextlib
import http.server
import json
import re
import socket
import socketserver
import threading
import time
from collections.abc import Iterator

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

_AUDIENCE = "https://mcp.example.com/mcp"


@contextlib.contextmanager
def _serving(handler: type[socketserver.BaseRequestHandler]) -> Iterator[int]:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextlib.contextmanager
def issuer() -> Iterator[tuple[list[str], str]]:
    """Run an OAuth issuer. Yield the bridge's options that trust it, and a token from it."""
    key = ec.generate_private_key(ec.SECP256R1())
    public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            # One document is both the metadata and the key set.
            page = {"issuer": url, "jwks_uri": url, "keys": [public]}
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_: object) -> None:
            pass

    with _serving(Handler) as port:
        url = f"http://127.0.0.1:{port}"
        claims = {"iss": url, "aud": _AUDIENCE, "sub": "suite", "exp": time.time() + 3600}
        token = jwt.encode(claims, jwt.Key.load(key, "ES256"), "ES256")
        yield ["--issuer", url, "--audience", _AUDIENCE], token


def adding_token(token: str, port: int) -> contextlib.AbstractContextManager[int]:
    """Run a proxy that adds the token to each request and changes nothing else. Yield its port."""
    header = f"Authorization: Bearer {token}\r\n".encode()

    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(re.sub(rb"(?<= HTTP/1\.1\r\n)", header, data))
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", port)) as bridge:
                threading.Thread(target=copy, args=(self.request, bridge), daemon=True).start()
                copy(bridge, self.request)

    return _serving(Handler)
