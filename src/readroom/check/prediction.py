"""What each client would make of a server, from the client table's facts. None is "unknown"."""

from typing import NamedTuple

from readroom.check.tool_routes import Routes, lacks_object_schema, routes
from readroom.check.transcript import Item, Transcript, items_of
from readroom.core.json import Json
from readroom.core.profiles import ClientProfile

NOT_OFFERED = "none offered"


class Arrival(NamedTuple):
    """What a model gets of one content item."""

    # "whole", "over limit", "nothing", "unknown", or for a picture the table's word:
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


def natively(
    client: ClientProfile, uri: str, result: Json, *, is_listed: bool = True
) -> list[Arrival]:
    """What the client's model gets of each item of a read's result, with no tool of the server."""
    return [_arrival(client, item, is_listed) for item in items_of(uri, result)]


def exceeded(client: ClientProfile, text: str) -> str | None:
    """The client's limit on a result that this text is over."""
    fact = client.fact("result_limit")
    limit = {} if fact.at_least else fact.value or {}
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    used = {"characters": len(text), "bytes": size, "lines": text.count("\n")}
    return next((f"{most:,} {unit}" for unit, most in limit.items() if used[unit] > most), None)


def _arrival(client: ClientProfile, item: Item, is_listed: bool) -> Arrival:
    reads = client.fact("model_reads").value
    if reads is None:
        return Arrival("unknown", "It is not known whether its model can read a resource.")
    if reads == "none":
        return Arrival("nothing", "Its model cannot read a resource.")
    if reads == "listed" and not is_listed:
        return Arrival("nothing", "Its model can read only listed URIs.")
    if client.fact("needs_same_uri").value and item.raw.get("uri") != item.uri:
        return Arrival("nothing", "It drops content that comes under another URI.")
    if item.text is not None:
        return _text_arrival(client, item.text)
    if item.blob is None:
        return Arrival("nothing", "The item has neither text nor a blob.")
    form = client.fact("png_resource").value
    if form is None or (form == "image" and not item.mime.startswith("image/")):
        return Arrival("unknown", "It is not known what it does with this kind of blob.")
    return Arrival(form, text=item.blob if form == "base64 text" else None)


def _text_arrival(client: ClientProfile, text: str) -> Arrival:
    limit = client.fact("result_limit").value
    if limit is None:
        return Arrival("unknown", "Its model gets the text, up to a limit that is not known.", text)
    if client.fact("result_limit").at_least and len(text) > limit["characters"]:
        return Arrival("unknown", "Its model gets the text, up to a limit that is not known.", text)
    if not (over := exceeded(client, text)):
        return Arrival("whole", text=text)
    data = text[: limit.get("characters")].encode("utf-8", "replace")[: limit.get("bytes")]
    kept = "\n".join(data.decode("utf-8", "ignore").split("\n")[: limit.get("lines")])
    return Arrival("over limit", f"A result holds {over}.", kept)


def predict(seen: Transcript, client: ClientProfile) -> Prediction:
    ran = any(fact.evidence == "run" for fact in client.facts.values())
    head = client.id, client.title, "run" if ran else "read"
    if _drops_server(seen, client):
        return Prediction(*head, 0, 0, False, "no", "no", "no", "no")
    ways = routes(seen, _usable_tools(seen, client))
    reads, attach = client.fact("model_reads").value, client.fact("attach").value
    failed = {read.uri for read in seen.reads if read.has_failed}
    first_only = client.fact("follows_cursors").value is False
    shown = seen.entries[: seen.first_page] if first_only else seen.entries
    total, listed = (
        len({entry.uri for entry in some if entry.is_for_model} - failed)
        for some in (seen.for_model, shown)
    )
    if ways.lists:
        reach: int | None = total
    elif reads == "none" or client.fact("model_lists").value is False or not total:
        reach = 0
    else:
        reach = listed if client.fact("model_lists").value else None
    return Prediction(
        *head,
        {"none": 0, "listed": listed, "any": total}.get(attach),
        reach,
        ways.reads,
        _templates(seen, client, ways),
        _pictures(seen, client, ways),
        _long_text(seen, client, ways),
        _updates(seen, client),
    )


def _drops_server(seen: Transcript, client: ClientProfile) -> bool:
    is_too_new = bool(seen.older_refusal) and client.fact("opens_with").value == "initialize"
    lacks_list = "tools/list" in seen.refused and client.fact("needs_tool_list").value
    return is_too_new or bool(lacks_list)


def _usable_tools(seen: Transcript, client: ClientProfile) -> list[Json]:
    first_only = client.fact("follows_tool_cursors").value is False
    tools = seen.tools[: seen.first_tools] if first_only else seen.tools
    is_strict = client.fact("needs_object_schemas").value
    return [] if is_strict and any(map(lacks_object_schema, tools)) else tools


def _yes_or_no(value: object) -> str | None:
    return None if value is None else "yes" if value else "no"


def _templates(seen: Transcript, client: ClientProfile, ways: Routes) -> str | None:
    if not seen.patterns:
        return NOT_OFFERED
    if ways.is_readroom or all(map(ways._replace(reads=False).fills, seen.patterns)):
        return "by tool"
    if client.fact("model_reads").value == "none":
        return "no"
    return _yes_or_no(client.fact("model_sees_templates").value)


def _pictures(seen: Transcript, client: ClientProfile, ways: Routes) -> str | None:
    kinds = {entry.mime or "" for entry in seen.entries} | {item.mime for item in seen.items}
    if not any(kind.startswith("image/") and "svg" not in kind for kind in kinds):
        return NOT_OFFERED
    if not ways.is_readroom and client.fact("model_reads").value == "none":
        return "no"
    form: str | None = client.fact("tool_image" if ways.is_readroom else "png_resource").value
    return "no" if ways.is_readroom and client.garbles_images else form


def _long_text(seen: Transcript, client: ClientProfile, ways: Routes) -> str | None:
    if ways.pages:
        return "in pages"
    texts = [item.text for item in seen.items if item.text and not item.uri.startswith("ui://")]
    if not texts:
        return NOT_OFFERED
    if client.fact("model_reads").value == "none" and not ways.reads:
        return "no"
    if client.fact("result_limit").value is None:
        return None
    return "over limit" if any(exceeded(client, text) for text in texts) else "whole"


def _updates(seen: Transcript, client: ClientProfile) -> str | None:
    if not seen.greeting.offers("resources", "subscribe"):
        return NOT_OFFERED
    is_refused = any(era.subscribed and era.subscribed.refusal for era in seen.eras)
    return "no" if is_refused else _yes_or_no(client.fact("subscribes").value)
