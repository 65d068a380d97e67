"""Rules that check whether a client can tell that its copy of a resource is out of date."""

import re

from readroom.check.rules.rule import Group, Hit, Hits, having
from readroom.check.tool_routes import tool_routes
from readroom.check.transcript import Transcript

group = Group("Freshness")

_TIME = re.compile(r"\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[T ]\d\d:\d\d")


@group.rule(
    "note",
    "The content changed between two reads, and nothing tells a client or a model that it does.",
    "Put the time in the content, give `annotations.lastModified` or `ttlMs`, or offer "
    "subscriptions.",
)
def changes_silently(server: Transcript) -> Hits:
    if server.handshake.offers("resources", "subscribe") or tool_routes(server).is_readroom:
        return
    for read in server.reads:
        if read.has_changed and "ttlMs" not in (read.reply.result or {}):
            has_time = any(_TIME.search(item.text or "") for item in read.items)
            if not has_time and not (read.entry and read.entry.is_dated):
                yield Hit(read.uri, "two reads differ")


@group.rule(
    "warning",
    "`resources.subscribe` is declared, but a subscription to a readable resource is refused.",
    "Handle subscriptions in each era that the server speaks, or stop declaring them.",
)
def subscribe_refused(server: Transcript) -> Hits:
    affected = having("subscribes", True)
    for revision, _, reply in server.eras:
        agreed = reply.result if reply and revision.stateless else None
        if reply and reply.error:
            yield Hit(reply.subject, reply.refusal, affected)
        elif reply and agreed is not None and not agreed.get("resourceSubscriptions"):
            yield Hit(reply.subject, "the URI was not acknowledged", affected)
