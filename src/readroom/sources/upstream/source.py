"""Serve another MCP server's resources as a source. Its URIs are passed to it unchanged."""

import collections
import functools
import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping

from readroom.client.client import Client, EndlessList, is_not_found
from readroom.client.subscriptions import Subscriptions
from readroom.client.transport import TimedOut, Unreachable
from readroom.core import humanize, limits, uris
from readroom.core.call import Call
from readroom.core.errors import BadRequest, NotFound, Unreadable
from readroom.core.filter import Filter
from readroom.core.json import Json, as_object
from readroom.core.lru import LruCache
from readroom.core.selectors import WHOLE, Selector, split_image
from readroom.core.source import Body, Entry, Source, Template
from readroom.formats import detect, multipart
from readroom.sources.upstream import repairs
from readroom.sources.upstream.listing import Listing, fresh_until
from readroom.wire import revisions
from readroom.wire.messages import RpcError

# How long a list that went unanswered is left alone, so that it delays only one request.
_RETRY_SECONDS = 30


class Upstream(Source):
    """Another MCP server's resources. `read`, if given, replaces the client for resource reads."""

    def __init__(self, client: Client, read: Callable[[Json, Call], Json] | None = None) -> None:
        self.client = client
        self.subscriptions = Subscriptions(client, lambda uri: self._bodies.drop(uri))
        self.problems: dict[str, str] = {}  # Why the latest "tools" or "templates" were not whole.
        self._send_read = read or functools.partial(client.request, "resources/read")
        self._listings: collections.deque[Listing] = collections.deque(maxlen=3)
        self._templates: list[Template] = []
        self._templates_fresh_until = 0.0
        self._bodies: LruCache[Body] = LruCache(limits.CACHE_BYTES)
        self._examples: list[str] = []
        self._no_completion_until = 0.0
        self._list_changed = threading.Event()
        client.notification_listeners.append(self._on_notification)
        client.session_listeners.append(lambda _: self._clear_caches())

    def warn_of_repair(self, what: str) -> None:
        self.client.warn_once(f"{self.client.name} needs a repair: {what}")

    def summary(self) -> str:
        name = str(self.client.handshake().info.get("name") or self.client.name)
        name = humanize.one_line(name, 60)
        known = [*(template.uri_template for template in self._templates[:4]), *self._examples]
        examples = humanize.one_line(", ".join(map(uris.readable, known)))
        return f"{name} ({examples}, …)" if known else name

    @property
    def warning(self) -> str:
        return self._listings[-1].problem if self._listings else ""

    def match(self, uri: str) -> tuple[str, Selector]:
        return uri, WHOLE

    def listing(self, call: Call) -> Listing:
        """Return this request's resource listing, reusing the last listing until it expires."""
        return _once_per_call(call, (self, "listing"), self._new_listing)

    def is_readroom(self, call: Call) -> bool:
        """Return whether the upstream server is readroom, which lists `readroom://index`.

        Also saves the first few listed URIs, which `summary` shows as examples.
        """
        listing = self.listing(call)
        self._examples = [row["uri"] for row in listing.first(4)]
        return listing.has_index

    def entries(self, wanted: Filter, after: str, call: Call) -> Iterator[Entry]:
        containing = (one for one in reversed(list(self._listings)) if after and one.holds(after))
        rows = (next(containing, None) or self.listing(call)).after(after, call)
        if rows is None:
            raise BadRequest("The list has changed since that cursor. Start again without it.")
        return (Entry.generated(row) for row in rows if wanted.admits_uri(row["uri"]))

    def templates(self, call: Call) -> list[Template]:
        return _once_per_call(call, (self, "templates"), lambda: self._fetch_templates(call))

    def tools(self, call: Call) -> list[Json]:
        """Return all the upstream server's tools, or the tools fetched so far if listing fails."""
        found: dict[str, Json] = {}
        self.problems.pop("tools", None)
        try:
            for page in self.client.pages("tools/list", call):
                named = (tool for tool in page.rows if isinstance(tool.get("name"), str))
                found |= {tool["name"]: repairs.tool(tool, self.warn_of_repair) for tool in named}
                if len(found) > limits.UPSTREAM_TOOLS:
                    break
        except (RpcError, TimedOut, EndlessList) as error:
            self._warn_incomplete("tools", error)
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
                self._no_completion_until = time.monotonic() + _RETRY_SECONDS
            return iter(())
        values = as_object(result.get("completion")).get("values")
        return (v for v in (values if isinstance(values, list) else ()) if isinstance(v, str))

    def open(self, uri: str, call: Call) -> Body:
        """Read a URI. If the server rejects `?image=N`, extract that image from the document."""
        base, number = split_image(uri)
        if number is None:
            return self._open(uri, call)
        from readroom.formats.conversion.convert import image_of

        try:
            body = self._open(uri, call)
        except (NotFound, Unreadable):
            if not detect.kind_of(body := self._open(base, call)):
                raise
        return image_of(body, number) if detect.kind_of(body) else body

    def _open(self, uri: str, call: Call) -> Body:
        if cached := self._bodies.get(uris.canonical(uri)):
            return cached
        try:
            result = self._read(uri, call)
        except RpcError as error:
            reason = humanize.one_line(str(error), 400)
            raise (NotFound if is_not_found(error) else Unreadable)(reason) from None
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
        self._list_changed.clear()
        while True:
            changed = self._list_changed.is_set()
            if changed:
                self._list_changed.clear()
            yield changed

    def _read(self, uri: str, call: Call) -> Json:
        """Read a URI, trying its non-ASCII characters both percent-encoded and unencoded."""
        escaped = uris.escape_letters(uri)
        listed_escaped = any(listing.holds(escaped) for listing in list(self._listings))
        first, second = (escaped, uri) if listed_escaped else (uri, escaped)
        try:
            return self._send_read({"uri": first}, call)
        except RpcError as error:
            if first == second or not is_not_found(error):
                raise
        return self._send_read({"uri": second}, call)

    def _warn_incomplete(self, what: str, error: Exception) -> None:
        if getattr(error, "code", None) != revisions.METHOD_NOT_FOUND:
            self.problems[what] = reason = humanize.one_line(str(error))
            self.client.warn_once(f"{what} may be missing: {reason}")

    def _new_listing(self) -> Listing:
        if self._listings and time.monotonic() < self._listings[-1].fresh_until:
            return self._listings[-1]
        listing = Listing(self.client, self.warn_of_repair, self._template_instances)
        self._listings.append(listing)
        return listing

    def _fetch_templates(self, call: Call) -> list[Template]:
        if time.monotonic() < self._templates_fresh_until:
            return self._templates
        rows: dict[str, Json] = {}
        expiries = []
        self.problems.pop("templates", None)
        try:
            for page in self.client.pages("resources/templates/list", call):
                for sent in page.rows:
                    if row := repairs.row(sent, "uriTemplate", self.warn_of_repair):
                        rows[row["uriTemplate"]] = row
                expiries.append(fresh_until(page.raw))
                if len(rows) > limits.UPSTREAM_ENTRIES:
                    raise EndlessList(f"{self.client.name} has over {len(rows):,} templates.")
        except (RpcError, Unreachable) as error:
            self._warn_incomplete("templates", error)
            expiries = [time.monotonic() + _RETRY_SECONDS * isinstance(error, TimedOut)]
        self._templates = [Template(row, dict) for row in rows.values()]
        self._templates_fresh_until = min(expiries)
        return self._templates

    def _template_instances(self) -> Iterator[Json]:
        """Yield a resource for each value that completion offers for a one-variable template."""
        from readroom.core import uri_templates

        call = Call()
        try:
            handshake = self.client.handshake()
        except Unreachable:
            return
        if "completions" not in handshake.capabilities and handshake.revision.declares_completions:
            return
        templates = self.templates(call)
        simple = (one for one in templates if len(uri_templates.names(one.uri_template)) == 1)
        for template in itertools.islice(simple, limits.COMPLETED_TEMPLATES):
            about, (name,) = template.description, uri_templates.names(template.uri_template)
            shared: Json = {key: about[key] for key in ("description", "mimeType") if key in about}
            offered = self.complete(template.uri_template, name, "", {}, call)
            for value in itertools.islice(filter(None, offered), limits.COMPLETIONS):
                uri = uri_templates.expand(template.uri_template, {name: value})
                yield {"uri": uri, "name": f"{about['name']} {value}", **shared}

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "notifications/resources/list_changed":
            self.expire_lists()
            self._list_changed.set()

    def expire_lists(self) -> None:
        self._templates_fresh_until = 0
        for listing in list(self._listings):
            listing.fresh_until = 0

    def _clear_caches(self) -> None:
        self.expire_lists()
        self._bodies = LruCache(limits.CACHE_BYTES)


def _once_per_call[Found](call: Call, key: Hashable, make: Callable[[], Found]) -> Found:
    if key not in call.memory:
        call.memory[key] = make()
    found: Found = call.memory[key]
    return found
