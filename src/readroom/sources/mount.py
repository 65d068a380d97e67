"""A source that is served as `room://NAME/`."""

from readroom.core import uris
from readroom.core.source import Source

# Comes before a table's name in an entry's key. No path holds it.
TABLE_MARK = "//"


class Mount(Source):
    def __init__(self, name: str) -> None:
        self.name = uris.nfc(name).lower()
        self.root_uri = f"room://{uris.escape(self.name).replace('/', '%2F')}/"

    def summary(self) -> str:
        return uris.readable(self.root_uri)

    def owns(self, uri: str) -> bool:
        return self._below(uri) is not None

    def uri_of(self, key: str) -> str:
        if TABLE_MARK not in key:
            return self.root_uri + uris.escape(key)
        from readroom.sources.database.resources import segment

        path, _, table = key.partition(TABLE_MARK)
        return f"{self.root_uri}{uris.escape(path)}/{segment(table)}"

    def _below(self, uri: str) -> str | None:
        """The path part of one of this source's URIs, still as it was spelled."""
        if uri.startswith(self.root_uri):
            return uri[len(self.root_uri) :]
        name, _, path = uri[len("room://") :].partition("/")
        spelled = (uris.nfc(form).lower() for form in (uris.unescape(name), name))
        return path if uri.lower().startswith("room://") and self.name in spelled else None

    def _narrow(self, prefix: str) -> str | None:
        """The start of the paths that a URI prefix covers here. None if it covers none."""
        if uris.canonical(self.root_uri).startswith(uris.canonical(prefix).lower()):
            return ""
        return self._below(prefix)
