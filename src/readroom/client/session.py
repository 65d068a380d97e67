"""One connection to a server: its transport, its protocol revision and the requests in flight."""

import threading
import time
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import readroom
from readroom.client.address import Address, Command
from readroom.client.secrets import Secrets
from readroom.client.stdio import StdioTransport
from readroom.client.transport import TimedOut, Transport, Unreachable
from readroom.core import humanize, log
from readroom.core.call import Call
from readroom.core.json import Json, as_object
from readroom.wire import revisions
from readroom.wire.messages import RpcError
from readroom.wire.peer import Peer, RequestId
from readroom.wire.pending import PendingRequest
from readroom.wire.revisions import Revision

# How long `server/discover` goes unanswered before `initialize` is tried beside it.
_PROBE_SECONDS = 1
_OUR_INFO = {"name": "readroom", "version": readroom.__version__}
_NOTHING: Json = {}


class Identity(NamedTuple):
    """The client info and capabilities sent in the handshake. A bridge sends its own client's."""

    info: Json = _OUR_INFO
    capabilities: Json = _NOTHING
    revision: Revision = revisions.STATELESS  # The one to try first.


class Handshake(NamedTuple):
    """The revision that was agreed with a server, and what the server declared."""

    revision: Revision
    raw: Json  # The result of `server/discover` or `initialize`, as it was sent.
    seconds: float  # How long the server took to start and answer.

    @property
    def capabilities(self) -> Json:
        return as_object(self.raw.get("capabilities"))

    @property
    def info(self) -> Json:
        stamped = as_object(self.raw.get("_meta")).get(revisions.META_SERVER)
        return as_object(self.raw.get("serverInfo") or stamped)

    def offers(self, capability: str, feature: str) -> bool:
        return as_object(self.capabilities.get(capability)).get(feature) is True


class Observer:
    """Handles a server's requests, stderr and stray output. Pass a subclass to `Client`."""

    _has_warned = False

    def request(self, method: str, params: Json, call: Call) -> Json:
        """Return the result of a request from the server. By default, refuse it."""
        raise RpcError(revisions.METHOD_NOT_FOUND, "Method not found")

    def noise(self, server: str, line: str) -> None:
        """Handle output that is not a protocol message. By default, warn of the first line."""
        if not self._has_warned:
            self._has_warned = True
            log.warn(f"{server} wrote what is not protocol: {humanize.one_line(line)}")

    def stderr(self, text: str) -> None:
        """Handle a line of the server's stderr, in which secrets are already hidden."""

    def lost(self, reason: str) -> None:
        """Handle the unexpected end of a server that had started."""


class ClientSession:
    """One connection to a server, from the handshake until either side ends it."""

    in_order: Container[str] = ()

    def __init__(
        self,
        address: Address,
        identity: Identity,
        observer: Observer,
        listeners: Sequence[Callable[[str, Json], object]],
        on_loss: Callable[["ClientSession", str], object],
    ) -> None:
        self.identity, self.name, self._observer = identity, address.name, observer
        self._listeners, self._on_loss = listeners, on_loss
        self.started_at = time.monotonic()
        self.ended: str | None = None  # The reason, once the session has ended.
        self.handshake = Handshake(revisions.NEWEST_HANDSHAKE, {}, 0)
        self._peer = Peer(lambda message: self._transport.send(message), self)
        self.requests = self._peer.pending
        self._address = address
        self._transport: Transport
        self._has_transport = threading.Event()
        if isinstance(address, Command):
            self._transport = StdioTransport(address, self, observer.stderr)
        else:
            from readroom.client.http.transport import HttpTransport

            self._transport = HttpTransport(address, self)
        self._has_transport.set()

    def negotiate(self, seconds: float, *, may_probe: bool) -> None:
        """Negotiate a protocol revision, trying `server/discover` and `initialize` as needed."""
        untried = ["server/discover", "initialize"] if may_probe else ["initialize"]
        if not self.identity.revision.stateless:
            untried.reverse()
        in_flight: dict[str, PendingRequest] = {}
        refusals: list[str] = []
        answered = threading.Event()
        deadline, probe_until = self.started_at + seconds, self.started_at + _PROBE_SECONDS
        while untried or in_flight:
            is_probe_slow = "server/discover" in in_flight and time.monotonic() > probe_until
            if untried and (not in_flight or is_probe_slow):
                method = untried.pop(0)
                params = self._handshake_params(method)
                in_flight[method] = self.requests.start(method, params, answered.set)
            answered.wait(0.05)
            answered.clear()
            for method, pending in list(in_flight.items()):
                if pending.wait(0):
                    del in_flight[method]
                    try:
                        return self._accept(method, pending.result())
                    except RpcError as error:
                        why = Secrets.given_to(self._address).hide(str(error))
                        refusals.append(f"{method}: {humanize.one_line(why)}")
            if self._transport.waits_for_user:
                deadline, probe_until = (time.monotonic() + s for s in (seconds, _PROBE_SECONDS))
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"{self.name} did not answer within {seconds:g} s of its start. "
                    "Check that it is an MCP server, or allow longer with --timeout."
                )
        reasons = "; ".join(refusals)
        raise Unreachable(f"{self.name} refused to begin ({reasons}). Check the server.")

    def start(
        self, method: str, params: Json, on_answer: Callable[[], object] | None = None
    ) -> PendingRequest:
        """Send a request without waiting for its response."""
        return self.requests.start(method, self._with_envelope(params), on_answer)

    def send_and_wait(self, method: str, params: Json, call: Call, seconds: float | None) -> Json:
        """Return a request's result. Raises `TimedOut` after `seconds`, except during a sign-in."""
        pending = self.start(method, params)
        self.requests.withdraw_on_cancel(pending.id, call)
        while not pending.wait(seconds):
            if not self._transport.waits_for_user:
                self.requests.withdraw(pending.id)
                raise TimedOut(
                    f"{self.name} did not answer {method} within {seconds:g} s. "
                    "Try again, or allow longer with --timeout."
                )
        return pending.result()

    def notify(self, method: str, params: Json) -> None:
        self._transport.send({"jsonrpc": "2.0", "method": method, "params": params})

    def close(self) -> None:
        self._end(f"The connection to {self.name} was closed.")
        self._transport.close()

    def _handshake_params(self, method: str) -> Json:
        info, capabilities, revision = self.identity
        if method == "server/discover":
            return {"_meta": self._envelope()}
        version = revisions.negotiate(revision.name).name
        return {"protocolVersion": version, "capabilities": capabilities, "clientInfo": info}

    def _accept(self, method: str, result: Json) -> None:
        """Record a handshake's result. Raises `RpcError` if no protocol revision is shared."""
        revision = revisions.negotiate(result.get("protocolVersion"))
        if method == "server/discover":
            revision, versions = revisions.STATELESS, result.get("supportedVersions")
            if not isinstance(versions, list) or revision.name not in versions:
                raise RpcError(revisions.UNSUPPORTED_VERSION, f"no {revision.name} in its versions")
        self.handshake = Handshake(revision, result, time.monotonic() - self.started_at)

    def _envelope(self) -> Json:
        return {
            revisions.META_VERSION: revisions.STATELESS.name,
            revisions.META_CLIENT: self.identity.info,
            revisions.META_CAPABILITIES: self.identity.capabilities,
        }

    def _with_envelope(self, params: Json) -> Json:
        """Add the stateless revision's `_meta` keys to params, or strip them for older servers."""
        meta = as_object(params.get("_meta"))
        if self.handshake.revision.stateless:
            version = {revisions.META_VERSION: revisions.STATELESS.name}
            return {**params, "_meta": {**self._envelope(), **meta, **version}}
        if revisions.ENVELOPE.isdisjoint(meta):
            return params
        rest = {key: value for key, value in params.items() if key != "_meta"}
        kept = {key: value for key, value in meta.items() if key not in revisions.ENVELOPE}
        return {**rest, "_meta": kept} if kept else rest

    def _end(self, reason: str) -> bool:
        """Fail every request in flight. Return False if the session had already ended."""
        was_open, self.ended = self.ended is None, self.ended or reason
        self.requests.end(Unreachable(self.ended))
        self._peer.cancel_all()
        self._peer.workers.dismiss()
        return was_open

    # Called by the transport and the peer.

    def received(self, message: Any) -> None:
        self._has_transport.wait()
        self._peer.receive(message)

    def noise(self, line: str) -> None:
        self._observer.noise(self.name, line)

    def failed(self, request_id: int | str | None, reason: str) -> None:
        self.requests.fail(request_id, Unreachable(reason))

    def closed(self, reason: str) -> None:
        if self._end(reason):
            self._on_loss(self, reason)

    def accepts_batches(self) -> bool:
        return True

    def request(self, request_id: RequestId, method: str, params: Json, call: Call) -> Json:
        return {} if method == "ping" else self._observer.request(method, params, call)

    def notification(self, method: str, params: Json) -> None:
        for listener in self._listeners:
            listener(method, params)
