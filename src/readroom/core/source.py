"""The one interface that every kind of resource fits.

Methods block, and are called from worker threads. A source lists lazily from a key and reads in
pieces, so that nothing above it needs the whole of anything.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import NamedTuple, Self

from readroom.core import uris
from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.json import Json


class IsFolder(Exception):
    """`open` was given a folder. Its entries are those under `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix


class Body(ABC):
    """A resource's bytes as they were when it was opened. Later appends are not part of it."""

    size: int
    name: str = ""  # Its ending hints at the MIME type.
    mime: str | None = None  # As declared by the source.
    modified: float | None = None
    version: Hashable | None = None  # Equal versions hold equal bytes. None promises nothing.
    is_utf8: bool = False  # Known to be text, so nothing is guessed.
    encoding: str | None = None  # The user's choice for text that is not UTF-8.
    is_blob: bool = False  # Given as bytes, so a resource read does not turn it into text.
    is_fleeting: bool = False  # May differ on every read, so pages come from a snapshot.
    ttl_ms: int | None = None
    meta: Json | None = None
    next_uri: str | None = None  # Where the resource goes on, if this is one page of it.
    sections: Sequence[tuple[int, str]] = ()  # The first line and the name of each page or sheet.
    parts: Sequence["Body"] = ()  # If the resource has several. This body then joins their text.

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """Exactly `length` bytes, or up to the end."""

    def close(self) -> None:  # noqa: B027 - most bodies hold nothing open
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()


class MemoryBody(Body):
    is_fleeting = True

    def __init__(self, content: bytes | str, mime: str | None = None) -> None:
        self.is_utf8 = isinstance(content, str)
        self._data = content.encode("utf-8", "replace") if isinstance(content, str) else content
        self.size = len(self._data)
        self.mime = mime

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]


class Entry(ABC):
    """One row of a listing. It may hold a folder open, so use it and let it go."""

    __slots__ = ()
    key: str  # Entries come in an order that a listing can resume from, given this.

    @property
    @abstractmethod
    def uri(self) -> str: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def is_folder(self) -> bool:
        return False

    @abstractmethod
    def describe(self) -> Json | None:
        """The protocol's `Resource`, or None when it has gone since it was listed."""

    def is_named(self, word: str) -> bool:
        """Whether a search for this folded text finds the entry by its name."""
        return word in uris.fold(self.name)

    def open_directly(self, call: Call) -> Body | None:
        """Its body, if that is quicker to get from here than by its URI."""
        return None

    @property
    def is_costly(self) -> bool:
        """Whether opening it runs someone's code, so that a search must ration it."""
        return False

    @property
    def may_hold_text(self) -> bool:
        return True


class Listed(Entry):
    """An entry whose description is already at hand."""

    __slots__ = ("_description", "key")

    def __init__(self, description: Json, key: str = "") -> None:
        self._description = description
        self.key = key or description["uri"]

    @property
    def uri(self) -> str:
        return str(self._description["uri"])

    @property
    def is_costly(self) -> bool:
        return True

    @property
    def may_hold_text(self) -> bool:
        kind = str(self._description.get("mimeType"))
        return not kind.startswith(("image/", "audio/", "video/")) or "svg" in kind

    def is_named(self, word: str) -> bool:
        names = (self.name, uris.unescape(self.uri), str(self._description.get("title") or ""))
        return any(word in uris.fold(name) for name in names)

    @property
    def name(self) -> str:
        return str(self._description["name"])

    def describe(self) -> Json:
        return self._description


class Template(NamedTuple):
    description: Json  # The protocol's `ResourceTemplate`.
    # Gives the flat JSON schema of those variables that are known to be more than text.
    # None for a template that needs no tool of its own.
    schemas: Callable[[], Mapping[str, Json]] | None = None

    @property
    def uri_template(self) -> str:
        return str(self.description["uriTemplate"])


class Source(ABC):
    @abstractmethod
    def summary(self) -> str:
        """A few words for a model on what is here. Must be quick."""

    @abstractmethod
    def owns(self, uri: str) -> bool:
        """Whether the URI is this source's to answer, found or not."""

    @abstractmethod
    def entries(self, scope: Filter, after: str, call: Call) -> Iterator[Entry]:
        """Entries under `scope.prefix` that come after the key `after`."""

    @abstractmethod
    def open(self, uri: str, call: Call) -> Body:
        """Raises `NotFound`, `Unreadable` or `IsFolder`."""

    def empty_note(self) -> str:
        """What to tell a model when there are no entries."""
        return ""

    def warning(self) -> str:
        """Why the latest listing may be incomplete, if it may."""
        return ""

    def uri_of(self, key: str) -> str:
        return key

    def takes_views(self, uri: str) -> bool:
        """Whether `?line=` and its kin on this URI are readroom's to interpret."""
        return True

    def templates(self, call: Call) -> list[Template]:
        return []

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        return iter(())

    def version(self, uri: str) -> Hashable:
        """A cheap token that differs when the resource has changed, appeared or gone."""
        return None

    def release(self, uri: str) -> None:  # noqa: B027 - most versions cost nothing to keep
        """Nobody will ask for this version any more."""

    def list_changes(self) -> Iterator[bool]:
        """Each step does a few milliseconds of looking, and tells whether the list changed."""
        return iter(())
