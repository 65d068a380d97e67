"""Attach and autocomplete the resources that a user mentions as `@server:uri`."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from readroom.chat.history import ToolOutput
from readroom.chat.server_state import ServerState
from readroom.chat.tools import Toolbox
from readroom.core import limits, uri_templates, uris
from readroom.core.call import Call
from readroom.core.errors import NotFound

_AT = r"(?<![A-Za-z0-9_.`@/-])@"
_PUNCTUATION = ".,;:!?)]}>\"'。、！？）」』"
# Where a URI may end in Japanese or Chinese text: before a particle or punctuation, or where
# ASCII ends. After a slash, only before a particle.
_URI_END = re.compile(
    "(?<!/)(?=[ぁ-ん])|(?<=/)(?=[のにではと的])|(?=[を。、！？）」』])|(?<=[!-.0-~])(?=[^!-~])"
)
_MOST_CUTS = 60


class _Variable(NamedTuple):
    """A template's variable, and the text that comes before its value."""

    prefix: str
    name: str
    operator: str


def attach(text: str, toolbox: Toolbox) -> Iterator[tuple[ServerState, ToolOutput]]:
    """Read each resource that the text mentions, and yield its server and content.

    Raises NotFound for an unreadable resource, so the model is not asked about what it cannot see.
    """
    unknown = r"[\w.-]+(?=:[A-Za-z][\w+.-]*://)"
    any_name = f"{_names_pattern(toolbox.servers)}|{unknown}"
    found = re.findall(rf"{_AT}({any_name}):((?:(?!(?<![!-~])@(?:{any_name}):)\S)+)", text)
    for name, written in dict.fromkeys(found):
        server, failures = toolbox.server_named(name), []
        # A sentence may go on straight after it, with punctuation or in a script with no spaces.
        candidates = [written.rstrip(_PUNCTUATION), written, *_possible_uris(written)]
        for uri in filter(None, dict.fromkeys(candidates)):
            output = toolbox.read(server, "read_resource", {"uri": uri})
            if not output.is_error:
                yield server, output
                break
            failures.append(output.text)
        else:
            raise NotFound(f"Nothing was sent, because @{name}:{written} failed. {failures[0]}")


def _possible_uris(written: str) -> list[str]:
    """Return a mention's prefixes that may be the URI, longest first, keeping file names whole."""
    cuts = (cut.start() for cut in itertools.islice(_URI_END.finditer(written), _MOST_CUTS))
    return [
        written[:at]
        for at in cuts
        if "." in written[:at].rpartition("/")[2] or not re.search(r"\.[A-Za-z]|/", written[at:])
    ][::-1]


def complete(before: str, servers: Sequence[ServerState]) -> tuple[str, list[str]]:
    """Return the partly typed server name or URI that ends `before`, and its completions."""
    if found := re.search(rf"{_AT}({_names_pattern(servers)}):(\S*)$", before):
        server = next(server for server in servers if server.name == found[1])
        server.refresh()
        offered = itertools.islice(_complete_uri(server, found[2]), limits.COMPLETIONS)
        return found[2], [uri for uri in dict.fromkeys(offered) if uri.isprintable()]
    if found := re.search(rf"{_AT}([^@]*)$", before):
        return found[1], [f"{one.name}:" for one in servers if one.name.startswith(found[1])]
    return "", []


def _names_pattern(servers: Sequence[ServerState]) -> str:
    return "|".join(map(re.escape, sorted((one.name for one in servers), key=len, reverse=True)))


def _complete_uri(server: ServerState, typed: str) -> Iterator[str]:
    for template in server.lists.templates:
        yield from map(_escape_spaces, _complete_template(server, template.uri_template, typed))
    listed = [_escape_spaces(entry.uri) for entry in server.lists.entries]
    started = [uri for uri in listed if uri.startswith(typed)]
    if len(started) > limits.COMPLETIONS:  # Too many: complete one folder at a time.
        ends = (uri.find("/", max(len(typed), uri.find("://") + 3)) + 1 for uri in started)
        yield from dict.fromkeys(uri[: end or None] for uri, end in zip(started, ends, strict=True))
    else:
        word = uris.fold(typed)
        yield from started or (uri for uri in listed if word in uris.fold(uri))


def _escape_spaces(uri: str) -> str:
    return re.sub(r"\s", lambda space: uris.escape(space[0]), uris.readable(uri))


def _complete_template(server: ServerState, template: str, typed: str) -> Iterator[str]:
    variables, tail = _split_template(template)
    if not variables or not typed.startswith(variables[0].prefix):
        if variables and variables[0].prefix.startswith(typed):
            yield variables[0].prefix
        return
    others: dict[str, str] = {}
    start = len(variables[0].prefix)
    for variable, following in itertools.zip_longest(variables, variables[1:]):
        if following and following.prefix and (end := typed.find(following.prefix, start)) >= 0:
            others[variable.name] = uris.unescape(typed[start:end])
            start = end + len(following.prefix)
            continue
        if following:
            tail = "" if following.operator in ("?", "&") else following.prefix
        form = "{+value}" if variable.operator in ("+", "#") else "{value}"
        started, upstream = uris.unescape(typed[start:]), server.connection.upstream
        for value in upstream.complete(template, variable.name, started, others, Call()):
            yield typed[:start] + uri_templates.expand(form, {"value": value}) + tail
        return


def _split_template(template: str) -> tuple[list[_Variable], str]:
    """Return a URI template's variables, and the literal text after the last one."""
    *parts, tail = re.split(r"\{([+#./;?&]?)([^{}]*)\}", template)
    variables = []
    for literal, operator, names in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        prefix = uris.readable(literal) + operator.strip("+")
        for name in (re.sub(r"\*$|:\d+$", "", name) for name in names.split(",")):
            is_named = operator in ("?", "&", ";")
            variables.append(_Variable(prefix + f"{name}=" * is_named, name, operator))
            prefix = {"": ",", "+": ",", "#": ",", "?": "&"}.get(operator, operator)
    return variables, tail
