"""Call a model through an OpenAI-compatible API. Only the user's chosen endpoint is contacted."""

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
# The only headers that are sent. OPENAI_* variables were not set with this endpoint in mind.
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_CONTEXT_OVERFLOW = re.compile(
    r"context.(length|size|window)|too many tokens|(prompt|input) is too long", re.IGNORECASE
)


class EndpointError(ReadroomError):
    """The model's endpoint failed to return a complete reply. A retry may succeed."""


class ContextOverflow(EndpointError):
    """The conversation is longer than the model's context window."""


@dataclasses.dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]
    is_truncated: bool


class Endpoint:
    def __init__(self, url: str | None, model: str | None, key_variable: str | None) -> None:
        url = url or os.environ.get("OPENAI_BASE_URL")
        if not url:
            raise SetupError(
                "No model endpoint is set. Give --base-url and --model, or set READROOM_BASE_URL "
                f"and READROOM_MODEL. For Ollama: --base-url {_EXAMPLE} --model NAME"
            )
        self._host = _checked_host(url)
        if not model:
            raise SetupError("No model is named. Give --model NAME, or set READROOM_MODEL.")
        self.model, self._api_key = model, _api_key(url, key_variable)
        self._numbers = itertools.count(1)
        self._client = openai.OpenAI(
            base_url=url,
            api_key="unused",
            max_retries=2,
            http_client=openai.DefaultHttpxClient(
                event_hooks={"request": [self._set_headers]},
                follow_redirects=False,
                trust_env=urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"),
            ),
        )

    def close(self) -> None:
        self._client.close()

    def ask(
        self, messages: Sequence[Json], tools: Sequence[Json], on_text: Callable[[str], object]
    ) -> Reply:
        """Send the conversation and return the reply. `on_text` gets its text as it streams."""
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
                return self._read_stream(stream, on_text)
        except (openai.APIError, httpx2.HTTPError, json.JSONDecodeError, UnicodeError) as error:
            raise self._translate_error(error, bool(tools)) from None

    def _set_headers(self, request: Any) -> None:
        """Remove headers that OpenAI's library adds from the environment, and add the API key."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._api_key:
            request.headers["authorization"] = f"Bearer {self._api_key}"

    def _read_stream(self, chunks: Iterable[object], on_text: Callable[[str], object]) -> Reply:
        """Join streamed chunks into a reply. Raises if it is empty or unfinished."""
        texts: list[str] = []
        calls: list[ToolCall] = []
        by_index: dict[str, ToolCall] = {}
        finish = None
        for chunk in chunks:
            for choice in _objects(as_object(chunk).get("choices"))[:1]:
                delta = as_object(choice.get("delta"))
                finish = choice.get("finish_reason") or finish
                if (text := delta.get("content") or delta.get("refusal")) and isinstance(text, str):
                    texts.append(text)
                    on_text(text)
                for part in _objects(delta.get("tool_calls")):
                    index, call_id = str(part.get("index")), str(part.get("id") or "")
                    function, call = as_object(part.get("function")), by_index.get(index)
                    # Some endpoints give every call the same index.
                    if not call or (function.get("name") and call_id and call_id != call.id):
                        call_id = call_id or f"call{next(self._numbers):05}"
                        call = by_index[index] = ToolCall(call_id)
                        calls.append(call)
                    call.name = call.name or str(function.get("name") or "")
                    more = function.get("arguments") or ""
                    call.arguments += more if isinstance(more, str) else json.dumps(more)
        if not (texts or calls):
            raise EndpointError(
                f"{self._host} gave an empty reply. Check that --base-url is an OpenAI-compatible "
                "endpoint, which usually ends in /v1. For a model without tool calls, add --tags."
            )
        if finish is None:
            raise EndpointError(f"The reply from {self._host} broke off before its end.")
        return Reply("".join(texts), calls, finish == "length")

    def _translate_error(self, error: Exception, has_tools: bool) -> EndpointError:
        if isinstance(error, openai.APITimeoutError):
            return EndpointError(f"{self._host} did not answer in time. Check that it is running.")
        if isinstance(error, openai.APIConnectionError):
            return EndpointError(
                f"The connection to {self._host} failed. Check --base-url, and that it is running."
            )
        if not isinstance(error, openai.APIError):
            return EndpointError(f"The reply from {self._host} broke off, or is not valid.")
        body, status = as_object(error.body), getattr(error, "status_code", 0)
        detail = str(body.get("message") or body.get("detail") or error.body or error.message)
        detail = detail.replace(self._api_key, "…") if self._api_key else detail
        detail = humanize.one_line(detail, 300).rstrip(".")
        if status == 429:
            return EndpointError(
                f"{self._host} is limiting requests: {detail}. Wait, and ask again."
            )
        if status == 413 or _CONTEXT_OVERFLOW.search(f"{detail} {error.code}"):
            return ContextOverflow(f"The conversation is too long for {self.model}: {detail}.")
        advice = ""
        if status in (401, 403):
            advice = " Put its key in a variable, and name that with --api-key-env."
        elif status in (404, 405) or 300 <= status < 400:
            advice = " Check --model and --base-url, which usually ends in /v1."
        elif has_tools and "tool" in detail.lower():
            advice = " For a model without tool calls, add --tags."
        return EndpointError(
            f"{self._host} answered {status or 'with an error'}: {detail}.{advice}"
        )


def _objects(value: object) -> list[Json]:
    return list(map(as_object, value)) if isinstance(value, list) else []


def _checked_host(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_plain = not (parts.query or "@" in parts.netloc or " " in url) and parts.port != 0
        if parts.scheme in ("http", "https") and is_plain and httpx2.URL(url).host.encode("idna"):
            return parts.netloc
    except (ValueError, httpx2.InvalidURL):
        pass
    raise SetupError(f"--base-url is not valid. Write it like {_EXAMPLE}, with no key in it.")


def _api_key(url: str, variable: str | None) -> str:
    """Return the API key from the named variable, or OPENAI_API_KEY if it is meant for this URL."""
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
