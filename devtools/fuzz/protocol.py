"""JSON-RPC from both ends: a server given bad requests, and a client given bad replies."""

import contextlib
import io
import json
from pathlib import Path
from random import Random
from unittest import mock

from devtools.fuzz.folder import catalog_in
from devtools.fuzz.mutation import mutated, retyped
from readroom.client.address import Command
from readroom.server.bridge.handlers import Bridge
from readroom.server.handlers import Handlers
from readroom.server.stdio import Session
from readroom.tools.registry import ToolRegistry
from readroom.wire import messages, revisions
from readroom.wire.messages import RpcError

_WORDS = ("NaN", "1e999", "-1e999", "null", "\\ud800", '"id":', "[" * 2000, "[" * 70, "\\u0000")
_URI, _TEMPLATE = "room://docs/a.txt", "room://docs/{+path}"
_WHO = {"name": "fuzz", "version": "1"}
_ENVELOPE = {
    revisions.META_VERSION: revisions.STATELESS.name,
    revisions.META_CLIENT: _WHO,
    revisions.META_CAPABILITIES: {},
}
_TOOL_CALLS = [
    ("list_resources", {"filter": "*.txt", "cursor": ""}),
    ("list_resources", {}),
    ("read_resource", {"uri": _URI, "line": 1, "lines": 2}),
    ("read_resource", {"uri": "readroom://index"}),
    ("search_resources", {"query": "one", "regex": True, "filter": _URI}),
    ("read_docs", {"path": "a.txt"}),
    ("own", {}),
]
_COMPLETE = {
    "ref": {"type": "ref/resource", "uri": _TEMPLATE},
    "argument": {"name": "path", "value": "a"},
    "context": {"arguments": {"other": "b"}},
}
_REQUESTS = [
    ("initialize", {"protocolVersion": "2025-03-26", "clientInfo": _WHO, "capabilities": {}}),
    ("server/discover", {}),
    ("resources/list", {"cursor": ""}),
    ("resources/templates/list", {}),
    ("resources/read", {"uri": _URI}),
    ("resources/subscribe", {"uri": _URI}),
    ("resources/unsubscribe", {"uri": _URI}),
    ("subscriptions/listen", {"notifications": {"resourceSubscriptions": [_URI]}}),
    ("completion/complete", _COMPLETE),
    ("tools/list", {}),
    *(("tools/call", {"name": name, "arguments": given}) for name, given in _TOOL_CALLS),
]
_HELLO = {
    "capabilities": {"resources": {"subscribe": True}, "tools": {}, "completions": {}},
    "instructions": "Hello.",
}
_ABOUT = {"name": "a", "title": "A", "description": "An a.", "mimeType": "text/plain"}
_NOTES = {"lastModified": "2025-01-01T00:00:00Z", "priority": 1, "audience": ["user"]}
_HINTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": {}}
_CONTENTS = [{"uri": _URI, "mimeType": "text/plain", "text": "one"}, {"uri": _URI, "blob": "AAE="}]
_BLOCKS = [{"type": "resource_link", "uri": _URI}, {"type": "resource", "resource": _CONTENTS[0]}]
_RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "serverInfo": _WHO, **_HELLO},
    "server/discover": {"supportedVersions": [revisions.STATELESS.name], **_HELLO},
    "resources/list": {"resources": [{"uri": _URI, "size": 3, "annotations": _NOTES, **_ABOUT}]},
    "resources/templates/list": {"resourceTemplates": [{"uriTemplate": _TEMPLATE, **_ABOUT}]},
    "resources/read": {"contents": _CONTENTS},
    "completion/complete": {"completion": {"values": ["a.txt"], "hasMore": False}},
    "tools/list": {"tools": [{"name": "own", "inputSchema": {"type": "object", "properties": {}}}]},
    "tools/call": {"content": _BLOCKS, "isError": False},
}


def framing(folder: Path):
    handlers = Handlers(ToolRegistry(catalog_in(folder).served))

    def attempt(chance: Random) -> None:
        lines = [json.dumps(retyped(chance, _request(chance, number))) for number in range(4)]
        lines[0] = mutated(chance, lines[0], _WORDS)
        lines[3] = chance.choice([lines[3], f"[{lines[3]},{lines[0]}]"])
        data = "\n".join(lines).encode("utf-8", "surrogatepass")
        arrived = []
        lines = messages.lines(io.BytesIO(data), 4000)
        for line in (one for one in lines if isinstance(one, bytes)):
            meant, _ = messages.salvage(line)
            assert messages.decode(messages.encode(meant)) == meant, line
            with contextlib.suppress(RpcError):
                arrived.append(messages.decode(line))
                assert messages.decode(messages.encode(arrived[-1])) == arrived[-1], line
        _converse(handlers, arrived)

    yield attempt


def replies(folder: Path):
    def attempt(chance: Random) -> None:
        results = {method: result | _HINTS for method, result in _RESULTS.items()}
        answers = {method: {"result": result} for method, result in results.items()}
        refusal = {"error": {"code": -32602, "message": "No.", "data": {}}}
        for method in chance.sample(list(answers), 3):
            good = refusal if chance.random() < 0.15 else answers[method]
            answers[method] = {key: retyped(chance, value) for key, value in good.items()}

        class Link:
            waits_for_user = False

            def __init__(self, address, events, echo):
                self._events = events

            def send(self, message):
                if "id" in message and "method" in message:
                    answer = answers.get(message["method"], {"result": {}})
                    line = messages.encode({"jsonrpc": "2.0", "id": message["id"], **answer})
                    self._events.received(messages.salvage(line)[0])

            def close(self):
                self._events.closed("It was closed.")

        with mock.patch("readroom.client.session.StdioTransport", Link):
            address = Command("fuzz", ("fuzz",), {}, None, frozenset())
            with contextlib.closing(Bridge(address, timeout=1)) as bridge:
                _converse(bridge, [_request(chance, number) for number in range(6)])

    yield attempt


def _request(chance: Random, number: int) -> dict:
    method, params = chance.choice(_REQUESTS)
    meta = {"progressToken": 1} | chance.choice([{}, _ENVELOPE])
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": {**params, "_meta": meta}}


def _converse(handlers: Handlers, arrived: list) -> None:
    """No handler may crash, all that is sent must be JSON, and each request must be answered."""
    sent, crashes, handle = [], [], handlers.handle

    def watched(method, request):
        try:
            return handle(method, request)
        except RpcError:
            raise
        except Exception as error:
            error.add_note(f"in {method} {request.params!r:.300}")
            crashes.append(error)
            raise

    session = Session(handlers, sent.append)
    with mock.patch.object(handlers, "handle", watched):
        for message in arrived:
            session.peer.receive(message)
        session.finish()
    if crashes:
        raise crashes[0]
    sent = [messages.decode(messages.encode(message)) for message in sent]
    batches = (one if isinstance(one, list) else [one] for one in sent)
    responses = [one for batch in batches for one in batch if "method" not in one]
    assert messages.internal_error().wire not in [one.get("error") for one in responses], arrived
    for one in arrived:
        if isinstance(one, dict) and "method" in one and type(one.get("id")) in (int, str):
            assert one["id"] in [response["id"] for response in responses], one
