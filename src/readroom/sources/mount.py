"""The base of the sources that are served as `room://NAME/`."""

from readroom.core import selectors, uris
from readroom.core.selectors import Selector
from readroom.core.source import Source

# In an entry's key, this separates a container's path from a member's name. No path holds it.
_MEMBER_MARK = "//"


def member_key(container_key: str, member: str) -> str:
    """Return the listing key of a container's member, such as a table. `member` is URI-encoded."""
    return container_key + _MEMBER_MARK + uris.readable(member)


def split_key(key: str) -> tuple[str, str]:
    """Split a listing key into a file path and a container member, which is "" for a plain file."""
    path, _, member = key.partition(_MEMBER_MARK)
    return path, uris.escape_letters(member)


class Mount(Source):
    """A source whose URIs are `room://NAME/` and a path. An entry's key is that path."""

    def __init__(self, name: str) -> None:
        self.name = uris.nfc(name).lower()
        self.root_uri = f"room://{uris.escape(self.name).replace('/', '%2F')}/"

    def summary(self) -> str:
        return uris.readable(self.root_uri)

    def match(self, uri: str) -> tuple[str, Selector] | None:
        return None if self._path_in(selectors.strip(uri)) is None else selectors.split(uri)

    def uri_of(self, key: str) -> str:
        if _MEMBER_MARK not in key:
            return self.root_uri + uris.escape(key)
        path, member = split_key(key)
        return f"{self.root_uri}{uris.escape(path)}/{member}"

    def _path_in(self, uri: str) -> str | None:
        """Return a URI's path without decoding it, or None if the URI is not under this mount."""
        if uri.startswith(self.root_uri):
            return uri[len(self.root_uri) :]
        name, _, path = uri[len("room://") :].partition("/")
        spelled = (uris.nfc(form).lower() for form in (uris.unescape(name), name))
        return path if uri.lower().startswith("room://") and self.name in spelled else None

    def _path_prefix(self, prefix: str) -> str | None:
        """Convert a URI prefix to a path prefix, or None if it matches no URI of this mount."""
        if uris.canonical(self.root_uri).startswith(uris.canonical(prefix).lower()):
            return ""
        return self._path_in(prefix)
