"""Compare what a client's model gets from `resources/read` and from readroom's read tool."""

from collections.abc import Iterator

from readroom.catalog import streaming
from readroom.catalog.catalog import ListPosition
from readroom.check.prediction import predict_read
from readroom.check.transcript import items_of
from readroom.core import profiles
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.filter import Filter
from readroom.core.json import Json, as_object, to_base64
from readroom.core.profiles import ClientProfile
from readroom.core.source import META_OVERVIEW
from readroom.formats import mime
from readroom.tools import read
from readroom.ui.targets import BrowseTarget
from readroom.wire.messages import RpcError

_MOST_CHARACTERS = 200_000
_GARBLED = "It would pass a picture on as base64 text, so readroom sends none."


def compare(target: BrowseTarget, call: Call, uri: str, client: str) -> Iterator[Json]:
    chosen = next((one for one in profiles.known() if one.id == client), None)
    if chosen is None:
        raise BadRequest("There is no such client. `readroom clients` lists them.")
    call.client_name = chosen.names[0].rstrip("*") if chosen.names else ""
    native = _native(target, call, uri, chosen)
    yield {"native": native, "through": _through_tool(target, call, uri, chosen)}


def _native(target: BrowseTarget, call: Call, uri: str, client: ClientProfile) -> list[Json]:
    try:
        result = target.read_natively(uri, call)
        listed = target.catalog.entries(Filter(uri, shallow=True), ListPosition(), call)
        is_listed = any(entry.uri == uri for _, entry in listed)
    except (ReadroomError, RpcError) as error:
        return [{"form": "error", "why": str(error)}]
    metas = (as_object(item.raw.get("_meta")) for item in items_of(uri, result))
    is_overview = any(meta.get(META_OVERVIEW) for meta in metas)
    found = []
    for form, why, text in predict_read(client, uri, result, is_listed=is_listed):
        is_cut = form == "over limit"
        if form == "base64 text":  # The limit on text applies to it too.
            (as_text,) = predict_read(client, uri, {"contents": [{"uri": uri, "text": text}]})
            why, text, is_cut = as_text.why, as_text.text, as_text.form == "over limit"
        shown = {"text": text and text[:_MOST_CHARACTERS], "characters": len(text or "")}
        form = "overview" if is_overview and text else form
        found.append({"form": form, "why": why, "isCut": is_cut, **shown})
    return found


def _through_tool(target: BrowseTarget, call: Call, uri: str, client: ClientProfile) -> list[Json]:
    try:
        result = read.read(target.catalog, call, uri)
        with streaming.open_or_list(target.catalog, uri, call) as body:
            is_text = mime.kind_of(body).is_text
            has_picture = any(mime.kind_of(one).is_picture for one in body.parts or [body])
    except ReadroomError as error:
        return [{"form": "error", "why": str(error)}]
    found: list[Json] = [{"form": "in pages" if result.more else "text"}] if is_text else []
    # The tool sends a picture, but what becomes of it is up to the client.
    image_form = client.fact("tool_image").value or "unknown"
    for image in result.images:
        picture = {"mimeType": image.mime, "data": to_base64(image.data)}
        found.append({"form": image_form, "picture": picture if image_form == "image" else None})
    if has_picture and client.garbles_images:
        found.append({"form": "caption", "why": _GARBLED})
    first, *rest = found or [{"form": "caption"}]
    return [{**first, "text": result.text, "characters": len(result.text)}, *rest]
