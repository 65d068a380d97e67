"""A server with no SDK, that does just what a JSON script says, right or wrong.

era        "old", "new" or "both"
resources  the listed entries; `page` is how many a page holds
contents   {uri: items}
volatile   URIs whose text differs at every read
results    {method: the result to give in place of the usual one}
errors     {method: the error to give}
ignores    methods that are never answered; `dies_on`, ones that end the process
missing    the reply to an unknown URI
banner     printed on stdout at the start; `delay` is seconds before that
journal    a file that gets every message received

Its tool `act` sends the given messages, sets contents, waits for `replies`, and returns `result`.
"""

import json
import os
import sys
import time
from pathlib import Path

META = "io.modelcontextprotocol/"
script = json.loads(Path(sys.argv[1]).read_bytes())
era, contents, listens = script.get("era", "old"), script.get("contents", {}), {}
ACT = {"name": "act", "inputSchema": {"type": "object"}}
HELLO = {
    "capabilities": script.get("capabilities", {"resources": {}, "tools": {}}),
    "instructions": "Scripted.",
}


class RpcError(Exception):
    pass


def send(**message):
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.flush()


def receive():
    line = sys.stdin.buffer.readline()
    if not line:
        time.sleep(script.get("exit_delay", 0))
        sys.exit()
    if "journal" in script:
        with open(script["journal"], "ab") as journal:
            journal.write(line)
    return json.loads(line)


def act(params, request_id):
    given = params.get("arguments", {})
    contents.update(given.get("contents", {}))
    for message in given.get("send", []):
        send(**message)
    for uri in given.get("updated", []):
        for tag, wanted in listens.items():
            if uri in wanted:
                meta = {"_meta": {META + "subscriptionId": tag}} if tag != "old" else {}
                send(method="notifications/resources/updated", params={"uri": uri, **meta})
    if "flood" in given:
        sys.stdout.write("x" * given["flood"] + "\n")
        sys.stdout.flush()
    if "padded" in given:  # A reply of that size, with its fields in that order.
        fields = {"jsonrpc": "2.0", "id": request_id, "result": {"x": "x" * given["size"], "id": 1}}
        print(json.dumps({name: fields[name] for name in given["padded"]}), flush=True)
        return None
    if "exit" in given:
        print("last words", os.environ.get("SERVICE_TOKEN"), file=sys.stderr)
        sys.exit(given["exit"])
    if "needs" in given and "inputResponses" not in params:
        return {
            "resultType": "input_required",
            "inputRequests": given["needs"],
            "requestState": "s",
        }
    replies = [receive() for _ in range(given.get("replies", 0))]
    seen = {"params": params, "replies": replies, "pid": os.getpid()}
    return given.get("result", {"content": [{"type": "text", "text": json.dumps(seen)}]})


def answer(method, params, request_id, is_new):
    if method in script.get("errors", {}):
        raise RpcError(script["errors"][method])
    if method in script.get("results", {}):
        return script["results"][method]
    if method == "initialize" and era != "new":
        info = {"name": "scripted", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "serverInfo": info, **HELLO}
    if is_new == (era == "old") and era != "both":
        raise RpcError({"code": -32601, "message": "Not in this era"})
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], **HELLO}
    if method == "resources/list":
        rows, start = script.get("resources", []), int(params.get("cursor") or 0)
        end = start + script.get("page", len(rows))
        return {
            "resources": rows[start:end],
            **({"nextCursor": str(end)} if end < len(rows) else {}),
        }
    if method == "resources/templates/list":
        return {"resourceTemplates": script.get("templates", [])}
    if method == "resources/read":
        if params["uri"] in script.get("volatile", []):
            contents[params["uri"]][0]["text"] += "."
        if params["uri"] in contents:
            return {"contents": contents[params["uri"]], **script.get("hints", {})}
        usual = {"code": -32602 if is_new else -32002, "message": "Resource not found"}
        missing = script.get("missing", {"error": usual})
        if "error" in missing:
            raise RpcError(missing["error"])
        return missing["result"]
    if method == "resources/subscribe":
        listens.setdefault("old", []).append(params["uri"])
    if method in ("resources/subscribe", "resources/unsubscribe", "ping", "logging/setLevel"):
        return {}
    if method == "subscriptions/listen":
        listens[request_id] = params["notifications"].get("resourceSubscriptions", [])
        tagged = {**params, "_meta": {META + "subscriptionId": request_id}}
        return send(method="notifications/subscriptions/acknowledged", params=tagged)
    if method == "tools/list":
        return {"tools": [ACT, *script.get("tools", [])]}
    if method == "tools/call":
        return act(params, request_id)
    raise RpcError({"code": -32601, "message": "Method not found"})


time.sleep(script.get("delay", 0))
sys.stdout.write(script.get("banner", ""))
sys.stdout.flush()
while True:
    request = receive()
    method, params = request.get("method"), request.get("params") or {}
    if method in script.get("dies_on", []):
        sys.exit(f"cannot handle {method}")
    if method and "id" in request and method not in script.get("ignores", []):
        is_new = META + "protocolVersion" in params.get("_meta", {})
        try:
            result = answer(method, params, request["id"], is_new)
        except RpcError as error:
            send(id=request["id"], error=error.args[0])
            continue
        if result is not None:
            usual = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
            adds_fields = is_new and script.get("result_fields", True)
            send(id=request["id"], result={**usual, **result} if adds_fields else result)
