"""A model's HTTP API on loopback. It records each request, and answers as a script says."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from devtools.rig import model_formats


def start(answer, log: Path) -> str:
    """`answer(request, call_id)` gives a tool call, or None to end the turn. Returns the URL."""
    numbers, lock = itertools.count(1), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.reply({"error": "not found"}, 404)

        def do_POST(self):
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            request, path = json.loads(raw or "{}"), self.path.partition("?")[0]
            line = json.dumps({"path": path, "body": request}, ensure_ascii=False).encode()
            with lock, open(log, "ab") as file:
                file.write(line + b"\n")
            if "count" in path.lower():
                tokens = len(line) // 4  # An estimate.
                self.reply({"input_tokens": tokens, "totalTokens": tokens})
            elif write := model_formats.for_path(path):
                call_id = f"call_{next(numbers):04}"
                reply = write(answer(request, call_id), call_id, request)
                self.reply([reply] if "streamGenerate" in path else reply)
            else:
                self.do_GET()

        def reply(self, reply, status=200):
            is_stream = isinstance(reply, list)
            body = ("".join(map(_event, reply)) if is_stream else json.dumps(reply)).encode()
            kind = "text/event-stream" if is_stream else "application/json"
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def _event(event: dict | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
