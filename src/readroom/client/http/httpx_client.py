"""The HTTP client under the SDK's transports: it bounds replies and explains failures.

The transports hide statuses, and the libraries' own messages can quote a URL or a header. So
every error message is written here, using only the type of the failure.
"""

import contextlib
import socket
import ssl
from collections.abc import Callable
from typing import Any

import httpx2
from mcp.client.oauth import OAuthError

from readroom.client.address import Remote
from readroom.client.http.oauth import SignIn
from readroom.client.http.sdk_compat import PerRequestError
from readroom.core import limits
from readroom.core.humanize import size
from readroom.wire import messages

_CONNECT_SECONDS = 15
_GIVE_TOKEN = "give a token with --header 'Authorization: Bearer ${TOKEN}'"


class RequestFailed(PerRequestError):
    """The failure of one request. The SDK's transports return it as an error reply's cause."""

    def __init__(self, reason: str, status: int = 0, error: Any = None) -> None:
        super().__init__(reason)
        self.status = status
        self.error = error  # The JSON-RPC error in the body.


def too_large(name: str) -> str:
    return f"{name} sent a reply over {size(limits.REPLY_BYTES)}. Ask for something smaller."


def dropped(name: str) -> str:
    return f"{name} dropped the connection. Check that it is still running, then try again."


def not_mcp(name: str, status: int = 0) -> str:
    what = f"answered HTTP {status}" if status else "did not answer as an MCP server"
    return f"{name} {what}. Check the URL: its path often ends in /mcp or /sse."


class HttpxClient(httpx2.AsyncClient):
    """An httpx client that limits reply sizes, and calls `end` when the session is lost."""

    def __init__(
        self, address: Remote, sign_in: SignIn | None, end: Callable[[str], None], legacy: bool
    ) -> None:
        super().__init__(
            headers=dict(address.headers),
            auth=sign_in,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            # Every call in flight holds a connection, some for hours.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            event_hooks={"request": [self._on_request]},
        )
        self._name, self._sign_in, self._end, self._legacy = address.name, sign_in, end, legacy
        self._had_stream = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
            kind = response.headers.get("content-type", "").lower()
            if response.is_success and kind.startswith("text/event-stream"):
                self._had_stream |= request.method == "GET"
                return response
            response = await self._read_limited(response)
        except (httpx2.RequestError, OAuthError) as error:
            reason = self._explain_fatal(error)
            if reason and self._is_essential(request):
                self._end(reason)
            raise RequestFailed(reason or dropped(self._name)) from None
        if self._is_essential(request) and not response.has_redirect_location:
            self._raise_for_status(request, response)
        return response

    async def _on_request(self, request: httpx2.Request) -> None:
        if self._sign_in and "authorization" in request.headers:
            self._sign_in.is_waiting = False

    def _is_essential(self, request: httpx2.Request) -> bool:
        """Return False for a request that may fail harmlessly, such as the optional GET stream."""
        if request.method == "GET":
            return self._legacy or self._had_stream
        return request.method == "POST"

    async def _read_limited(self, response: httpx2.Response) -> httpx2.Response:
        body = bytearray()
        async with contextlib.aclosing(response):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > limits.REPLY_BYTES:
                    raise RequestFailed(too_large(self._name))
        headers = response.headers.copy()
        headers.pop("content-encoding", None)
        whole = httpx2.Response(
            response.status_code, headers=headers, content=bytes(body), request=response.request
        )
        whole.next_request = response.next_request
        return whole

    def _raise_for_status(self, request: httpx2.Request, response: httpx2.Response) -> None:
        status, name = response.status_code, self._name
        if status < 400:
            return
        in_session = "mcp-session-id" in request.headers
        # Servers modelled on the TypeScript SDK's examples say 400 for a session that is gone.
        unknown = status == 400 and b"session id" in response.content.lower()
        if status in (401, 403):
            advice = "Check your access, or " + _GIVE_TOKEN if self._sign_in else "Check the token"
            reason = f"{name} refused access with HTTP {status}. {advice}."
        elif self._legacy and request.method == "GET":
            reason = not_mcp(name, status)
        elif (status == 404 and (in_session or self._legacy)) or (unknown and in_session):
            reason = f"{name} has lost the session, perhaps in a restart. Try again."
        else:
            reason = f"{name} answered HTTP {status}. See its log, or retry."
            raise RequestFailed(reason, status, _rpc_error(response.content))
        self._end(reason)
        raise RequestFailed(reason)

    def _explain_fatal(self, error: BaseException) -> str | None:
        """Return why the server cannot be reached, or None if only this one request broke."""
        if isinstance(error, OAuthError):
            if error.reason in ("access_denied", "expired"):
                return f"The sign-in to {self._name} was declined or not finished. Try again."
            status = f"HTTP 401 or 403, then {error.reason.replace('_', ' ')}"
            return f"Signing in to {self._name} failed ({status}). Try again, or {_GIVE_TOKEN}."
        if isinstance(error, httpx2.ProxyError):
            return f"The proxy did not connect to {self._name}. Check HTTPS_PROXY and NO_PROXY."
        if isinstance(error, httpx2.ConnectTimeout):
            return f"{self._name} took no connection in {_CONNECT_SECONDS} s. Check the URL."
        if not isinstance(error, httpx2.ConnectError):
            return None
        cause: BaseException | None = error
        while cause := cause and (cause.__cause__ or cause.__context__):
            if isinstance(cause, ssl.SSLCertVerificationError):
                return (
                    f"The TLS certificate of {self._name} is not trusted. "
                    "Check the URL, or name its authority's file in SSL_CERT_FILE."
                )
            if isinstance(cause, ssl.SSLError):
                return f"TLS with {self._name} failed. Check whether the URL should be http://."
            if isinstance(cause, socket.gaierror):
                return f"The host of {self._name} was not found. Check the URL and the network."
        return f"The connection to {self._name} was refused. Check the URL, and that it is running."


def _rpc_error(body: bytes) -> Any:
    with contextlib.suppress(messages.RpcError, LookupError, TypeError):
        error = messages.decode(body)["error"]
        if isinstance(error["code"], int) and isinstance(error["message"], str):
            return error
    return None
