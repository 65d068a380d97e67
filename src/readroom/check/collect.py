"""All of check's I/O. It lists, reads, completes and subscribes, and never calls a tool."""

import contextlib
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from readroom.check import sampling
from readroom.check.transcript import Entry, Era, Read, Reply, Transcript
from readroom.client.address import Address
from readroom.client.client import LIST_FIELDS, Client, Looping
from readroom.client.session import Identity
from readroom.client.transport import TimedOut, Unreachable
from readroom.core import humanize, limits, uri_templates
from readroom.core.call import Call
from readroom.core.errors import Cancelled
from readroom.core.json import Json, as_object
from readroom.sources.upstream import repairs
from readroom.wire import revisions
from readroom.wire.messages import RpcError

_UNKNOWN_URI = "readroom-check://no-such-resource/7f3a9c"
_READERS = 4
_KEPT_BYTES = 64 * limits.MIB
_REREAD_BYTES = limits.MIB
_MOST_ROWS = 10_000  # Of templates or tools.
_MOST_QUOTED = 100
_LEAST_START_SECONDS = 5
_LEAST_SECONDS = 20


def collect(address: Address, timeout: float | None) -> Transcript:
    """Two connections start side by side: one prefers the newer era, and one the older."""
    seconds = timeout or limits.READ_SECONDS
    links: list[_Link] = []

    def link(revision: revisions.Revision) -> "_Link":
        links.append(_Link(address, seconds, revision))
        if timeout:
            links[-1].client.start_seconds = max(timeout, _LEAST_START_SECONDS)
        return links[-1]

    with ThreadPoolExecutor(_READERS + 1, "readroom-check") as pool:
        try:
            main, older = link(revisions.STATELESS), link(revisions.NEWEST_HANDSHAKE)
            older_failure = pool.submit(older.start)
            if failure := main.start():
                if isinstance(failure, TimedOut) or older_failure.result():
                    raise failure
                # Some servers hold a port or a lock, and so cannot run twice at once.
                older.close()
                main = link(revisions.STATELESS)
                if failure := main.start():
                    raise failure
            greeting = main.client.greeting()
            seen = Transcript(address.name, greeting, greeting.seconds)
            main.limit(max(3 * seconds, _LEAST_SECONDS))
            _Survey(main, seen, pool).run()
            if main.call.cancelled:
                seen.gaps.append("Time ran out before the end. Allow longer with --timeout.")
            seen.exits, seen.noise, seen.silent = main.exits[:], main.noise[:], main.silent[:]
            if greeting.revision.stateless:
                failure = older_failure.result()
                if older.is_closed or (failure and not isinstance(failure, TimedOut)):
                    main.close()
                    older = link(revisions.NEWEST_HANDSHAKE)
                    failure = older.start()
                _add_older(older, failure, seen)
            elif older.start_seconds:  # It spent no time on a probe.
                seen.start_seconds = min(seen.start_seconds, older.start_seconds)
            return seen
        finally:
            closers = [threading.Thread(target=one.close) for one in links]
            for closer in closers:
                closer.start()
            for closer in closers:
                closer.join()


def _add_older(older: "_Link", failure: Unreachable | None, seen: Transcript) -> None:
    if failure or older.is_stateless:
        seen.older_refusal = str(failure or "it is refused")
        return
    seen.start_seconds = min(seen.start_seconds, older.start_seconds)
    older.limit(older.client.read_seconds + 1)
    if seen.has_resources and not seen.silent and not seen.exits:
        seen.eras.append(older.era(seen))
    seen.silent += older.silent
    seen.exits += older.exits
    seen.noise = seen.noise or older.noise[:]


class _Link:
    """A connection whose failures are kept as values."""

    def __init__(self, address: Address, seconds: float, revision: revisions.Revision) -> None:
        self.client, self.call = Client(address, seconds), Call()
        self.client.identity = Identity(revision=revision)
        self.noise: list[str] = []
        self.exits: list[str] = []
        self.silent: list[Reply] = []
        self.start_seconds, self.is_stateless, self.is_closed = 0.0, False, False
        self.client.on_noise, self.client.on_loss = self._heard, self.exits.append
        self._timer: threading.Timer | None = None

    def start(self) -> Unreachable | None:
        try:
            greeting = self.client.channel().greeting
        except Unreachable as error:
            return error
        finally:
            if self.is_closed:  # It was closed while its process was being started.
                self.client.close()
        self.start_seconds, self.is_stateless = greeting.seconds, greeting.revision.stateless
        return None

    def limit(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self.close)
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        self.is_closed = True
        if self._timer:
            self._timer.cancel()
        self.call.cancel()
        self.client.close()

    def attempt(self, method: str, about: str, action: Callable[[], Json]) -> Reply:
        try:
            self.call.check()
            return Reply(method, about, action())
        except RpcError as error:
            return Reply(method, about, error=error)
        except Cancelled:
            return Reply(method, about)
        except Unreachable as error:
            if self.call.cancelled:
                return Reply(method, about)
            return Reply(method, about, lost=str(error), is_silent=isinstance(error, TimedOut))

    def noted(self, reply: Reply) -> Reply:
        if reply.is_silent:
            self.silent.append(reply)
        return reply

    def ask(self, method: str, about: str, params: Json) -> Reply:
        return self.attempt(method, about, lambda: self.client.request(method, params, self.call))

    def read(self, uri: str) -> Reply:
        return self.ask("resources/read", uri, {"uri": uri})

    def era(self, seen: Transcript) -> Era:
        revision, unknown, subscribed = seen.greeting.revision, None, None
        with contextlib.suppress(Unreachable):
            greeting = self.client.greeting()
            revision = greeting.revision
            uri = next((read.uri for read in seen.reads if read.items), None)
            if uri and greeting.offers("resources", "subscribe"):
                subscribed = self.noted(
                    self.attempt("subscriptions/listen", uri, lambda: self._listen(uri))
                    if revision.stateless
                    else self.ask("resources/subscribe", uri, {"uri": uri})
                )
        # A template that leaves its scheme open makes every URI a known one.
        if not any("{" in pattern.partition(":")[0] for pattern in seen.patterns):
            unknown = self.noted(self.read(_UNKNOWN_URI))
        return Era(revision, unknown, subscribed)

    def _listen(self, uri: str) -> Json:
        """What the server acknowledged. The request itself is answered only at its end."""
        stirred, agreed = threading.Event(), []

        def notified(method: str, params: Json) -> None:
            if method == "notifications/subscriptions/acknowledged":
                agreed.append(as_object(params.get("notifications")))
                stirred.set()

        self.client.on_notification.append(notified)
        channel, wanted = self.client.channel(), {"resourceSubscriptions": [uri]}
        question = channel.start("subscriptions/listen", {"notifications": wanted}, stirred.set)
        try:
            if not stirred.wait(self.client.read_seconds):
                raise TimedOut("The subscription was not acknowledged.")
            return agreed[0] if agreed else question.result()
        finally:
            channel.questions.withdraw(question.id)

    def _heard(self, line: str) -> None:
        if len(self.noise) < _MOST_QUOTED:
            # Cut between words, so that what is left of a secret can still be recognised.
            self.noise.append(line if len(line) < 2000 else line[:2000].rpartition(" ")[0] + " …")


class _Survey:
    def __init__(self, link: _Link, seen: Transcript, pool: ThreadPoolExecutor) -> None:
        self._link, self._seen, self._pool = link, seen, pool
        self._sizes: list[int] = []
        self._is_troubled = False

    def run(self) -> None:
        seen = self._seen
        seen.first_tools = self._list("tools/list", seen.tools.append, _MOST_ROWS)
        if not seen.has_resources:
            return
        self._list("resources/templates/list", self._add_template, _MOST_ROWS)
        seen.first_page = self._list("resources/list", self._add_entry, limits.UPSTREAM_ENTRIES)
        wanted: dict[str, Entry | None] = {one.uri: one for one in sampling.sample(seen.entries)}
        for uri in self._instances():
            wanted.setdefault(uri, None)
        self._read_all(wanted)
        if not self._is_troubled:
            seen.eras.append(self._link.era(seen))
            list(self._pool.map(self._read_again, seen.reads))

    def _list(self, method: str, add: Callable[[Json], object], most: int) -> int:
        """Gives the length of the first page."""
        seen, key, lengths = self._seen, LIST_FIELDS[method], list[int]()

        def walk() -> Json:
            count = 0
            try:
                for rows, raw in self._link.client.pages(method, self._link.call):
                    seen.heads.setdefault(method, {k: v for k, v in raw.items() if k != key})
                    if not isinstance(raw.get(key), list) or len(raw[key]) != len(rows):
                        self._malformed(method, f"`{key}` is not a list of objects")
                    for row in rows[: most - count]:
                        add(row)
                    lengths.append(len(rows))
                    if (count := count + len(rows)) > most:
                        seen.gaps.append(f"Only the first {most:,} of {method} were looked at.")
                        break
                    self._link.call.check()
            except Looping:
                seen.looping.append(method)
            return {}

        reply = self._link.noted(self._link.attempt(method, "", walk))
        if reply.refusal and not reply.is_silent:
            seen.refused[method] = reply
        seen.pages[method] = len(lengths)
        return lengths[0] if lengths else 0

    def _malformed(self, subject: str, problem: str) -> None:
        if len(self._seen.malformed) < _MOST_QUOTED:
            self._seen.malformed.append((subject, problem))

    def _mended(self, row: Json, key: str) -> Json | None:
        mended = repairs.row(row, key, lambda _: None)
        if mended is None:
            self._malformed(str(row.get("name") or "an entry"), f"it has no `{key}`")
        elif wrong := [name for name in row if name not in mended and name != "name"]:
            self._malformed(row[key], f"`{wrong[0]}` is null or of the wrong type")
        return mended

    def _add_template(self, row: Json) -> None:
        if self._mended(row, "uriTemplate"):
            self._seen.templates.append(row)

    def _add_entry(self, row: Json) -> None:
        if mended := self._mended(row, "uri"):
            kind, name = mended.get("mimeType"), row.get("name")
            is_dated = "lastModified" in mended.get("annotations", ())
            has_name = isinstance(name, str)
            entry = Entry(
                row["uri"], has_name, kind and sys.intern(kind), mended.get("size"), is_dated
            )
            self._seen.entries.append(entry)

    def _instances(self) -> list[str]:
        greeting, patterns = self._seen.greeting, self._seen.patterns
        if greeting.revision.declares_completions and "completions" not in greeting.capabilities:
            return []
        if len(patterns) > limits.COMPLETED_TEMPLATES:
            self._seen.gaps.append(f"Only {limits.COMPLETED_TEMPLATES} templates were completed.")
            self._seen.completed.update(patterns[limits.COMPLETED_TEMPLATES :])
        found = self._pool.map(self._instance, patterns[: limits.COMPLETED_TEMPLATES])
        return [uri for uri in found if uri]

    def _instance(self, pattern: str) -> str | None:
        values: dict[str, str] = {}
        with contextlib.suppress(ValueError):
            for variable in uri_templates.variables(pattern):
                if variable.is_optional or self._link.silent:
                    continue
                params = {
                    "ref": {"type": "ref/resource", "uri": pattern},
                    "argument": {"name": variable.name, "value": ""},
                    "context": {"arguments": dict(values)},
                }
                reply = self._link.noted(self._link.ask("completion/complete", pattern, params))
                offered = as_object((reply.result or {}).get("completion")).get("values")
                if not isinstance(offered, list) or not offered:
                    return None
                self._seen.completed.add(pattern)
                values[variable.name] = str(offered[0])
            return uri_templates.expand(pattern, values) if values else None
        return None

    def _read_all(self, wanted: dict[str, Entry | None]) -> None:
        replies = list(self._pool.map(self._read, wanted))
        is_confirmed = False
        for (uri, entry), reply in zip(wanted.items(), replies, strict=True):
            if reply.lost and not is_confirmed:
                # It may only have queued behind, or fallen with, another. Alone, it is to blame.
                reply = self._link.noted(self._link.read(uri))
                is_confirmed = bool(reply.lost)
            elif reply.lost:
                continue
            if reply.result is not None or reply.refusal:
                self._seen.reads.append(Read(uri, entry, reply))
        if self._is_troubled:
            self._seen.gaps.append("Reading stopped at a request that got no answer.")
        elif sum(self._sizes) > _KEPT_BYTES:
            self._seen.gaps.append(f"Reading stopped after {humanize.size(_KEPT_BYTES)}.")

    def _read(self, uri: str) -> Reply:
        if self._is_troubled or sum(self._sizes) > _KEPT_BYTES:
            return Reply("resources/read", uri)
        reply = self._link.read(uri)
        self._is_troubled |= bool(reply.lost)
        self._sizes.append(_weight(Read(uri, None, reply)))
        return reply

    def _read_again(self, read: Read) -> None:
        if read.items and _weight(read) <= _REREAD_BYTES and not self._is_troubled:
            again = Read(read.uri, None, self._link.read(read.uri))
            self._is_troubled |= bool(again.reply.lost)
            first, second = ([(i.text, i.blob) for i in one.items] for one in (read, again))
            read.has_changed = bool(second) and first != second


def _weight(read: Read) -> int:
    return sum(len(item.text or "") + len(item.blob or "") for item in read.items)
