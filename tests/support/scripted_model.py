"""An OpenAI-compatible endpoint on loopback that gives the replies in a script, in order.

A reply is text, a list of `call`s, a `Failure`, raw bytes, or a function that takes the request
and gives one of those. Like a real endpoint, it refuses a history that is not well formed.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from harness import run


class Failure(NamedTuple):
    status: int
    message: str


def call(name, arguments=None, /, **given):
    return {"name": name, "arguments": json.dumps(given) if arguments is None else arguments}


def read_tag(server, uri):
    fields = f"<server_name>{server}</server_name>\n<uri>{uri}</uri>"
    return f"<access_mcp_resource>\n{fields}\n</access_mcp_resource>"


def tool_tag(server, tool, /, **arguments):
    fields = f"<server_name>{server}</server_name>\n<tool_name>{tool}</tool_name>"
    return (
        f"<use_mcp_tool>\n{fields}\n<arguments>{json.dumps(arguments)}</arguments></use_mcp_tool>"
    )


def event(delta, ending=None):
    choice = {"index": 0, "delta": delta, "finish_reason": ending}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def last_text(request):
    """All that came after the model's last message."""
    texts = []
    for message in request["messages"][1:]:
        content = message["content"]
        texts.append(content if isinstance(content, str) else content[0]["text"])
        if message["role"] == "assistant":
            texts = []
    return "\n".join(texts)


def _events(reply):
    if isinstance(reply, bytes):
        return [reply]
    if isinstance(reply, str):
        deltas = [{"content": reply[at : at + 5]} for at in range(0, len(reply), 5)]
    else:
        deltas = []
        for index, one in enumerate(reply):
            first = {"id": f"c{index}", "type": "function", "function": {"name": one["name"]}}
            halves = one["arguments"][:4], one["arguments"][4:]
            parts = [first, *({"function": {"arguments": half}} for half in halves)]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    ending = event({}, "stop" if isinstance(reply, str) else "tool_calls")
    return [*map(event, deltas), ending, b"data: [DONE]\n\n"]


def _fault(messages):
    owed, before = [], None
    for message in messages:
        role = message["role"]
        if role == "tool":
            if not owed or message["tool_call_id"] != owed.pop(0):
                return "a result that answers no call"
        elif owed or role == before:
            return f"a misplaced {role} message"
        for one in message.get("tool_calls", []):
            json.loads(one["function"]["arguments"])
            owed.append(one["id"])
        before = role
    return "a call without its result" if owed else None


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies, self.requests, self.headers = [], [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def environment(self, **more):
        ours = ("OPENAI_", "READROOM_BASE_URL", "READROOM_MODEL")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        return {**kept, "READROOM_BASE_URL": self.url, "READROOM_MODEL": "scripted", **more}

    def chat(self, replies, *arguments, input="", **variables):
        """Run `readroom chat` to its end, by which it must have asked for every reply."""
        self.replies, self.requests = list(replies), []
        done = run("chat", *arguments, input=input, env=self.environment(**variables))
        assert "Traceback" not in done.stderr and not self.replies, done.stderr
        return done


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model.requests.append(request)
        model.headers.append(self.headers)
        fault = _fault(request["messages"]) or (not model.replies and "the script has ended")
        reply = Failure(400, fault) if fault else model.replies.pop(0)
        reply = reply(request) if callable(reply) else reply
        is_failure = isinstance(reply, Failure)
        self.send_response(reply.status if is_failure else 200)
        self.send_header("content-type", "application/json" if is_failure else "text/event-stream")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        if is_failure:
            self.wfile.write(json.dumps({"error": {"message": reply.message}}).encode())
            return
        for data in reply if hasattr(reply, "send") else _events(reply):
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass
