"""Store a chat's messages, and convert them to the model API's request format. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from readroom.core.json import Json

_TRIMMED = "[Left out to save room. Read it again if you need it.]"


class ToolOutput(NamedTuple):
    """The text and pictures that a tool call or an attachment gives the model."""

    text: str
    pictures: Sequence[str] = ()  # As data: URLs.
    is_error: bool = False
    is_trimmed: bool = False


@dataclass
class Message:
    role: str
    text: str = ""
    outputs: list[ToolOutput] = field(default_factory=list)
    fields: Json = field(default_factory=dict)  # `tool_calls` or `tool_call_id`


def trim(messages: Sequence[Message]) -> int:
    """Shorten each tool output to its first two lines, and return how many were shortened."""
    count = 0
    for message in messages:
        for at, output in enumerate(message.outputs):
            if not output.is_trimmed:
                title = "\n".join(output.text.split("\n", 2)[:2])[:300]
                message.outputs[at] = ToolOutput(f"{title}\n{_TRIMMED}", is_trimmed=True)
                count += 1
    return count


def to_request(system: str, messages: Sequence[Message]) -> list[Json]:
    """Return the messages in the API's format, with consecutive user messages merged.

    Some models refuse two in a row. Pictures move to the next user message: no other role has them.
    """
    sent: list[Json] = [{"role": "system", "content": system}]
    texts: list[str] = []
    pictures: list[str] = []
    for message in messages:
        if message.role == "assistant":
            sent += _user_message(texts, pictures)
            texts, pictures = [], []
        text = "\n\n".join(filter(None, [*(m.text for m in message.outputs), message.text]))
        pictures += (url for output in message.outputs for url in output.pictures)
        if message.role == "user":
            texts.append(text)
        else:
            sent.append({"role": message.role, "content": text, **message.fields})
    return sent + _user_message(texts, pictures)


def _user_message(texts: Sequence[str], pictures: Sequence[str]) -> list[Json]:
    text = "\n\n".join(texts)
    if not pictures:
        return [{"role": "user", "content": text}] if text else []
    parts: list[Json] = [{"type": "text", "text": text or "The pictures from those results."}]
    parts += ({"type": "image_url", "image_url": {"url": url}} for url in pictures)
    return [{"role": "user", "content": parts}]
