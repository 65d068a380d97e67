"""`@server:uri` in what the user types: attaching it, and completing it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from readroom.chat.history import Material
from readroom.chat.server_state import Shelf
from readroom.chat.tools import Toolbox
from readroom.core import limits, uri_templates, uris
from readroom.core.call import Call
from readroom.core.errors import NotFound

_AT = r"(?<![A-Za-z0-9_.`@/-])@"
_PUNCTUATION = ".,;:!?)]}>\"'。、！？）」』"
# Before a particle or a mark, or where ASCII ends. After a slash, only before a particle.
_GOES_ON = re.compile(
    "(?<!/)(?=[ぁ-ん])|(?<=/)(?=[のにではと的])|(?=[を。、！？）」』])|(?<=[!-.0-~])(?=[^!-~])"
)
_MOST_CUTS = 60


class _Step(NamedTuple):
    """A template's variable, and the text that comes before its value."""

    lead: str
    name: str
    operator: str


def attach(text: str, toolbox: Toolbox) -> Iterator[tuple[Shelf, Material]]:
    """Raises if one cannot be read, so that the model is not asked about what it cannot see."""
    unknown = r"[\w.-]+(?=:[A-Za-z][\w+.-]*://)"
    server = f"{_names(toolbox.shelves)}|{unknown}"
    found = re.findall(rf"{_AT}({server}):((?:(?!(?<![!-~])@(?:{server}):)\S)+)", text)
    for name, written in dict.fromkeys(found):
        shelf, failures = toolbox.shelf(name), []
        # A sentence may go on straight after it, with punctuation or in a script with no spaces.
        spellings = [written.rstrip(_PUNCTUATION), written, *_starts(written)]
        for uri in filter(None, dict.fromkeys(spellings)):
            material = toolbox.read(shelf, "read_resource", {"uri": uri})
            if not material.is_error:
                yield shelf, material
                break
            failures.append(material.text)
        else:
            raise NotFound(f"Nothing was sent, because @{name}:{written} failed. {failures[0]}")


def _starts(written: str) -> list[str]:
    """Those that could be the whole URI, the longest first. None cuts a file's name short."""
    cuts = (cut.start() for cut in itertools.islice(_GOES_ON.finditer(written), _MOST_CUTS))
    return [
        written[:at]
        for at in cuts
        if "." in written[:at].rpartition("/")[2] or not re.search(r"\.[A-Za-z]|/", written[at:])
    ][::-1]


def complete(before: str, shelves: Sequence[Shelf]) -> tuple[str, list[str]]:
    """The end of the text before the cursor, and what may replace it."""
    if found := re.search(rf"{_AT}({_names(shelves)}):(\S*)$", before):
        shelf = next(shelf for shelf in shelves if shelf.name == found[1])
        shelf.refresh()
        offered = dict.fromkeys(itertools.islice(_uris(shelf, found[2]), limits.COMPLETIONS))
        return found[2], [uri for uri in offered if uri.isprintable()]
    if found := re.search(rf"{_AT}([^@]*)$", before):
        return found[1], [f"{one.name}:" for one in shelves if one.name.startswith(found[1])]
    return "", []


def _names(shelves: Sequence[Shelf]) -> str:
    return "|".join(map(re.escape, sorted((one.name for one in shelves), key=len, reverse=True)))


def _uris(shelf: Shelf, typed: str) -> Iterator[str]:
    for template in shelf.lists.templates:
        yield from map(_typable, _from_template(shelf, template.uri_template, typed))
    listed = [_typable(entry.uri) for entry in shelf.lists.entries]
    begun = [uri for uri in listed if uri.startswith(typed)]
    if len(begun) > limits.COMPLETIONS:  # Then a folder at a time.
        ends = (uri.find("/", max(len(typed), uri.find("://") + 3)) + 1 for uri in begun)
        yield from dict.fromkeys(uri[: end or None] for uri, end in zip(begun, ends, strict=True))
    else:
        word = uris.fold(typed)
        yield from begun or (uri for uri in listed if word in uris.fold(uri))


def _typable(uri: str) -> str:
    return re.sub(r"\s", lambda space: uris.escape(space[0]), uris.readable(uri))


def _from_template(shelf: Shelf, template: str, typed: str) -> Iterator[str]:
    steps, tail = _steps(template)
    if not steps or not typed.startswith(steps[0].lead):
        yield from (step.lead for step in steps[:1] if step.lead.startswith(typed))
        return
    others: dict[str, str] = {}
    start = len(steps[0].lead)
    for step, following in itertools.zip_longest(steps, steps[1:]):
        if following and following.lead and (end := typed.find(following.lead, start)) >= 0:
            others[step.name] = uris.unescape(typed[start:end])
            start = end + len(following.lead)
            continue
        if following:
            tail = "" if following.operator in ("?", "&") else following.lead
        form = "{+value}" if step.operator in ("+", "#") else "{value}"
        begun = uris.unescape(typed[start:])
        for value in shelf.server.upstream.complete(template, step.name, begun, others, Call()):
            yield typed[:start] + uri_templates.expand(form, {"value": value}) + tail
        return


def _steps(template: str) -> tuple[list[_Step], str]:
    """And the text after the last."""
    *parts, tail = re.split(r"\{([+#./;?&]?)([^{}]*)\}", template)
    steps = []
    for literal, operator, names in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lead = uris.readable(literal) + operator.strip("+")
        for name in (re.sub(r"\*$|:\d+$", "", name) for name in names.split(",")):
            is_named = operator in ("?", "&", ";")
            steps.append(_Step(lead + f"{name}=" * is_named, name, operator))
            lead = {"": ",", "+": ",", "#": ",", "?": "&"}.get(operator, operator)
    return steps, tail
