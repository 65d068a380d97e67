"""The conversation so far, and its form on the wire. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from readroom.core.json import Json

_TRIMMED = "[Left out to save room. Read it again if you need it.]"


class Material(NamedTuple):
    """What a read or a tool gave, for the model."""

    text: str
    pictures: Sequence[str] = ()  # As data: URLs.
    is_error: bool = False


@dataclass
class Message:
    role: str
    text: str = ""
    materials: list[Material] = field(default_factory=list)
    fields: Json = field(default_factory=dict)  # `tool_calls` or `tool_call_id`


def trim(messages: Sequence[Message]) -> int:
    """Drop what was read and keep what was said. Gives how many were dropped."""
    count = 0
    for message in messages:
        for at, material in enumerate(message.materials):
            if not material.text.endswith(_TRIMMED):
                title = "\n".join(material.text.split("\n", 2)[:2])[:300]
                message.materials[at] = Material(f"{title}\n{_TRIMMED}")
                count += 1
    return count


def on_the_wire(system: str, messages: Sequence[Message]) -> list[Json]:
    """Only a user's message can hold pictures, and some models refuse two of those in a row."""
    sent: list[Json] = [{"role": "system", "content": system}]
    texts: list[str] = []
    pictures: list[str] = []
    for message in messages:
        if message.role == "assistant":
            sent += _from_user(texts, pictures)
            texts, pictures = [], []
        text = "\n\n".join(filter(None, [*(m.text for m in message.materials), message.text]))
        pictures += (url for material in message.materials for url in material.pictures)
        if message.role == "user":
            texts.append(text)
        else:
            sent.append({"role": message.role, "content": text, **message.fields})
    return sent + _from_user(texts, pictures)


def _from_user(texts: Sequence[str], pictures: Sequence[str]) -> list[Json]:
    text = "\n\n".join(texts)
    if not pictures:
        return [{"role": "user", "content": text}] if text else []
    parts: list[Json] = [{"type": "text", "text": text or "The pictures from those results."}]
    parts += ({"type": "image_url", "image_url": {"url": url}} for url in pictures)
    return [{"role": "user", "content": parts}]
