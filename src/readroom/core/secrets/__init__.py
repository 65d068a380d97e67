"""Find secrets in text, by the format of the value or by the name that it is assigned to.

One RE2 pass tells which rules have a trigger in the text. At each trigger, its rule sees only a
slice of REACH bytes. So time is linear, and whether a byte is secret depends on no byte that is
further away than that.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2

from readroom.core.secrets import assignments, names, shapes
from readroom.core.secrets.values import Span

REACH = 8192
"""How many bytes of context on each side of a byte decide whether it is part of a secret."""

NAMED = "a password or key"
_NEAR, _FAR = 400, REACH - 64
# The kind of secret, its trigger, the function that reads it, and the bytes it sees before that.
_RULES: list[tuple[str, str, Callable[[str, int, str], list[Span]], int]] = [
    ("a private key", shapes.KEY_BEGIN, shapes.key_body, 0),
    ("a private key", shapes.KEY_END, shapes.key_tail, _FAR),
    ("a private key", shapes.KEY_IN_BASE64, shapes.key_in_base64, _NEAR),
    *(
        (kind, prefix, functools.partial(shapes.captured, shapes.token(prefix, rest)), 4)
        for kind, (prefix, rest) in shapes.TOKENS.items()
    ),
    *(
        (kind, trigger, functools.partial(shapes.captured, pattern), 0)
        for kind, (trigger, pattern) in shapes.URLS.items()
    ),
    (NAMED, names.TRIGGER, assignments.named, _NEAR),
    (NAMED, assignments.COMMANDS, assignments.in_command, 0),
    (NAMED, assignments.KUBERNETES, assignments.in_kubernetes_secret, _NEAR),
    (NAMED, assignments.KUBERNETES, assignments.in_kubernetes_secret, _FAR),
]
_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1


@functools.cache
def _triggers() -> Any:
    triggers = re2.Set.SearchSet(_OPTIONS)
    for _, trigger, _, _ in _RULES:
        triggers.Add(trigger.encode("latin-1"))
    triggers.Compile()
    return triggers


def scan(data: bytes | memoryview, name: str = "") -> Iterator[tuple[str, int, int]]:
    """Yield the kind, start and end of each secret, rule by rule. The spans may overlap."""
    for index in sorted(_triggers().Match(data) or ()):
        kind, trigger, read, behind = _RULES[index]
        search, at = re2.compile(trigger.encode("latin-1"), _OPTIONS).search, -1
        syntax = assignments.syntax_of(name) if kind == NAMED else ""
        inside = range(0)  # Of the last value. Reading it again from each trigger in it is slow.
        while found := search(data, at + 1):
            if (at := found.start()) in inside:
                at = inside[-1]
                continue
            first = max(0, at - behind)
            text = str(data[first : at - behind + REACH], "latin-1")
            for start, end in read(text, at - first, syntax):
                inside = range(first + start, first + end - _NEAR)
                yield kind, first + start, first + end


def find(data: bytes | memoryview, name: str = "") -> list[Span]:
    """Return the sorted, disjoint byte spans of the secret values in the file called `name`.

    `data` is text in any ASCII-compatible encoding.
    """
    return merged(found[1:] for found in scan(data, name))


def merged(found: Iterable[Span]) -> list[Span]:
    """Return the spans sorted, merging spans that overlap or are adjacent."""
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def is_secret_name(name: str) -> bool:
    """Return whether a setting or a column with this name holds secrets."""
    return names.certainty(name.strip().encode("utf-8", "replace").decode("latin-1")) == "sure"


def redact(text: str) -> str:
    """Return a message with "[hidden]" in place of each secret."""
    data = text.encode("utf-8", "surrogatepass")
    edges = [0, *(edge for span in find(data) for edge in span), len(data)]
    kept = (data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return b"[hidden]".join(kept).decode("utf-8", "replace")
