"""Ask readroom for a whole answer, and take its results apart."""

import json
import re
from typing import Any

from devtools.bench.client import Client
from devtools.bench.data import Folder


def content(result: str) -> str:
    return result.partition("\n\n")[2]


def whole(client: Client, tool: str, **arguments: object) -> str:
    """The content of a result and of all that its `more:` lines lead to."""
    pages = []
    while True:
        header, _, page = client.call(tool, **arguments).partition("\n\n")
        pages.append(page)
        more = re.search(r"^more: (\S+) (.+)", header, re.MULTILINE)
        if not more:
            return "".join(pages)
        tool, arguments = more[1], json.loads(more[2])


def all_resources(client: Client) -> list[Any]:
    page = client.request("resources/list")
    found = page["resources"]
    while cursor := page.get("nextCursor"):
        page = client.request("resources/list", cursor=cursor)
        found += page["resources"]
    return found


def file_names(resources: list[Any]) -> list[str]:
    return sorted(entry["name"] for entry in resources if entry["uri"].startswith("room://"))


def hits(text: str, prefix: str) -> list[tuple[str, int]]:
    """The file and number of each line of the form PREFIXFILE:NUMBER:TEXT."""
    found = re.findall(rf"^{re.escape(prefix)}(.+?):(\d+):", text, re.MULTILINE)
    return sorted((name.replace("\\", "/"), int(number)) for name, number in found)


def passages(text: str, prefix: str) -> list[tuple[str, int, int]]:
    """The file, first line and number of lines of each passage."""
    found = re.findall(
        rf"^{re.escape(prefix)}(\S+):(\d+)(?:-(\d+))?(?: \(.*\))?$", text, re.MULTILINE
    )
    return [(name, int(first), int(last or first) - int(first) + 1) for name, first, last in found]


def listed(text: str, folder: Folder) -> list[str]:
    return sorted(re.findall(rf"^{re.escape(folder.uri())}(\S+)", text, re.MULTILINE))
