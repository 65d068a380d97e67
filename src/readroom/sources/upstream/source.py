"""A server's resources as a source. Its URIs are opaque, and go to it as they were given."""

import collections
import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping

from readroom.client.client import Client, Looping, is_not_found
from readroom.client.session import Channel
from readroom.client.subscriptions import Subscriptions
from readroom.client.transport import TimedOut, Unreachable
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound, Unreadable
from readroom.core.filter import Filter
from readroom.core.json import Json, as_object
from readroom.core.lru import LruCache
from readroom.core.selectors import WHOLE, Selector
from readroom.core.source import Body, Entry, Source, Template
from readroom.formats import multipart
from readroom.sources.upstream import repairs
from readroom.sources.upstream.listing import Listing, fresh_until
from readroom.wire import revisions
from readroom.wire.messages import RpcError

# How long a list that went unanswered is left alone, so that it delays only one request.
_SILENCE_SECONDS = 30


class Upstream(Source):
    def __init__(self, client: Client) -> None:
        self.client = client
        self.subscriptions = Subscriptions(client)
        # A bridge replaces this, to answer the server's requests for input on the way.
        self.request: Callable[[str, Json, Call], Json] = client.request
        self._listings: collections.deque[Listing] = collections.deque(maxlen=3)
        self._templates: tuple[list[Template], float] = [], 0
        self._bodies: LruCache[Body] = LruCache(limits.CACHE_BYTES)
        self._examples: list[str] = []
        self._no_completion_until = 0.0
        self._list_moved = threading.Event()
        client.on_notification.append(self._notified)
        client.on_ready.append(self._forget)

    def repaired(self, what: str) -> None:
        self.client.say_once(f"{self.client.name} needs a repair: {what}")

    def summary(self) -> str:
        name = humanize.one_line(
            str(self.client.greeting().info.get("name") or self.client.name), 60
        )
        known = [*(template.uri_template for template in self._templates[0][:4]), *self._examples]
        return (
            f"{name} ({humanize.one_line(', '.join(map(uris.readable, known)))}, …)"
            if known
            else name
        )

    @property
    def warning(self) -> str:
        return self._listings[-1].problem if self._listings else ""

    def match(self, uri: str) -> tuple[str, Selector]:
        return uri, WHOLE

    def listing(self, call: Call) -> Listing:
        """One for each request, unless the server's hint lets the last one stand."""
        return _once(call, (self, "listing"), self._new_listing)

    def is_readroom(self, call: Call) -> bool:
        listing = self.listing(call)
        self._examples = [row["uri"] for row in listing.first(4)]
        return listing.has_index

    def entries(self, wanted: Filter, after: str, call: Call) -> Iterator[Entry]:
        begun = (one for one in reversed(list(self._listings)) if after and one.holds(after))
        rows = (next(begun, None) or self.listing(call)).after(after, call)
        if rows is None:
            raise BadRequest("The list has changed since that cursor. Start again without it.")
        return (Entry.generated(row) for row in rows if wanted.admits_uri(row["uri"]))

    def templates(self, call: Call) -> list[Template]:
        return _once(call, (self, "templates"), lambda: self._fetch_templates(call))

    def tools(self, call: Call) -> list[Json]:
        """The server's own, from every page. A list that fails gives those so far."""
        found: dict[str, Json] = {}
        try:
            for page in self.client.pages("tools/list", call):
                named = (tool for tool in page.rows if isinstance(tool.get("name"), str))
                found |= {tool["name"]: repairs.tool(tool, self.repaired) for tool in named}
                if len(found) > limits.UPSTREAM_TOOLS:
                    break
        except (RpcError, TimedOut, Looping) as error:
            if getattr(error, "code", None) != revisions.METHOD_NOT_FOUND:
                self.client.say_once(f"tools may be missing: {humanize.one_line(str(error))}")
        return list(found.values())

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        if time.monotonic() < self._no_completion_until:
            return iter(())
        params: Json = {
            "ref": {"type": "ref/resource", "uri": template},
            "argument": {"name": variable, "value": typed},
            **({"context": {"arguments": dict(others)}} if others else {}),
        }
        try:
            result = self.client.request("completion/complete", params, call)
        except (RpcError, Unreachable) as error:
            if isinstance(error, TimedOut):
                self._no_completion_until = time.monotonic() + _SILENCE_SECONDS
            return iter(())
        values = as_object(result.get("completion")).get("values")
        return (v for v in (values if isinstance(values, list) else ()) if isinstance(v, str))

    def open(self, uri: str, call: Call) -> Body:
        if kept := self._bodies.get(uris.canonical(uri)):
            return kept
        try:
            result = self._read(uri, call)
        except RpcError as error:
            said = humanize.one_line(str(error), 400)
            raise (NotFound if is_not_found(error) else Unreadable)(said) from None
        if result.get("resultType") == "input_required":
            raise Unreadable("the server asks for input first. Read it as a resource in a client.")
        sent = result.get("contents")
        if not sent or not isinstance(sent, list):
            raise NotFound("the server gave no content")
        bodies = [body for item in sent if (body := repairs.body(as_object(item)))]
        if not bodies:
            raise Unreadable("the server sent neither text nor valid base64. Run `readroom check`.")
        body, ttl = multipart.join(bodies), fresh_until(result) - time.monotonic()
        self._bodies.put(uris.canonical(uri), body, body.size + limits.KIB, ttl)
        return body

    def version(self, uri: str) -> Hashable:
        return self.subscriptions.version(uri)

    def release(self, uri: str) -> None:
        self.subscriptions.release(uri)

    def list_changes(self) -> Iterator[bool]:
        self._list_moved.clear()
        while True:
            moved = self._list_moved.is_set()
            if moved:
                self._list_moved.clear()
            yield moved

    def _read(self, uri: str, call: Call) -> Json:
        """Models are shown URIs with their letters unescaped, so that spelling must read too."""
        escaped = uris.escape_letters(uri)
        listed_escaped = any(listing.holds(escaped) for listing in list(self._listings))
        first, second = (escaped, uri) if listed_escaped else (uri, escaped)
        try:
            return self.request("resources/read", {"uri": first}, call)
        except RpcError as error:
            if first == second or not is_not_found(error):
                raise
        return self.request("resources/read", {"uri": second}, call)

    def _new_listing(self) -> Listing:
        if self._listings and time.monotonic() < self._listings[-1].fresh_until:
            return self._listings[-1]
        self._listings.append(listing := Listing(self.client, self.repaired, self._instances))
        return listing

    def _fetch_templates(self, call: Call) -> list[Template]:
        if time.monotonic() < self._templates[1]:
            return self._templates[0]
        rows: dict[str, Json] = {}
        untils = []
        try:
            for page in self.client.pages("resources/templates/list", call):
                mended = (repairs.row(row, "uriTemplate", self.repaired) for row in page.rows)
                rows |= {row["uriTemplate"]: row for row in mended if row}
                untils.append(fresh_until(page.raw))
                if len(rows) > limits.UPSTREAM_ENTRIES:
                    raise Looping(f"{self.client.name} has over {len(rows):,} templates.")
        except (RpcError, Unreachable) as error:
            if getattr(error, "code", None) != revisions.METHOD_NOT_FOUND:
                self.client.say_once(f"templates may be missing: {humanize.one_line(str(error))}")
            untils = [time.monotonic() + _SILENCE_SECONDS * isinstance(error, TimedOut)]
        self._templates = [Template(row, dict) for row in rows.values()], min(untils)
        return self._templates[0]

    def _instances(self) -> Iterator[Json]:
        """Of one-variable templates, as far as the server's completion names them."""
        from readroom.core import uri_templates

        call = Call()
        try:
            greeting = self.client.greeting()
        except Unreachable:
            return
        if "completions" not in greeting.capabilities and greeting.revision.declares_completions:
            return
        simple = (
            one for one in self.templates(call) if len(uri_templates.names(one.uri_template)) == 1
        )
        for template in itertools.islice(simple, limits.COMPLETED_TEMPLATES):
            about, (name,) = template.description, uri_templates.names(template.uri_template)
            shared: Json = {key: about[key] for key in ("description", "mimeType") if key in about}
            offered = self.complete(template.uri_template, name, "", {}, call)
            for value in itertools.islice(filter(None, offered), limits.COMPLETIONS):
                uri = uri_templates.expand(template.uri_template, {name: value})
                yield {"uri": uri, "name": f"{about['name']} {value}", **shared}

    def _notified(self, method: str, params: Json) -> None:
        if method == "notifications/resources/updated":
            self._bodies.drop(uris.canonical(str(params.get("uri"))))
        elif method == "notifications/resources/list_changed":
            self._expire_lists()
            self._list_moved.set()

    def _expire_lists(self) -> None:
        self._templates = self._templates[0], 0
        for listing in list(self._listings):
            listing.fresh_until = 0

    def _forget(self, channel: Channel) -> None:
        self._expire_lists()
        self._bodies = LruCache(limits.CACHE_BYTES)


def _once[Found](call: Call, key: Hashable, make: Callable[[], Found]) -> Found:
    if key not in call.memory:
        call.memory[key] = make()
    found: Found = call.memory[key]
    return found
