"""Learn of changes to a server's resources: in either era's style, or else by reading them."""

import contextlib
import hashlib
import threading
import time
from collections.abc import Hashable

from readroom.client.client import Client
from readroom.client.session import Channel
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


class _Followed:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.changes = 0
        self.is_polled = False
        self.digest: bytes | None = None
        self.listen: tuple[Channel, PendingRequest] | None = None
        self.begun = threading.Event()


class Subscriptions:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._followed: dict[str, _Followed] = {}
        self._acknowledged: dict[object, Json] = {}
        self._news = threading.Condition()
        self._wants_lists = self._is_polling = False
        client.on_notification.append(self._notified)
        client.on_ready.append(self._restore)

    def version(self, uri: str) -> Hashable:
        """Counts the changes since the first time that it was asked."""
        fresh = _Followed(uri)
        followed = self._followed.setdefault(uris.canonical(uri), fresh)
        if followed is fresh:
            try:
                self._subscribe(followed, self._client.channel())
            except BaseException:
                del self._followed[uris.canonical(uri)]
                raise
        return followed.changes

    def follows(self, uri: str) -> bool:
        return uris.canonical(uri) in self._followed

    def release(self, uri: str) -> None:
        followed = self._followed.pop(uris.canonical(uri), None)
        if followed and followed.listen:
            channel, question = followed.listen
            if channel.greeting.revision.stateless:
                channel.questions.withdraw(question.id)
            else:
                channel.start("resources/unsubscribe", {"uri": followed.uri})

    def follow_lists(self) -> None:
        """The older era tells of them unasked."""
        channel = self._client.channel()
        if not self._wants_lists:
            self._wants_lists = True
            self._listen_to_lists(channel)

    def _listen_to_lists(self, channel: Channel) -> None:
        offered = [name for name in _LISTS if channel.greeting.offers(name, "listChanged")]
        if offered and channel.greeting.revision.stateless:
            self._listen(channel, {f"{name}ListChanged": True for name in offered})

    def _subscribe(self, followed: _Followed, channel: Channel) -> None:
        followed.listen = None
        if channel.greeting.offers("resources", "subscribe"):
            if channel.greeting.revision.stateless:
                question, agreed = self._listen(channel, {"resourceSubscriptions": [followed.uri]})
                if agreed.get("resourceSubscriptions"):
                    followed.listen = channel, question
                else:
                    channel.questions.withdraw(question.id)
            else:
                question = channel.start("resources/subscribe", {"uri": followed.uri})
                with contextlib.suppress(RpcError, Unreachable):
                    if question.wait(self._client.list_seconds):
                        question.result()
                        followed.listen = channel, question
        followed.is_polled = followed.listen is None
        if followed.is_polled and followed.digest is None:
            threading.Thread(target=self._poll, args=[followed], daemon=True).start()
            followed.begun.wait(_FIRST_READ_SECONDS)
        with self._news:
            if not self._is_polling:
                self._is_polling = True
                threading.Thread(target=self._poll_all, name="readroom-poll", daemon=True).start()

    def _listen(self, channel: Channel, wanted: Json) -> tuple[PendingRequest, Json]:
        question = channel.start("subscriptions/listen", {"notifications": wanted}, self._stir)
        with self._news:
            self._news.wait_for(
                lambda: question.id in self._acknowledged or question.wait(0),
                self._client.list_seconds,
            )
            return question, self._acknowledged.pop(question.id, {})

    def _stir(self) -> None:
        with self._news:
            self._news.notify_all()

    def _restore(self, channel: Channel) -> None:
        if self._wants_lists:
            self._listen_to_lists(channel)
        for followed in list(self._followed.values()):
            if followed.listen:
                self._subscribe(followed, channel)
                followed.changes += 1  # It may have changed while nobody could tell.

    def _poll_all(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._news:
                self._is_polling = bool(self._followed)
                if not self._is_polling:
                    return
            for followed in list(self._followed.values()):
                if followed.listen and not followed.is_polled:
                    channel, question = followed.listen
                    # A listen that has its answer is over. After a crash, polling restarts it.
                    is_over = channel.greeting.revision.stateless and question.wait(0)
                    followed.is_polled = bool(is_over or channel.ended)
                if followed.is_polled:
                    self._poll(followed)

    def _poll(self, followed: _Followed) -> None:
        try:
            result = self._client.request("resources/read", {"uri": followed.uri}, Call())
            seen = result.get("contents")
        except RpcError as error:
            seen = error.code
        except Unreachable:
            return
        digest = hashlib.sha256(messages.encode(seen)).digest()
        followed.changes += followed.digest not in (None, digest)
        followed.digest = digest
        followed.begun.set()

    def _notified(self, method: str, params: Json) -> None:
        if method == "notifications/resources/updated":
            if followed := self._followed.get(uris.canonical(str(params.get("uri")))):
                followed.changes += 1
        elif method == "notifications/subscriptions/acknowledged":
            tag = as_object(params.get("_meta")).get(revisions.META_SUBSCRIPTION)
            with self._news:
                self._acknowledged[tag if isinstance(tag, int) else None] = as_object(
                    params.get("notifications")
                )
                self._news.notify_all()
