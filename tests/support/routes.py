"""What a client can learn about the folder served as room://docs/."""

import json
import re


def served(client):
    return {row["name"] for row in client.resources()[1:]}


def answer(client, method, **params):
    """A result or an error, without the times that it holds."""
    reply = client.reply(client.send(method, **params))
    return re.sub(
        r"\d{4}-\d\d-\d\dT[\d:+Z-]+", "", json.dumps(reply.get("result") or reply["error"])
    )


def every_route(client, paths):
    def tool(name, **arguments):
        return answer(client, "tools/call", name=name, arguments=arguments)

    said = [answer(client, "resources/list"), tool("list_resources")]
    said += [answer(client, "resources/read", uri="readroom://index")]
    said += [tool("search_resources", query=query) for query in ("marker", "text marker")]
    reference = {"type": "ref/resource", "uri": "room://docs/{+path}"}
    folders = [path.rpartition("/")[0] + "/" for path in paths if "/" in path]
    for path in dict.fromkeys(["", *paths, *folders]):
        uri = "room://docs/" + path
        typed = {"name": "path", "value": path}
        said += [answer(client, "resources/read", uri=uri + end) for end in ("", "x", "?raw=1")]
        said += [tool("read_resource", uri=uri), tool("list_resources", filter=uri)]
        said += [tool("list_resources", filter=path), tool("search_resources", query=path)]
        said += [tool("search_resources", query="marker", filter=uri)]
        said += [answer(client, "completion/complete", ref=reference, argument=typed)]
    return said
