"""Query a server and record its replies for `readroom check`. No tool is ever called."""

import contextlib
import itertools
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from readroom.check.transcript import MOST_READS, Entry, Era, Read, Reply, Transcript
from readroom.client.address import Address
from readroom.client.client import LIST_FIELDS, Client, EndlessList
from readroom.client.session import Identity, Observer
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
    """Query a server on the newest and on an older protocol revision, and record its replies."""
    seconds = timeout or limits.READ_SECONDS
    probes: list[_Probe] = []

    def connect(revision: revisions.Revision) -> "_Probe":
        probes.append(_Probe(address, seconds, revision))
        if timeout:
            probes[-1].client.start_seconds = max(timeout, _LEAST_START_SECONDS)
        return probes[-1]

    with ThreadPoolExecutor(_READERS + 1, "readroom-check") as pool:
        try:
            main, older = connect(revisions.STATELESS), connect(revisions.NEWEST_HANDSHAKE)
            older_failure = pool.submit(older.start)
            if failure := main.start():
                if isinstance(failure, TimedOut) or older_failure.result():
                    raise failure
                # Some servers hold a port or a lock, and so cannot run twice at once.
                older.close()
                main = connect(revisions.STATELESS)
                if failure := main.start():
                    raise failure
            handshake = main.client.handshake()
            server = Transcript(address.name, handshake, handshake.seconds)
            main.close_after(max(3 * seconds, _LEAST_SECONDS))
            _Survey(main, server, pool).run()
            if main.call.cancelled:
                server.gaps.append("Time ran out before the end. Allow longer with --timeout.")
            main.report_to(server)
            if handshake.revision.stateless:
                failure = older_failure.result()
                if older.is_closed or (failure and not isinstance(failure, TimedOut)):
                    main.close()
                    older = connect(revisions.NEWEST_HANDSHAKE)
                    failure = older.start()
                _add_older(older, failure, server)
            elif older.start_seconds:  # It lost no time on trying the newer revision.
                server.start_seconds = min(server.start_seconds, older.start_seconds)
            return server
        finally:
            with ThreadPoolExecutor() as closers:  # Each may wait for its process to exit.
                list(closers.map(_Probe.close, probes))


def _add_older(older: "_Probe", failure: Unreachable | None, server: Transcript) -> None:
    """Record how the server behaves for a client that opens with `initialize`."""
    if failure or older.is_stateless:
        server.older_refusal = str(failure or "it is refused")
        return
    server.start_seconds = min(server.start_seconds, older.start_seconds)
    older.close_after(older.client.read_seconds + 1)
    if server.has_resources and not server.timeouts and not server.exits:
        server.eras.append(older.probe_era(server))
    older.report_to(server)


class _Probe(Observer):
    """A connection to the server that returns failures as values instead of raising them."""

    def __init__(self, address: Address, seconds: float, revision: revisions.Revision) -> None:
        self.stray_lines: list[str] = []
        self.exits: list[str] = []
        self.timeouts: list[Reply] = []
        self.start_seconds, self.is_stateless, self.is_closed = 0.0, False, False
        self.client, self.call = Client(address, seconds, self, Identity(revision=revision)), Call()
        self._timer: threading.Timer | None = None

    def noise(self, server: str, line: str) -> None:
        if len(self.stray_lines) < _MOST_QUOTED:
            # Cut between words, so that what is left of a secret can still be recognised.
            cut = line if len(line) < 2000 else line[:2000].rpartition(" ")[0] + " …"
            self.stray_lines.append(cut)

    def lost(self, reason: str) -> None:
        self.exits.append(reason)

    def report_to(self, server: Transcript) -> None:
        """Add this connection's timeouts, exits and stray output to the transcript."""
        server.timeouts += self.timeouts
        server.exits += self.exits
        server.noise = server.noise or self.stray_lines[:]

    def start(self) -> Unreachable | None:
        try:
            handshake = self.client.session().handshake
        except Unreachable as error:
            return error
        finally:
            if self.is_closed:  # It was closed while its process was being started.
                self.client.close()
        self.start_seconds, self.is_stateless = handshake.seconds, handshake.revision.stateless
        return None

    def close_after(self, seconds: float) -> None:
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
        """Run `action`, which makes requests, and return its result or its failure."""
        try:
            self.call.check()
            return Reply(method, about, action())
        except RpcError as error:
            return Reply(method, about, error=error)
        except (Cancelled, Unreachable) as error:
            if isinstance(error, Cancelled) or self.call.cancelled:
                return Reply(method, about)
            return Reply(method, about, lost=str(error), timed_out=isinstance(error, TimedOut))

    def record(self, reply: Reply) -> Reply:
        """Return the reply, after counting it against the server if it timed out."""
        if reply.timed_out:
            self.timeouts.append(reply)
        return reply

    def ask(self, method: str, about: str, params: Json) -> Reply:
        return self.attempt(method, about, lambda: self.client.request(method, params, self.call))

    def read(self, uri: str) -> Reply:
        return self.ask("resources/read", uri, {"uri": uri})

    def probe_era(self, server: Transcript) -> Era:
        revision, unknown, subscribed = server.handshake.revision, None, None
        with contextlib.suppress(Unreachable):
            handshake = self.client.handshake()
            revision = handshake.revision
            uri = next((read.uri for read in server.reads if read.items), None)
            if uri and handshake.offers("resources", "subscribe"):
                subscribed = self.record(
                    self.attempt("subscriptions/listen", uri, lambda: self._listen(uri))
                    if revision.stateless
                    else self.ask("resources/subscribe", uri, {"uri": uri})
                )
        # A template that leaves its scheme open makes every URI a known one.
        if not any("{" in pattern.partition(":")[0] for pattern in server.patterns):
            unknown = self.record(self.read(_UNKNOWN_URI))
        return Era(revision, unknown, subscribed)

    def _listen(self, uri: str) -> Json:
        """Subscribe to a URI with subscriptions/listen, and return what the server acknowledged."""
        answered, acknowledged = threading.Event(), []

        def notified(method: str, params: Json) -> None:
            if method == "notifications/subscriptions/acknowledged":
                acknowledged.append(as_object(params.get("notifications")))
                answered.set()

        self.client.notification_listeners.append(notified)
        session, wanted = self.client.session(), {"resourceSubscriptions": [uri]}
        pending = session.start("subscriptions/listen", {"notifications": wanted}, answered.set)
        try:
            if not answered.wait(self.client.read_seconds):
                raise TimedOut("The subscription was not acknowledged.")
            return acknowledged[0] if acknowledged else pending.result()
        finally:
            session.requests.withdraw(pending.id)


class _Survey:
    """Lists a server's tools, templates and resources, and reads a sample, into a transcript."""

    def __init__(self, probe: _Probe, server: Transcript, pool: ThreadPoolExecutor) -> None:
        self._probe, self._server, self._pool = probe, server, pool
        self._sizes: list[int] = []
        self._lost_a_reply = False

    def run(self) -> None:
        server = self._server
        server.first_tools = self._list("tools/list", server.tools.append, _MOST_ROWS)
        if not server.has_resources:
            return
        self._list("resources/templates/list", self._add_template, _MOST_ROWS)
        server.first_page = self._list("resources/list", self._add_entry, limits.UPSTREAM_ENTRIES)
        wanted: dict[str, Entry | None] = {one.uri: one for one in _sample(server.entries)}
        for uri in self._example_uris():
            wanted.setdefault(uri, None)
        self._read_all(wanted)
        if not self._lost_a_reply:
            server.eras.append(self._probe.probe_era(server))
            list(self._pool.map(self._read_again, server.reads))

    def _list(self, method: str, add: Callable[[Json], object], most: int) -> int:
        """Pass up to `most` items of a paged list to `add`, and return the first page's length."""
        server, key, lengths = self._server, LIST_FIELDS[method], list[int]()

        def walk() -> Json:
            count = 0
            try:
                for rows, raw in self._probe.client.pages(method, self._probe.call):
                    server.heads.setdefault(method, {k: v for k, v in raw.items() if k != key})
                    if not isinstance(raw.get(key), list) or len(raw[key]) != len(rows):
                        self._record_malformed(method, f"`{key}` is not a list of objects")
                    for row in rows[: most - count]:
                        add(row)
                    lengths.append(len(rows))
                    if (count := count + len(rows)) > most:
                        server.gaps.append(f"Only the first {most:,} of {method} were looked at.")
                        break
                    self._probe.call.check()
            except EndlessList:
                server.looping.append(method)
            return {}

        reply = self._probe.record(self._probe.attempt(method, "", walk))
        if reply.refusal and not reply.timed_out:
            server.refused[method] = reply
        server.pages[method] = len(lengths)
        return lengths[0] if lengths else 0

    def _record_malformed(self, subject: str, problem: str) -> None:
        if len(self._server.malformed) < _MOST_QUOTED:
            self._server.malformed.append((subject, problem))

    def _repair(self, row: Json, key: str) -> Json | None:
        valid = repairs.row(row, key, lambda _: None)
        if valid is None:
            self._record_malformed(str(row.get("name") or "an entry"), f"it has no `{key}`")
        elif wrong := [name for name in row if name not in valid and name != "name"]:
            self._record_malformed(row[key], f"`{wrong[0]}` is null or of the wrong type")
        return valid

    def _add_template(self, row: Json) -> None:
        if self._repair(row, "uriTemplate"):
            self._server.templates.append(row)

    def _add_entry(self, row: Json) -> None:
        if valid := self._repair(row, "uri"):
            has_name, kind = isinstance(row.get("name"), str), valid.get("mimeType")
            is_dated = "lastModified" in valid.get("annotations", ())
            self._server.entries.append(
                Entry(row["uri"], has_name, kind and sys.intern(kind), valid.get("size"), is_dated)
            )

    def _example_uris(self) -> list[str]:
        handshake, patterns = self._server.handshake, self._server.patterns
        if handshake.revision.declares_completions and "completions" not in handshake.capabilities:
            return []
        if len(patterns) > limits.COMPLETED_TEMPLATES:
            self._server.gaps.append(f"Only {limits.COMPLETED_TEMPLATES} templates were completed.")
            self._server.completed.update(patterns[limits.COMPLETED_TEMPLATES :])
        found = self._pool.map(self._example_uri, patterns[: limits.COMPLETED_TEMPLATES])
        return [uri for uri in found if uri]

    def _example_uri(self, pattern: str) -> str | None:
        """Return a URI made by filling a template with the server's first completions, or None."""
        values: dict[str, str] = {}
        with contextlib.suppress(ValueError):
            for variable in uri_templates.variables(pattern):
                if variable.is_optional or self._probe.timeouts:
                    continue
                params = {
                    "ref": {"type": "ref/resource", "uri": pattern},
                    "argument": {"name": variable.name, "value": ""},
                    "context": {"arguments": dict(values)},
                }
                reply = self._probe.record(self._probe.ask("completion/complete", pattern, params))
                offered = as_object((reply.result or {}).get("completion")).get("values")
                if not isinstance(offered, list) or not offered:
                    return None
                self._server.completed.add(pattern)
                values[variable.name] = str(offered[0])
            return uri_templates.expand(pattern, values) if values else None
        return None

    def _read_all(self, wanted: dict[str, Entry | None]) -> None:
        replies = list(self._pool.map(self._read, wanted))
        is_confirmed = False
        for (uri, entry), reply in zip(wanted.items(), replies, strict=True):
            if reply.lost and not is_confirmed:
                # Another read may have blocked or crashed the server, so try this one alone.
                reply = self._probe.record(self._probe.read(uri))
                is_confirmed = bool(reply.lost)
            elif reply.lost:
                continue
            if reply.result is not None or reply.refusal:
                self._server.reads.append(Read(uri, entry, reply))
        if self._lost_a_reply:
            self._server.gaps.append("Reading stopped at a request that got no answer.")
        elif sum(self._sizes) > _KEPT_BYTES:
            self._server.gaps.append(f"Reading stopped after {humanize.size(_KEPT_BYTES)}.")

    def _read(self, uri: str) -> Reply:
        if self._lost_a_reply or sum(self._sizes) > _KEPT_BYTES:
            return Reply("resources/read", uri)
        reply = self._probe.read(uri)
        self._lost_a_reply |= bool(reply.lost)
        self._sizes.append(Read(uri, None, reply).length)
        return reply

    def _read_again(self, read: Read) -> None:
        if read.items and read.length <= _REREAD_BYTES and not self._lost_a_reply:
            again = Read(read.uri, None, self._probe.read(read.uri))
            self._lost_a_reply |= bool(again.reply.lost)
            first, second = ([(i.text, i.blob) for i in one.items] for one in (read, again))
            read.has_changed = bool(second) and first != second


def _sample(entries: Sequence[Entry]) -> list[Entry]:
    """Choose resources to read: all if few, else the first ten, one per type and an even sample."""
    readable = [entry for entry in entries if not entry.is_too_large]
    kinds = {(entry.uri.partition(":")[0], entry.mime): entry for entry in readable}
    special = [*readable[:10], *itertools.islice(kinds.values(), MOST_READS // 4)]
    if len(readable) > MOST_READS:
        special.append(max(readable, key=lambda entry: entry.size or 0))
        left = MOST_READS - len(set(special))
        readable = [readable[(len(readable) - 1) * at // left] for at in range(1, left + 1)]
    return list({entry.uri: entry for entry in (*special, *readable)}.values())
