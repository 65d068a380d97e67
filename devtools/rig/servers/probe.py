"""A server whose every payload is marked: probe.py SAMPLES [no-tools | bad-schema].

It uses neither readroom nor the SDK, so what is measured is the client alone.
"""

import base64
import json
import sys
from pathlib import Path

MODERN, META = "2026-07-28", "io.modelcontextprotocol/"
FAULT = sys.argv[2:]
PNG = base64.b64encode(Path(sys.argv[1], "picture.png").read_bytes()).decode()
PAGES = {None: ["first", "attached", "picture"], "2": ["second"], "3": ["third"]}
NEXT = {None: {"nextCursor": "2"}, "2": {"nextCursor": "3"}, "3": {}}
INFO = {"name": "probe", "version": "1"}
CAPABILITIES = {"resources": {"subscribe": True, "listChanged": True}}
if "no-tools" not in FAULT:
    CAPABILITIES["tools"] = {}


def text(content):
    return {"type": "text", "text": content}


def sized(tag, lines, width, fill):
    rows = (f"{tag}{number:05}".ljust(width - 1, fill) + "\n" for number in range(lines))
    return [text("".join(rows))]


TOOLS = {
    "t_text": lambda: [text("MARK_TEXT")],
    "t_image": lambda: [
        text("MARK_IMAGE"),
        {"type": "image", "mimeType": "image/png", "data": PNG},
    ],
    "t_link": lambda: [
        text("MARK_LINK"),
        {"type": "resource_link", "uri": "probe://linked", "name": "linked"},
    ],
    "t_sized": sized,
}


def declared(name, **schema):
    kinds = {"tag": "string", "lines": "integer", "width": "integer", "fill": "string"}
    properties = {key: {"type": kind} for key, kind in kinds.items() if name == "t_sized"}
    return {
        "name": name,
        "description": "A probe.",
        "inputSchema": {**schema, "properties": properties},
        "annotations": {"readOnlyHint": True},
    }


def list_tools(params):
    if params.get("cursor"):
        return {"tools": [declared("t_later", type="object")]}
    tools = [declared(name, type="object") for name in TOOLS]
    return {"tools": tools + [declared("t_untyped")] * ("bad-schema" in FAULT), "nextCursor": "2"}


def described(name):
    mime = "image/png" if name == "picture" else "text/plain"
    return {"uri": f"probe://{name}", "mimeType": mime}


def list_resources(params):
    cursor = params.get("cursor")
    listed = [described(name) | {"name": f"MARK_LISTED_{name}"} for name in PAGES[cursor]]
    return {"resources": listed, **NEXT[cursor]}


def read(params):
    name = params["uri"].removeprefix("probe://")
    body = {"blob": PNG} if name == "picture" else {"text": f"MARK_BODY_{name}"}
    return {"contents": [described(name) | body]}


METHODS = {
    "initialize": lambda params: {
        "protocolVersion": min(params["protocolVersion"], "2025-11-25"),
        "capabilities": CAPABILITIES,
        "serverInfo": INFO,
    },
    "server/discover": lambda _: {
        "supportedVersions": [MODERN],
        "capabilities": CAPABILITIES,
        "_meta": {f"{META}serverInfo": INFO},
    },
    "ping": lambda _: {},
    "resources/subscribe": lambda _: {},
    "resources/unsubscribe": lambda _: {},
    "resources/list": list_resources,
    "resources/templates/list": lambda _: {
        "resourceTemplates": [{"uriTemplate": "probe://daily/{day}", "name": "MARK_TEMPLATE"}]
    },
    "resources/read": read,
}
if "tools" in CAPABILITIES:
    METHODS["tools/list"] = list_tools
    METHODS["tools/call"] = lambda params: {
        "content": TOOLS[params["name"]](**params.get("arguments") or {})
    }


def reply(request):
    method, params = request["method"], request.get("params") or {}
    if method == "subscriptions/listen":
        meta = {f"{META}subscriptionId": request["id"]}
        agreed = {"notifications": params["notifications"], "_meta": meta}
        return {"method": "notifications/subscriptions/acknowledged", "params": agreed}
    if method not in METHODS:
        return {"id": request["id"], "error": {"code": -32601, "message": "Method not found"}}
    result = METHODS[method](params)
    if f"{META}protocolVersion" in (params.get("_meta") or {}):
        result["resultType"] = "complete"
        if method.endswith(("list", "read", "discover")):
            result |= {"ttlMs": 0, "cacheScope": "private"}
    return {"id": request["id"], "result": result}


for message in map(json.loads, sys.stdin.buffer):
    if "id" in message and "method" in message:
        print(json.dumps({"jsonrpc": "2.0", **reply(message)}), flush=True)
