"""Selectors: which part or form of a resource is wanted, as in `room://logs/app.log?line=-100`."""

import re
from typing import Any, NamedTuple

from readroom.core.errors import Argument, BadRequest


class Selector(NamedTuple):
    """A part or form of a resource. Its fields are also the keys of a URI's query."""

    line: int | None = None
    lines: int | None = None
    raw: bool = False
    page: int | None = None

    @property
    def selects_lines(self) -> bool:
        return self.line is not None or self.lines is not None

    def overridden(self, **given: Any) -> "Selector":
        """Return a copy in which each argument that is not None replaces that field."""
        return self._replace(**{key: value for key, value in given.items() if value is not None})


WHOLE = Selector()
KEYS = frozenset(Selector._fields)
_QUERY = re.compile(rf"(?:(?:{'|'.join(Selector._fields)})=[^&]*&?)+")


def split(uri: str) -> tuple[str, Selector]:
    """Split a URI into the resource's own URI and a selector. Any other query stays in the URI."""
    base = strip(uri)
    if base == uri:
        return uri, WHOLE
    values: dict[str, Any] = {}
    for pair in uri[len(base) + 1 :].rstrip("&").split("&"):
        key, _, value = pair.partition("=")
        if not re.fullmatch(r"-?[0-9]{1,18}", value):
            raise BadRequest(Argument(key), f" in a URI must be a whole number, as in ?{key}=1.")
        values[key] = bool(int(value)) if key == "raw" else int(value)
    return base, Selector(**values)


def strip(uri: str) -> str:
    """Return the URI without its selector."""
    base, mark, query = uri.rpartition("?")
    return base if mark and _QUERY.fullmatch(query) else uri
