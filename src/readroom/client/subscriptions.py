"""Detect changes to a server's resources, by subscribing if the server allows, else by polling."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Callable, Hashable

from readroom.client.client import Client
from readroom.client.session import ClientSession
from readroom.client.transport import Unreachable
from readroom.core import uris
from readroom.core.call import Call
from readroom.core.json import Json, as_object
from readroom.wire import messages, revisions
from readroom.wire.messages import RpcError
from readroom.wire.pending import PendingRequest

_POLL_SECONDS = 2
_FIRST_READ_SECONDS = 2
_LISTS = ("resources", "tools", "prompts")


class _Subscription:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.changes = 0
        self.is_polled = False
        self.digest: bytes | None = None
        self.request: tuple[ClientSession, PendingRequest] | None = None
        self.first_read = threading.Event()


class Subscriptions:
    def __init__(self, client: Client, on_change: Callable[[str], object]) -> None:
        """`on_change` is given the canonical URI of a resource whose cached copy is outdated."""
        self._client, self._on_change = client, on_change
        self.polls_until_notified = False  # An SDK offers subscriptions whether or not they work.
        self._by_uri: dict[str, _Subscription] = {}
        self._acknowledged: dict[object, Json] = {}
        self._condition = threading.Condition()
        self._wants_lists = self._is_polling = False
        client.notification_listeners.append(self._on_notification)
        client.session_listeners.append(self._restore)

    def version(self, uri: str) -> Hashable:
        """Return the number of changes seen in a resource. The first call subscribes to it."""
        new = _Subscription(uri)
        watched = self._by_uri.setdefault(uris.canonical(uri), new)
        if watched is new:
            try:
                self._subscribe(watched, self._client.session())
            except BaseException:
                del self._by_uri[uris.canonical(uri)]
                raise
        return watched.changes

    def is_subscribed(self, uri: str) -> bool:
        return uris.canonical(uri) in self._by_uri

    def release(self, uri: str) -> None:
        watched = self._by_uri.pop(uris.canonical(uri), None)
        if watched and watched.request:
            session, pending = watched.request
            if session.handshake.revision.stateless:
                session.requests.withdraw(pending.id)
            else:
                session.start("resources/unsubscribe", {"uri": watched.uri})

    def watch_lists(self) -> None:
        """Start the server and, on a stateless revision, subscribe to its list changes."""
        session = self._client.session()
        if not self._wants_lists:
            self._wants_lists = True
            self._listen_to_lists(session)

    def _listen_to_lists(self, session: ClientSession) -> None:
        offered = [name for name in _LISTS if session.handshake.offers(name, "listChanged")]
        if offered and session.handshake.revision.stateless:
            self._listen(session, {f"{name}ListChanged": True for name in offered})

    def _subscribe(self, watched: _Subscription, session: ClientSession) -> None:
        watched.request = None
        if session.handshake.offers("resources", "subscribe"):
            if session.handshake.revision.stateless:
                pending, agreed = self._listen(session, {"resourceSubscriptions": [watched.uri]})
                if agreed.get("resourceSubscriptions"):
                    watched.request = session, pending
                else:
                    session.requests.withdraw(pending.id)
            else:
                pending = session.start("resources/subscribe", {"uri": watched.uri})
                with contextlib.suppress(RpcError, Unreachable):
                    if pending.wait(self._client.list_seconds):
                        pending.result()
                        watched.request = session, pending
        watched.is_polled = watched.request is None or self.polls_until_notified
        if watched.is_polled and watched.digest is None:
            threading.Thread(target=self._poll, args=[watched], daemon=True).start()
            watched.first_read.wait(_FIRST_READ_SECONDS)
        with self._condition:
            if not self._is_polling:
                self._is_polling = True
                threading.Thread(target=self._poll_all, name="readroom-poll", daemon=True).start()

    def _listen(self, session: ClientSession, wanted: Json) -> tuple[PendingRequest, Json]:
        """Send `subscriptions/listen`. Return the open request, and what was acknowledged."""
        pending = session.start("subscriptions/listen", {"notifications": wanted}, self._wake)
        with self._condition:
            self._condition.wait_for(
                lambda: pending.id in self._acknowledged or pending.wait(0),
                self._client.list_seconds,
            )
            return pending, self._acknowledged.pop(pending.id, {})

    def _wake(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def _restore(self, session: ClientSession) -> None:
        if self._wants_lists:
            self._listen_to_lists(session)
        for watched in list(self._by_uri.values()):
            if watched.request:
                self._subscribe(watched, session)
                watched.changes += 1  # It may have changed while the server was down.

    def _poll_all(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._condition:
                self._is_polling = bool(self._by_uri)
                if not self._is_polling:
                    return
            for watched in list(self._by_uri.values()):
                if watched.request and not watched.is_polled:
                    session, pending = watched.request
                    # A listen that has its answer is over. After a crash, polling restarts it.
                    is_over = session.handshake.revision.stateless and pending.wait(0)
                    watched.is_polled = bool(is_over or session.ended)
                if watched.is_polled:
                    self._poll(watched)

    def _poll(self, watched: _Subscription) -> None:
        """Read a resource, and count a change if its contents differ from the last read."""
        try:
            result = self._client.request("resources/read", {"uri": watched.uri}, Call())
            contents = result.get("contents")
        except RpcError as error:
            contents = error.code
        except Unreachable:
            return
        digest = hashlib.sha256(messages.encode(contents)).digest()
        if digest != watched.digest:
            self._on_change(uris.canonical(watched.uri))
        watched.changes += watched.digest not in (None, digest)
        watched.digest = digest
        watched.first_read.set()

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "notifications/resources/updated":
            self._on_change(uri := uris.canonical(str(params.get("uri"))))
            if watched := self._by_uri.get(uri):
                watched.is_polled = watched.request is None
                watched.changes += 1
        elif method == "notifications/subscriptions/acknowledged":
            tag = as_object(params.get("_meta")).get(revisions.META_SUBSCRIPTION)
            with self._condition:
                agreed = as_object(params.get("notifications"))
                self._acknowledged[tag if isinstance(tag, int) else None] = agreed
                self._condition.notify_all()
