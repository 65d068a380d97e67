"""One run of a server: its link, the revision that it speaks, and the requests in flight."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import readroom
from readroom.client.address import Address, Command
from readroom.client.stdio import Child
from readroom.client.transport import TimedOut, Transport, Unreachable
from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.json import Json, as_object
from readroom.wire import revisions
from readroom.wire.messages import RpcError
from readroom.wire.peer import Peer, RequestId
from readroom.wire.pending import PendingRequest
from readroom.wire.revisions import Revision

# How long `server/discover` goes unanswered before `initialize` is tried beside it.
_PROBE_SECONDS = 1
_OURSELVES = {"name": "readroom", "version": readroom.__version__}
_NOTHING: Json = {}


class Identity(NamedTuple):
    """How we introduce ourselves. A bridge passes on its own client's."""

    info: Json = _OURSELVES
    capabilities: Json = _NOTHING
    revision: Revision = revisions.STATELESS  # The one to try first.


class Handshake(NamedTuple):
    revision: Revision
    raw: Json  # The result of `server/discover` or `initialize`, as it was sent.
    seconds: float  # From the start until that came.

    @property
    def capabilities(self) -> Json:
        return as_object(self.raw.get("capabilities"))

    @property
    def info(self) -> Json:
        stamped = as_object(self.raw.get("_meta")).get(revisions.META_SERVER)
        return as_object(self.raw.get("serverInfo") or stamped)

    def offers(self, capability: str, feature: str) -> bool:
        return as_object(self.capabilities.get(capability)).get(feature) is True


class Owner(Protocol):
    echo_stderr: Callable[[str], object] | None

    def notified(self, method: str, params: Json) -> None: ...

    def asked(self, method: str, params: Json, call: Call) -> Json: ...

    def heard_noise(self, line: str) -> None: ...

    def lost(self, channel: "Channel", reason: str) -> None: ...


class Channel:
    in_order = ()

    def __init__(self, address: Address, identity: Identity, owner: Owner) -> None:
        self.identity, self.name, self._owner = identity, address.name, owner
        self.began = time.monotonic()
        self.ended: str | None = None  # Why, once it has.
        self.greeting = Handshake(revisions.NEWEST_HANDSHAKE, {}, 0)
        self._peer = Peer(lambda message: self._link.send(message), self)
        self.questions = self._peer.questions
        self._link: Transport
        self._linked = threading.Event()
        if isinstance(address, Command):
            self._link = Child(address, self, owner.echo_stderr)
        else:
            from readroom.client.http.transport import RemoteLink

            self._link = RemoteLink(address, self)
        self._linked.set()

    def greet(self, seconds: float, *, may_probe: bool) -> None:
        """Settle on an era: the preferred one if the server has it, and otherwise the other."""
        order = ["server/discover", "initialize"]
        if not self.identity.revision.stateless:
            order.reverse()
        untried = order if may_probe else ["initialize"]
        asked: dict[str, PendingRequest] = {}
        refusals: list[str] = []
        stirred = threading.Event()
        deadline, probe_until = self.began + seconds, self.began + _PROBE_SECONDS
        while untried or asked:
            if untried and (
                not asked or ("server/discover" in asked and time.monotonic() > probe_until)
            ):
                method = untried.pop(0)
                asked[method] = self.questions.start(method, self._opening(method), stirred.set)
            stirred.wait(0.05)
            stirred.clear()
            for method, question in list(asked.items()):
                if question.wait(0):
                    del asked[method]
                    try:
                        return self._accept(method, question.result())
                    except RpcError as error:
                        refusals.append(f"{method}: {humanize.one_line(str(error))}")
            if self._link.waits_for_user:
                deadline, probe_until = (time.monotonic() + s for s in (seconds, _PROBE_SECONDS))
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"{self.name} did not answer within {seconds:g} s of its start. "
                    "Check that it is an MCP server, or allow longer with --timeout."
                )
        raise Unreachable(
            f"{self.name} refused to begin ({'; '.join(refusals)}). Check the server."
        )

    def start(
        self, method: str, params: Json, on_answer: Callable[[], object] | None = None
    ) -> PendingRequest:
        return self.questions.start(method, self._enveloped(params), on_answer)

    def ask(self, method: str, params: Json, call: Call, seconds: float | None) -> Json:
        question = self.start(method, params)
        self.questions.withdraw_on_cancel(question.id, call)
        while not question.wait(seconds):
            if not self._link.waits_for_user:
                self.questions.withdraw(question.id)
                raise TimedOut(
                    f"{self.name} did not answer {method} within {seconds:g} s. "
                    "Try again, or allow longer with --timeout."
                )
        return question.result()

    def notify(self, method: str, params: Json) -> None:
        self._link.send({"jsonrpc": "2.0", "method": method, "params": params})

    def close(self) -> None:
        self._end(f"The connection to {self.name} was closed.")
        self._link.close()

    def _opening(self, method: str) -> Json:
        info, capabilities, revision = self.identity
        if method == "server/discover":
            return {"_meta": self._envelope()}
        version = revisions.negotiate(revision.name).name
        return {"protocolVersion": version, "capabilities": capabilities, "clientInfo": info}

    def _accept(self, method: str, result: Json) -> None:
        revision = revisions.negotiate(result.get("protocolVersion"))
        if method == "server/discover":
            revision, versions = revisions.STATELESS, result.get("supportedVersions")
            if not isinstance(versions, list) or revision.name not in versions:
                raise RpcError(revisions.UNSUPPORTED_VERSION, f"no {revision.name} in its versions")
        self.greeting = Handshake(revision, result, time.monotonic() - self.began)

    def _envelope(self) -> Json:
        return {
            revisions.META_VERSION: revisions.STATELESS.name,
            revisions.META_CLIENT: self.identity.info,
            revisions.META_CAPABILITIES: self.identity.capabilities,
        }

    def _enveloped(self, params: Json) -> Json:
        """With the `_meta` that this server's era wants, and without what it would refuse."""
        meta = as_object(params.get("_meta"))
        if self.greeting.revision.stateless:
            version = {revisions.META_VERSION: revisions.STATELESS.name}
            return {**params, "_meta": {**self._envelope(), **meta, **version}}
        if revisions.ENVELOPE.isdisjoint(meta):
            return params
        rest = {key: value for key, value in params.items() if key != "_meta"}
        kept = {key: value for key, value in meta.items() if key not in revisions.ENVELOPE}
        return {**rest, "_meta": kept} if kept else rest

    def _end(self, reason: str) -> bool:
        was_open, self.ended = self.ended is None, self.ended or reason
        self.questions.end(Unreachable(self.ended))
        self._peer.cancel_all()
        self._peer.workers.dismiss()
        return was_open

    # What the link and the peer call.

    def received(self, message: Any) -> None:
        self._linked.wait()
        self._peer.receive(message)

    def noise(self, line: str) -> None:
        self._owner.heard_noise(line)

    def failed(self, request_id: int | str | None, reason: str) -> None:
        self.questions.fail(request_id, Unreachable(reason))

    def closed(self, reason: str) -> None:
        if self._end(reason):
            self._owner.lost(self, reason)

    def accepts_batches(self) -> bool:
        return True

    def request(self, request_id: RequestId, method: str, params: Json, call: Call) -> Json:
        return {} if method == "ping" else self._owner.asked(method, params, call)

    def notification(self, method: str, params: Json) -> None:
        self._owner.notified(method, params)
