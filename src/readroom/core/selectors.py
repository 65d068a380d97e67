"""Parse the URI query that selects part of a resource, as in `room://logs/app.log?line=-100`."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import unquote

from readroom.core import lazy_re
from readroom.core.errors import Argument, BadRequest


class Selector(NamedTuple):
    """Which part or representation of a resource to read. Each field is also a URI query key."""

    line: int | None = None
    lines: int | None = None
    raw: bool = False
    page: int | None = None
    image: int | None = None
    outline: bool = False
    section: str | None = None
    since: str | None = None
    until: str | None = None

    @property
    def selects_lines(self) -> bool:
        """Whether the selector asks for a line range, an outline, a section or a time range."""
        return self.line is not None or self.lines is not None or self.needs_outline

    @property
    def selects_other_content(self) -> bool:
        """Whether the selector asks for raw bytes, a page image or a picture instead of text."""
        return self.raw or self.page is not None or self.image is not None

    @property
    def needs_outline(self) -> bool:
        """Whether the selector asks for an outline, a section or a time range."""
        return self.outline or bool(self.section or self.since or self.until)

    def overridden(self, **given: Any) -> "Selector":
        """Return a copy in which each argument that is not None replaces that field."""
        return self._replace(**{key: value for key, value in given.items() if value is not None})


WHOLE = Selector()
_QUERY = lazy_re.compile(rf"\?(?:(?:{'|'.join(Selector._fields)})=[^&]*+&?)++\Z")
_TEXTS, _FLAGS = {"section", "since", "until"}, {"raw", "outline"}


def split(uri: str, own_keys: Collection[str] = ()) -> tuple[str, Selector]:
    """Split a URI into the resource's own URI and a selector. Any other query stays in the URI."""
    base = strip(uri)
    if base == uri:
        return uri, WHOLE
    values: dict[str, Any] = {}
    for pair in uri[len(base) + 1 :].rstrip("&").split("&"):
        key, _, value = pair.partition("=")
        if key in own_keys:
            base += ("&" if "?" in base else "?") + pair
        elif key in _TEXTS:
            values[key] = unquote(value)
        elif re.fullmatch(r"-?[0-9]{1,18}", value):
            values[key] = bool(int(value)) if key in _FLAGS else int(value)
        else:
            raise BadRequest(Argument(key), f" in a URI must be a whole number, as in ?{key}=1.")
    return base, Selector(**values)


def split_image(uri: str) -> tuple[str, int | None]:
    """Split a trailing `?image=N` from a URI. Other servers' URIs take only this selector."""
    found = re.search(r"\?image=([0-9]{1,9})\Z", uri)
    return (uri[: found.start()], int(found[1])) if found else (uri, None)


def strip(uri: str) -> str:
    """Return the URI without its selector."""
    query = _QUERY.search(uri)
    return uri[: query.start()] if query else uri
