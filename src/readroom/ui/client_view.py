"""Compare what a client's model gets from `resources/read` and from readroom's read tool."""

from collections.abc import Iterator

from readroom.check.prediction import predict_read
from readroom.check.transcript import items_of
from readroom.core import profiles, selectors
from readroom.core.call import Call
from readroom.core.errors import BadRequest, ReadroomError
from readroom.core.json import Json, as_object, to_base64
from readroom.core.profiles import ClientProfile
from readroom.core.source import META_OVERVIEW
from readroom.tools import read
from readroom.ui.targets import BrowseTarget
from readroom.wire.messages import RpcError

_MOST_CHARACTERS = 200_000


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
    except (ReadroomError, RpcError) as error:
        return [{"form": "error", "why": str(error)}]
    source = target.catalog.route(uri)[0]
    names = target.listed.get(source) if source else None
    is_listed = uri == selectors.strip(uri) if names is None else uri in names
    metas = (as_object(item.raw.get("_meta")) for item in items_of(uri, result))
    is_overview = any(meta.get(META_OVERVIEW) for meta in metas)
    return [
        {
            "form": "overview" if is_overview and one.text else one.form,
            "why": one.why,
            "text": one.text and one.text[:_MOST_CHARACTERS],
            "characters": len(one.text or ""),
        }
        for one in predict_read(client, uri, result, is_listed=is_listed)
    ]


def _through_tool(target: BrowseTarget, call: Call, uri: str, client: ClientProfile) -> list[Json]:
    try:
        result = read.read(target.catalog, call, uri)
    except ReadroomError as error:
        return [{"form": "error", "why": str(error)}]
    form = "in pages" if result.more else "text"
    found: list[Json] = [{"form": form, "text": result.text, "characters": len(result.text)}]
    # The tool sends a picture, but what becomes of it is up to the client.
    image_form = client.fact("tool_image").value or "unknown"
    for image in result.images:
        picture = {"mimeType": image.mime, "data": to_base64(image.data)}
        found.append({"form": image_form, "picture": picture if image_form == "image" else None})
    return found
