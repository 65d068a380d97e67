"""Predict how each client handles a server, from the client profiles. None means unknown."""

from typing import NamedTuple

from readroom.check.tool_routes import ToolRoutes, lacks_object_schema, tool_routes
from readroom.check.transcript import Item, Transcript, items_of
from readroom.core.json import Json
from readroom.core.profiles import ClientProfile

NOT_OFFERED = "none offered"
_UNKNOWN_LIMIT = "Its model gets the text, up to a limit that is not known."


class Delivery(NamedTuple):
    """What a client passes to its model for one content item."""

    # "whole", "over limit", "nothing", "unknown", or for a picture the profile's value:
    # "image", "file path", "base64 text", "placeholder" or "dropped".
    form: str
    why: str = ""
    text: str | None = None  # What the model sees, or for "over limit" the most that it could.


class Prediction(NamedTuple):
    client: str
    title: str
    evidence: str
    attach: int | None  # How many resources a person can attach.
    reach: int | None  # How many the model can find and read with no help.
    through_tools: bool
    templates: str | None
    pictures: str | None
    long_text: str | None
    updates: str | None


def predict_read(
    client: ClientProfile, uri: str, result: Json, *, is_listed: bool = True
) -> list[Delivery]:
    """Predict what a client passes to its model for each content item of a resource read."""
    return [_delivery(client, item, is_listed) for item in items_of(uri, result)]


def exceeded_limit(client: ClientProfile, text: str) -> str | None:
    """Return the client's size limit that the text exceeds, such as "2,000 lines", or None."""
    fact = client.fact("result_limit")
    limit = {} if fact.at_least else fact.value or {}
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    used = {"characters": len(text), "bytes": size, "lines": text.count("\n")}
    return next((f"{most:,} {unit}" for unit, most in limit.items() if used[unit] > most), None)


def _delivery(client: ClientProfile, item: Item, is_listed: bool) -> Delivery:
    reads = client.fact("model_reads").value
    if reads is None:
        return Delivery("unknown", "It is not known whether its model can read a resource.")
    if reads == "none":
        return Delivery("nothing", "Its model cannot read a resource.")
    if reads == "listed" and not is_listed:
        return Delivery("nothing", "Its model can read only listed URIs.")
    if client.fact("needs_same_uri").value and item.raw.get("uri") != item.uri:
        return Delivery("nothing", "It drops content that comes under another URI.")
    if item.text is not None:
        return _text_delivery(client, item.text)
    if item.blob is None:
        return Delivery("nothing", "The item has neither text nor a blob.")
    form = client.fact("png_resource").value
    if form is None or (form == "image" and not item.mime.startswith("image/")):
        return Delivery("unknown", "It is not known what it does with this kind of blob.")
    return Delivery(form, text=item.blob if form == "base64 text" else None)


def _text_delivery(client: ClientProfile, text: str) -> Delivery:
    fact = client.fact("result_limit")
    limit = fact.value
    if limit is None or (fact.at_least and len(text) > limit["characters"]):
        return Delivery("unknown", _UNKNOWN_LIMIT, text)
    if not (over := exceeded_limit(client, text)):
        return Delivery("whole", text=text)
    data = text[: limit.get("characters")].encode("utf-8", "replace")[: limit.get("bytes")]
    kept = "\n".join(data.decode("utf-8", "ignore").split("\n")[: limit.get("lines")])
    return Delivery("over limit", f"A result holds {over}.", kept)


def predict(server: Transcript, client: ClientProfile) -> Prediction:
    """Predict how much of a server's resources a person and a model can use in this client."""
    ran = any(fact.evidence == "run" for fact in client.facts.values())
    head = client.id, client.title, "run" if ran else "read"
    if _drops_server(server, client):
        return Prediction(*head, 0, 0, False, "no", "no", "no", "no")
    routes = tool_routes(server, _usable_tools(server, client))
    reads, attach = client.fact("model_reads").value, client.fact("attach").value
    failed = {read.uri for read in server.reads if read.reply.result is None}
    first_only = client.fact("follows_cursors").value is False
    fetched = server.entries[: server.first_page] if first_only else server.entries
    total = len({entry.uri for entry in server.for_model} - failed)
    listed = len({entry.uri for entry in fetched if entry.is_for_model} - failed)
    if routes.lists:
        reach: int | None = total
    elif reads == "none" or client.fact("model_lists").value is False or not total:
        reach = 0
    else:
        reach = listed if client.fact("model_lists").value else None
    return Prediction(
        *head,
        {"none": 0, "listed": listed, "any": total}.get(attach),
        reach,
        routes.reads,
        _templates(server, client, routes),
        _pictures(server, client, routes),
        _long_text(server, client, routes),
        _updates(server, client),
    )


def _drops_server(server: Transcript, client: ClientProfile) -> bool:
    is_too_new = bool(server.older_refusal) and client.fact("opens_with").value == "initialize"
    lacks_list = "tools/list" in server.refused and client.fact("needs_tool_list").value
    return is_too_new or bool(lacks_list)


def _usable_tools(server: Transcript, client: ClientProfile) -> list[Json]:
    first_only = client.fact("follows_tool_cursors").value is False
    tools = server.tools[: server.first_tools] if first_only else server.tools
    is_strict = client.fact("needs_object_schemas").value
    return [] if is_strict and any(map(lacks_object_schema, tools)) else tools


def _yes_or_no(value: object) -> str | None:
    return None if value is None else "yes" if value else "no"


def _templates(server: Transcript, client: ClientProfile, routes: ToolRoutes) -> str | None:
    if not server.patterns:
        return NOT_OFFERED
    if routes.is_readroom or all(map(routes._replace(reads=False).covers, server.patterns)):
        return "by tool"
    if client.fact("model_reads").value == "none":
        return "no"
    return _yes_or_no(client.fact("model_sees_templates").value)


def _pictures(server: Transcript, client: ClientProfile, routes: ToolRoutes) -> str | None:
    kinds = {entry.mime or "" for entry in server.entries} | {item.mime for item in server.items}
    if not any(kind.startswith("image/") and "svg" not in kind for kind in kinds):
        return NOT_OFFERED
    if not routes.is_readroom and client.fact("model_reads").value == "none":
        return "no"
    form: str | None = client.fact("tool_image" if routes.is_readroom else "png_resource").value
    return "no" if routes.is_readroom and client.garbles_images else form


def _long_text(server: Transcript, client: ClientProfile, routes: ToolRoutes) -> str | None:
    if routes.pages:
        return "in pages"
    texts = [item.text for item in server.items if item.text and not item.uri.startswith("ui://")]
    if not texts:
        return NOT_OFFERED
    if client.fact("model_reads").value == "none" and not routes.reads:
        return "no"
    if client.fact("result_limit").value is None:
        return None
    return "over limit" if any(exceeded_limit(client, text) for text in texts) else "whole"


def _updates(server: Transcript, client: ClientProfile) -> str | None:
    if not server.handshake.offers("resources", "subscribe"):
        return NOT_OFFERED
    is_refused = any(era.subscribed and era.subscribed.refusal for era in server.eras)
    return "no" if is_refused else _yes_or_no(client.fact("subscribes").value)
