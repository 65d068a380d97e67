"""Turn a tool's result, as a server sent it, into text and pictures of a bounded size."""

import json

from readroom.chat.history import ToolOutput
from readroom.core import humanize
from readroom.core.errors import Unreadable
from readroom.core.json import Json, as_object, to_base64
from readroom.core.source import MemoryBody
from readroom.formats import pictures
from readroom.sources.upstream import repairs
from readroom.tools.result import Image

_MOST_CHARACTERS = 20_000
_MOST_PICTURES = 8


def data_url(image: Image) -> str:
    return f"data:{image.mime};base64,{to_base64(image.data)}"


def to_output(result: Json) -> ToolOutput:
    if result.get("resultType") == "input_required":
        raise Unreadable("The server asks for input first, which this chat cannot give.")
    blocks = content if isinstance(content := result.get("content"), list) else []
    images: list[str] = []
    texts = [_block_text(as_object(block), images) for block in blocks]
    if not any(texts) and "structuredContent" in result:
        texts = [json.dumps(result["structuredContent"], ensure_ascii=False)]
    text = "\n".join(filter(None, texts)) or ("A picture." if images else "The result is empty.")
    if len(text) > _MOST_CHARACTERS:
        omitted = humanize.counted(len(text) - _MOST_CHARACTERS, "more character")
        text = f"{text[:_MOST_CHARACTERS]}\n[Cut here, before {omitted}.]"
    return ToolOutput(text, images, result.get("isError") is True)


def _block_text(block: Json, images: list[str]) -> str:
    """Return a content block's text. For a picture, append its data URL to `images` instead."""
    if block.get("type") == "resource_link":
        return f"A link, which read_resource can read: {block.get('uri')}"
    block = as_object(block.get("resource")) or block
    if isinstance(text := block.get("text"), str):
        return text
    encoded, kind = block.get("data") or block.get("blob"), str(block.get("mimeType"))
    is_wanted = kind.startswith("image/") and len(images) < _MOST_PICTURES
    if is_wanted and isinstance(encoded, str) and (data := repairs.any_base64(encoded)):
        try:
            picture = pictures.fit(MemoryBody(data, kind))
        except Unreadable as error:
            return f"[A picture is left out: {error}]"
        images.append(data_url(Image(picture.data, picture.mime)))
        return ""
    return f"[Content of type {humanize.one_line(kind, 80)} is left out.]"
