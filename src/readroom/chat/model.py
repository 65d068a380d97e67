"""A model behind an OpenAI-compatible endpoint. Only the one that the user named is contacted."""

import dataclasses
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
import openai

from readroom.client.config.variables import from_environment
from readroom.core import humanize
from readroom.core.errors import ReadroomError, SetupError
from readroom.core.json import Json, as_object

_EXAMPLE = "http://localhost:11434/v1"
# The library adds others from OPENAI_* variables, which were not set with this endpoint in mind.
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_OVERFULL = re.compile(
    r"context.(length|size|window)|too many tokens|(prompt|input) is too long", re.IGNORECASE
)


class EndpointError(ReadroomError):
    """The model gave no whole reply. Asking again may work."""


class Overfull(EndpointError):
    """The conversation is more than the model takes."""


@dataclasses.dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]
    is_cut: bool


class Endpoint:
    def __init__(self, url: str | None, model: str | None, key_variable: str | None) -> None:
        url = url or os.environ.get("OPENAI_BASE_URL")
        if not url:
            raise SetupError(
                "No model endpoint is set. Give --base-url and --model, or set READROOM_BASE_URL "
                f"and READROOM_MODEL. For Ollama: --base-url {_EXAMPLE} --model NAME"
            )
        self._host = _host(url)
        if not model:
            raise SetupError("No model is named. Give --model NAME, or set READROOM_MODEL.")
        self.model, self._key = model, _key(url, key_variable)
        self._numbers = itertools.count(1)
        self._client = openai.OpenAI(
            base_url=url,
            api_key="unused",
            max_retries=2,
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [self._sign]},
                follow_redirects=False,
                trust_env=urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"),
            ),
        )

    def close(self) -> None:
        self._client.close()

    def ask(
        self, messages: Sequence[Json], tools: Sequence[Json], on_text: Callable[[str], object]
    ) -> Reply:
        body = {"model": self.model, "messages": messages, **({"tools": tools} if tools else {})}
        # A server may send half a surrogate pair, which UTF-8 cannot hold.
        body = json.loads(json.dumps(body, ensure_ascii=False).encode("utf-8", "replace"))
        try:
            stream = self._client.post(
                "/chat/completions",
                body={**body, "stream": True},
                cast_to=object,  # Endpoints differ in what they leave out, so it stays plain JSON.
                stream=True,
                stream_cls=openai.Stream[object],
            )
            with stream:
                return self._gather(stream, on_text)
        except (openai.APIError, httpx2.HTTPError, json.JSONDecodeError, UnicodeError) as error:
            raise self._explained(error, bool(tools)) from None

    def _sign(self, request: Any) -> None:
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _gather(self, chunks: Iterable[object], on_text: Callable[[str], object]) -> Reply:
        texts: list[str] = []
        calls: list[ToolCall] = []
        by_index: dict[str, ToolCall] = {}
        ending = None
        for chunk in chunks:
            for choice in _objects(as_object(chunk).get("choices"))[:1]:
                delta = as_object(choice.get("delta"))
                ending = choice.get("finish_reason") or ending
                if (text := delta.get("content") or delta.get("refusal")) and isinstance(text, str):
                    texts.append(text)
                    on_text(text)
                for part in _objects(delta.get("tool_calls")):
                    index, given = str(part.get("index")), str(part.get("id") or "")
                    function, call = as_object(part.get("function")), by_index.get(index)
                    # Some endpoints give every call the same index.
                    if not call or (function.get("name") and given and given != call.id):
                        call = by_index[index] = ToolCall(given or f"call{next(self._numbers):05}")
                        calls.append(call)
                    call.name = call.name or str(function.get("name") or "")
                    more = function.get("arguments") or ""
                    call.arguments += more if isinstance(more, str) else json.dumps(more)
        if not (texts or calls):
            raise EndpointError(
                f"{self._host} gave an empty reply. Check that --base-url is an OpenAI-compatible "
                "endpoint, which usually ends in /v1. For a model without tool calls, add --tags."
            )
        if ending is None:
            raise EndpointError(f"The reply from {self._host} broke off before its end.")
        return Reply("".join(texts), calls, ending == "length")

    def _explained(self, error: Exception, has_tools: bool) -> EndpointError:
        if isinstance(error, openai.APITimeoutError):
            return EndpointError(f"{self._host} did not answer in time. Check that it is running.")
        if isinstance(error, openai.APIConnectionError):
            return EndpointError(
                f"The connection to {self._host} failed. Check --base-url, and that it is running."
            )
        if not isinstance(error, openai.APIError):
            return EndpointError(f"The reply from {self._host} broke off, or is not valid.")
        body, status = as_object(error.body), getattr(error, "status_code", 0)
        said = str(body.get("message") or body.get("detail") or error.body or error.message)
        said = humanize.one_line(said.replace(self._key, "…") if self._key else said, 300).rstrip(
            "."
        )
        if status == 429:
            return EndpointError(f"{self._host} is limiting requests: {said}. Wait, and ask again.")
        if status == 413 or _OVERFULL.search(f"{said} {error.code}"):
            return Overfull(f"The conversation is too long for {self.model}: {said}.")
        advice = ""
        if status in (401, 403):
            advice = " Put its key in a variable, and name that with --api-key-env."
        elif status in (404, 405) or 300 <= status < 400:
            advice = " Check --model and --base-url, which usually ends in /v1."
        elif has_tools and "tool" in said.lower():
            advice = " For a model without tool calls, add --tags."
        return EndpointError(f"{self._host} answered {status or 'with an error'}: {said}.{advice}")


def _objects(value: object) -> list[Json]:
    return list(map(as_object, value)) if isinstance(value, list) else []


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_plain = not (parts.query or "@" in parts.netloc or " " in url) and parts.port != 0
        if parts.scheme in ("http", "https") and is_plain and httpx2.URL(url).host.encode("idna"):
            return parts.netloc
    except (ValueError, httpx2.InvalidURL):
        pass
    raise SetupError(f"--base-url is not valid. Write it like {_EXAMPLE}, with no key in it.")


def _key(url: str, variable: str | None) -> str:
    # OPENAI_API_KEY belongs to the endpoint that OpenAI's own library would send it to.
    owner = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    if variable:
        key = from_environment(variable)
    else:
        key = os.environ.get("OPENAI_API_KEY", "") if url.rstrip("/") == owner.rstrip("/") else ""
    if re.search(r"[^!-~]", key.strip()):
        raise SetupError(
            f"{variable or 'OPENAI_API_KEY'} holds a character that no key has. Set it again."
        )
    return key.strip()
