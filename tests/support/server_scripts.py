"""Scripts for servers/scripted.py, from which the tests of `check` build faulty servers."""

import base64
import io

from PIL import Image

URI = "x://a/one"
ENTRY = {"uri": URI, "name": "one"}
OBJECT = {"type": "object"}
READER = {"name": "read", "inputSchema": {**OBJECT, "properties": {"uri": {}}}}
TEMPLATE = {"uriTemplate": "y://b/{id}", "name": "b"}
REFUSAL = {"code": -32601, "message": "No"}
TOKEN = "ghp_" + "a1B2" * 9


def b64(data):
    return base64.b64encode(data).decode()


def picture():
    file = io.BytesIO()
    Image.radial_gradient("L").save(file, "PNG")
    return b64(file.getvalue())


PNG = picture()


def server(item=None, entry=None, **script):
    """Return the script of a server with one resource, and no defect but those given."""
    entry = {**ENTRY, **(entry or {})}
    item = {"uri": entry["uri"], "mimeType": "text/plain", **(item or {"text": "fine"})}
    valid = {"resources": [entry], "contents": {entry["uri"]: [item]}, "tools": [READER]}
    return valid | script


def text(content, kind="text/plain", **script):
    return server({"text": content, "mimeType": kind}, **script)


def blob(content, kind="image/png", **script):
    return server({"blob": content, "mimeType": kind}, **script)


def two(**script):
    uris = [URI, "x://a/two"]
    contents = {uri: [{"uri": uri, "mimeType": "text/plain", "text": "fine"}] for uri in uris}
    rows = [{"uri": uri, "name": uri} for uri in uris]
    return server(resources=rows, contents=contents, **script)
