"""Rules that check whether a client can find a server's resources and read them."""

import collections
import re

from readroom.check.rules.rule import BRIDGE, Group, Hit, Hits, having
from readroom.check.tool_routes import tool_routes
from readroom.check.transcript import Transcript
from readroom.core import humanize
from readroom.wire import revisions

group = Group("Finding")

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_UNESCAPED = re.compile(r'[ <>"{}|\\^`]|%(?![0-9A-Fa-f]{2})')
_VARIABLE = r"[\w.%]+(?::[1-9]\d{0,3}|\*)?"
_EXPRESSION = re.compile(rf"\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}}")
_BRACED = re.compile(r"\{[^{}]+\}")


def _without_templates() -> frozenset[str]:
    return having("model_sees_templates", False) | having("model_reads", "listed")


@group.rule(
    "note",
    "The server offers no resources, so only its protocol was checked.",
    "If it should have some, declare the `resources` capability and list them.",
)
def no_resources(server: Transcript) -> Hits:
    if not server.has_resources:
        yield Hit("capabilities", "`resources` is not declared")
    elif server.pages.get("resources/list") and not server.entries and not server.templates:
        yield Hit("resources/list", "it is empty, and there are no templates")


@group.rule(
    "error",
    "The server declares resources, but a list of them fails.",
    "Answer `resources/list`, if only with an empty list, and accept every cursor that it gives.",
)
def list_fails(server: Transcript) -> Hits:
    for method, reply in server.refused.items():
        is_absent = reply.error and reply.error.code == revisions.METHOD_NOT_FOUND
        if method == "resources/list":
            yield Hit(method, reply.refusal)
        elif method == "resources/templates/list" and not is_absent:
            yield Hit(method, reply.refusal, severity="warning")


@group.rule(
    "warning",
    "There are templates but the list is empty, so the server looks empty in most clients.",
    f"List the instances that matter, add a tool that takes the same arguments, {BRIDGE}.",
)
def only_templates(server: Transcript) -> Hits:
    is_empty = server.pages.get("resources/list") and not server.entries
    if is_empty and not all(map(tool_routes(server).covers, server.patterns)):
        detail = f"it is empty, beside {humanize.counted(len(server.patterns), 'template')}"
        yield Hit("resources/list", detail, _without_templates() | having("attach", "listed"))


@group.rule(
    "warning",
    "Nothing tells a model or a person which values this template takes.",
    f"List an instance, complete its variables, add a tool with the same arguments, {BRIDGE}.",
)
def undiscoverable_template(server: Transcript) -> Hits:
    routes = tool_routes(server)
    for pattern in server.patterns:
        start, brace, _ = pattern.partition("{")
        if brace and pattern not in server.completed and not routes.covers(pattern):
            end = pattern.rpartition("}")[2]
            if not any(e.uri.startswith(start) and e.uri.endswith(end) for e in server.entries):
                yield Hit(pattern, "no listed instance, completion or tool", _without_templates())


@group.rule(
    "warning",
    "In some clients the model cannot list or read resources. It has only the server's tools.",
    f"Add tools that list resources and read one by its `uri`, {BRIDGE}.",
)
def no_tool_route(server: Transcript) -> Hits:
    routes = tool_routes(server)
    if not routes.reads and (server.for_model or not all(map(routes.covers, server.patterns))):
        affected = having("model_reads", "none") | having("model_lists", False)
        yield Hit("tools/list", "no tool takes a `uri`", affected)


@group.rule(
    "warning",
    "Some clients never ask for a list's second page.",
    f"Put what matters on the first page, add tools that list and read, {BRIDGE}.",
)
def several_pages(server: Transcript) -> Hits:
    is_paged = len(server.entries) > server.first_page and "resources/list" not in server.looping
    if is_paged and not tool_routes(server).lists:
        detail = f"the first page holds {server.first_page:,} of {len(server.entries):,}"
        yield Hit("resources/list", detail, having("follows_cursors", False))


@group.rule(
    "error",
    "A list never ends, so a client that follows its cursors hangs or gives up.",
    "Leave `nextCursor` out of the last page.",
)
def looping_cursor(server: Transcript) -> Hits:
    for method in server.looping:
        yield Hit(method, f"still no end after {humanize.counted(server.pages[method], 'page')}")


@group.rule(
    "warning",
    "A URI or template is listed more than once, so one entry hides the other.",
    "Give each resource its own URI, and list it once.",
)
def duplicate_uri(server: Transcript) -> Hits:
    if not server.looping:
        for listed in ((entry.uri for entry in server.entries), server.patterns):
            for uri, count in collections.Counter(listed).items():
                if count > 1:
                    yield Hit(uri, f"listed {count} times")


@group.rule(
    "error",
    "A URI must follow RFC 3986. A character that only needs escaping is a warning, because "
    "clients differ in whether they escape it, and may then ask for a URI that was not listed.",
    "Begin with a scheme, and percent-encode the rest.",
)
def invalid_uri(server: Transcript) -> Hits:
    for entry in server.entries:
        if not _SCHEME.match(entry.uri):
            yield Hit(entry.uri, "it has no scheme")
        elif _CONTROL.search(entry.uri):
            yield Hit(entry.uri, "it holds a control character")
        elif found := _UNESCAPED.search(entry.uri):
            yield Hit(entry.uri, f"{found[0]!r} is not escaped", severity="warning")


@group.rule(
    "error",
    "A template must follow RFC 6570. An odd variable name is a warning: some parsers allow it.",
    "Close each brace, and name variables with letters, digits and `_`.",
)
def invalid_template(server: Transcript) -> Hits:
    for pattern in server.patterns:
        rest = _EXPRESSION.sub("", pattern)
        if re.search("[{}]", _BRACED.sub("", rest)):
            yield Hit(pattern, "its braces are empty or do not pair")
        elif found := _BRACED.search(rest):
            yield Hit(pattern, f"{found[0]} is not a valid expression", severity="warning")


@group.rule(
    "warning",
    "A client that parses a URI and writes it out again asks for one that was never listed.",
    "Use a lower-case scheme, something after `//`, and no slash at the end.",
)
def rewritten_uri(server: Transcript) -> Hits:
    # A client that strips a slash is one that rebuilds URIs from their parts.
    affected = having("strips_trailing_slash", True)
    if tool_routes(server).is_readroom:
        return
    for entry in server.entries:
        scheme, colon, rest = entry.uri.partition(":")
        if colon and scheme != scheme.lower():
            yield Hit(entry.uri, "its scheme has capitals", affected)
        elif rest.startswith("///") and scheme != "file":
            yield Hit(entry.uri, "its authority is empty", affected)
        elif rest.endswith("/") and rest.strip("/"):
            yield Hit(entry.uri, "it ends with a slash", affected)


@group.rule(
    "error",
    "A listed resource cannot be read. A reply with no items is a warning: it may be empty.",
    "Make the read work with the URI exactly as listed, or take it off the list.",
)
def unreadable(server: Transcript) -> Hits:
    for read in server.reads:
        if not read.entry or read.reply.timed_out or read.wants_input:
            continue
        if read.reply.result is None:
            yield Hit(read.uri, read.reply.refusal)
        elif not isinstance(read.reply.result.get("contents"), list):
            yield Hit(read.uri, "the reply has no `contents` list")
        elif not read.items:
            yield Hit(read.uri, "`contents` is empty", severity="warning")


@group.rule(
    "warning",
    "Some clients show only content whose URI is the one that they asked for.",
    "Echo the URI exactly as it was asked for.",
)
def other_uri(server: Transcript) -> Hits:
    for read in server.reads:
        given = [uri for item in read.items if isinstance(uri := item.raw.get("uri"), str)]
        if given and read.uri not in given:
            yield Hit(read.uri, f"answered as {given[0]}", having("needs_same_uri", True))


@group.rule(
    "error",
    "`name` is required, and a strict client drops the whole page for one entry without it.",
    "Give every resource and template a `name`.",
)
def no_name(server: Transcript) -> Hits:
    yield from (Hit(entry.uri, "it has no name") for entry in server.entries if not entry.has_name)
    for row in server.templates:
        if not isinstance(row.get("name"), str):
            yield Hit(row["uriTemplate"], "it has no name")


@group.rule(
    "error",
    "A required field is missing, or a field has the wrong type. A strict client drops the whole "
    "reply.",
    "Give each entry and content item its URI, and leave a field out instead of sending null.",
)
def malformed_entry(server: Transcript) -> Hits:
    yield from (Hit(subject, problem) for subject, problem in server.malformed)
    for item in server.items:
        if not isinstance(item.raw.get("uri"), str):
            yield Hit(item.uri, "its content has no `uri`")
