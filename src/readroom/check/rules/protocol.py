"""Rules that check a server's startup, protocol conformance and tool definitions."""

import re

from readroom.check.rules.rule import BRIDGE, Group, Hit, Hits, having, under
from readroom.check.tool_routes import lacks_object_schema
from readroom.check.transcript import Transcript
from readroom.wire import revisions

group = Group("Protocol")

_TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_NEW = revisions.STATELESS.name


@group.rule(
    "error",
    "Only protocol messages may go to stdout. Anything else can break the connection.",
    "Log to stderr, and write messages in UTF-8.",
)
def stdout_noise(server: Transcript) -> Hits:
    yield from (Hit("stdout", line) for line in server.noise)


@group.rule(
    "error",
    "A request got no answer, so a client waits until its own timeout.",
    "Answer every request, with error -32601 if its method is unknown. For a server that is "
    "only slow, raise --timeout.",
)
def unanswered(server: Transcript) -> Hits:
    yield from (Hit(reply.subject, "no answer in time") for reply in server.timeouts)


@group.rule(
    "error",
    "The server ended during the check. Most clients do not start it again.",
    "Catch the failure, and answer with an error.",
)
def server_exits(server: Transcript) -> Hits:
    for reason in dict.fromkeys(server.exits):
        first, *rest = reason.splitlines()
        yield Hit("the server", " ".join([first, *rest[-1:]]))


@group.rule(
    "error",
    f"Clients tell a missing resource from a fault by the code. In {_NEW} it must be -32602. "
    "Before that it should be -32002, and another is a note.",
    "Answer an unknown URI with the code of the era that the client speaks.",
)
def wrong_not_found_code(server: Transcript) -> Hits:
    for revision, reply, _ in server.eras:
        if reply and reply.error and reply.error.code != revision.not_found:
            detail = f"code {reply.error.code}, not {revision.not_found}"
            subject = f"an unknown URI in {revision.name}"
            yield Hit(subject, detail, severity=None if revision.stateless else "note")


@group.rule(
    "error",
    "A read of a URI that does not exist succeeds, so a model takes a typing mistake for "
    f"content. Before {_NEW} it is a warning.",
    "Answer with a not-found error, never with empty `contents` or a message as content.",
)
def unknown_uri_succeeds(server: Transcript) -> Hits:
    for revision, reply, _ in server.eras:
        if reply and reply.result is not None and "inputRequests" not in reply.result:
            detail = f"a result, in {revision.name}"
            yield Hit(reply.about, detail, severity=None if revision.stateless else "warning")


@group.rule(
    "error",
    f"In {_NEW}, lists and reads must carry `resultType`, `ttlMs` and `cacheScope`.",
    'Add them. `"complete"`, `0` and `"private"` are always safe.',
)
def missing_result_fields(server: Transcript) -> Hits:
    if server.handshake.revision.stateless:
        reads = {read.reply.subject: read.reply.result for read in server.reads if read.items}
        for subject, result in {**server.heads, **reads}.items():
            wanted = ("resultType", "ttlMs", "cacheScope")
            if missing := [name for name in wanted if (result or {}).get(name) is None]:
                yield Hit(subject, f"no {', '.join(missing)}", having("opens_with", "discover"))


@group.rule(
    "warning",
    f"The server speaks only {_NEW}, so clients that open with `initialize` cannot connect.",
    f"Serve both eras, {BRIDGE}.",
)
def new_era_only(server: Transcript) -> Hits:
    if server.older_refusal:
        yield Hit("initialize", server.older_refusal, having("opens_with", "initialize"))


@group.rule(
    "warning",
    "Some clients drop a server whose `tools/list` fails, even one that declares no tools.",
    f"Answer it with an empty list, {BRIDGE}.",
)
def no_tool_list(server: Transcript) -> Hits:
    if reply := server.refused.get("tools/list"):
        yield Hit(reply.method, reply.refusal, having("needs_tool_list", True))


@group.rule(
    "error",
    'One input schema without `"type": "object"` loses all of the server\'s tools in some clients.',
    'Give every tool an `inputSchema` with `"type": "object"`.',
)
def bad_tool_schema(server: Transcript) -> Hits:
    affected = having("needs_object_schemas", True)
    for tool in filter(lacks_object_schema, server.tools):
        yield Hit(str(tool.get("name")), "its schema is not of type object", affected)


@group.rule(
    "warning",
    "A tool with an odd, repeated or long name is renamed or dropped, or fails the request.",
    "Use short, distinct names made of letters, digits and `_`.",
)
def bad_tool_name(server: Transcript) -> Hits:
    taken: set[str] = set()
    for name in (tool.get("name") for tool in server.tools):
        if not isinstance(name, str) or not _TOOL_NAME.fullmatch(name):
            yield Hit(str(name), "it is not 1 to 128 letters, digits, _, - or .")
        elif name in taken and not server.looping:
            yield Hit(name, "two tools have this name")
        elif affected := under("tool_name_limit", length := len(server.name) + len(name)):
            yield Hit(name, f"{length} characters with the server's name", affected)
        taken.add(str(name))


@group.rule(
    "warning",
    "Some clients take only the first page of tools, or only so many.",
    "Offer fewer tools, all on one page.",
)
def too_many_tools(server: Transcript) -> Hits:
    if len(server.tools) > server.first_tools and not server.looping:
        detail = f"the first page holds {server.first_tools:,} of {len(server.tools):,}"
        yield Hit("tools/list", detail, having("follows_tool_cursors", False))
    if affected := under("tool_count_limit", len(server.tools)):
        yield Hit("tools/list", f"{len(server.tools):,} tools", affected)


@group.rule(
    "warning",
    "Some clients begin their first turn without a server that is still starting, or give it up.",
    "Answer first, and import or connect later. Run an installed copy, not one fetched at start.",
)
def slow_start(server: Transcript) -> Hits:
    seconds = server.start_seconds
    if affected := under("first_turn_s", seconds) | under("start_timeout_s", seconds):
        yield Hit("the first answer", f"it came after {seconds:.1f} s", affected)
