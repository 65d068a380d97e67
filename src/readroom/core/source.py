"""The interface that every kind of resource fits: a source lists entries and opens bodies.

Methods block, and are called from worker threads. A source lists lazily from a key and reads in
pieces, so that nothing above it needs a whole list or a whole file in memory.

A source subclasses `Source`, or `Indexable` if it is made of local files. It may also implement
`Watchable`, `Templated`, `Queryable` or `Batched`.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

from readroom.core.call import Call
from readroom.core.filter import Filter
from readroom.core.json import Json
from readroom.core.selectors import Selector

META_CONVERTED = "readroom/converted"  # The kind of file that a read was converted from.
META_OVERVIEW = "readroom/overview"  # Marks a read that gives an overview, and not the content.


class IsFolder(Exception):
    """`open` was given a folder. Its entries are those whose URIs start with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix


@dataclass(frozen=True, slots=True, kw_only=True)
class BodyInfo:
    """What a source knows about a resource's content, apart from its bytes."""

    name: str = ""  # Its ending hints at the MIME type.
    mime: str | None = None  # As declared by the source.
    modified: float | None = None
    version: Hashable | None = None  # Equal versions hold equal bytes. None promises nothing.
    is_utf8: bool = False  # Known to be UTF-8 text, so no encoding is guessed.
    encoding: str | None = None  # The user's choice for text that is not UTF-8.
    is_blob: bool = False  # Given as bytes, so a resource read does not turn it into text.
    is_generated: bool = False  # May differ on every read, so pages come from a snapshot.
    needs_masking: bool = False  # A mounted file, whose secrets `open_converted` masks.
    ttl_ms: int | None = None
    meta: Json | None = None  # The protocol's `_meta`.
    next_uri: str | None = None  # Where the resource goes on, if this is one page of it.
    sections: Sequence[tuple[int, str]] = ()  # The first line and the name of each page or sheet.
    bookmarks: Sequence[tuple[int, int, str]] = ()  # A PDF's: line, level and unmasked title.
    note: str = ""  # A remark on the content, such as that it is cut short. Results show it.
    omitted: str = ""  # What it leaves out, as a plural that a search can count: "scanned PDFs".


class Body(ABC):
    """A resource's bytes as they were when it was opened. Later appends are not part of it."""

    size: int
    info: BodyInfo
    parts: Sequence["Body"] = ()  # If the resource has several. This body then joins their text.
    has_masked = False  # Whether a read has had a secret overwritten.
    stored_in: "Body | None" = None  # The file that it is a member of. It may be closed.
    listing: str = ""  # For an archive, the URI of the folder that any read but a raw one gives.
    check_raw: Callable[[], None] | None = None  # Raises `Unreadable` to refuse a raw read.

    @property
    def unmasked(self) -> "Body":
        """The same bytes with their secrets, to count lines or rule text out. Never show them."""
        return self

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """Return `length` bytes from `offset`, or fewer only at the end."""

    def close(self) -> None:  # noqa: B027 - most bodies hold nothing open
        """Release the file or connection behind the body."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class MemoryBody(Body):
    """Generated content that is held in memory. Keyword arguments are fields of `BodyInfo`."""

    def __init__(self, content: bytes | str, mime: str | None = None, **info: Any) -> None:
        self._data = content.encode("utf-8", "replace") if isinstance(content, str) else content
        self.size = len(self._data)
        self.info = BodyInfo(mime=mime, is_utf8=isinstance(content, str), is_generated=True, **info)

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]


class BodyView(Body):
    """The first `size` bytes of another body, with other info. Closing it closes that body."""

    def __init__(self, body: Body, size: int | None = None, **changes: Any) -> None:
        self._body = body
        self.size = body.size if size is None else size
        self.info = dataclasses.replace(body.info, **changes)

    def read(self, offset: int, length: int) -> bytes:
        return self._body.read(offset, max(0, min(length, self.size - offset)))

    def close(self) -> None:
        self._body.close()


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a listing. A file's entry keeps its folder open, so do not store many."""

    key: str  # A listing can resume just after the entry with this key.
    uri: str
    name: str
    fields: Json | None = None  # More of the protocol's `Resource`, such as `mimeType`.
    is_folder: bool = False
    is_container: bool = False  # It can be read, and also holds resources, as a database does.
    is_generated: bool = False  # Opening it runs someone's code.

    @staticmethod
    def generated(resource: Json, key: str = "") -> "Entry":
        """Make the entry for a `Resource` that a function or another server lists."""
        uri = str(resource["uri"])
        return Entry(key or uri, uri, str(resource["name"]), resource, is_generated=True)

    def describe(self) -> Json | None:
        """Return the protocol's `Resource`, or None if it has gone since it was listed."""
        return {"uri": self.uri, "name": self.name, **(self.fields or {})}

    def version(self) -> Hashable | None:
        """Return the version that its body would have, or None if only opening it can tell."""
        return None

    def open(self, source: "Source", call: Call) -> Body:
        """Open the resource. `source` is the one that listed it."""
        return source.open(self.uri, call)


class Source(ABC):
    """A place that resources come from, such as a folder, a database or another server."""

    @abstractmethod
    def summary(self) -> str:
        """Return a few words that tell a model what is here. It must be quick."""

    @abstractmethod
    def match(self, uri: str) -> tuple[str, Selector] | None:
        """Split one of this source's URIs into the resource's URI and the part asked for.

        Returns None for another source's URI. The resource need not exist.
        """

    @abstractmethod
    def entries(self, filter: Filter, after: str, call: Call) -> Iterator[Entry]:
        """Yield the entries under `filter.prefix` that come after the key `after`."""

    @abstractmethod
    def open(self, uri: str, call: Call) -> Body:
        """Open a resource. Raises `NotFound`, `Unreadable` or `IsFolder`."""

    def uri_of(self, key: str) -> str:
        """Return the URI of the entry with this key."""
        return key

    @property
    def warning(self) -> str:
        """Why the latest listing may be incomplete, or "" if it is whole."""
        return ""

    @property
    def empty_note(self) -> str:
        """What to tell a model when the source has no entries."""
        return ""


@runtime_checkable
class Watchable(Protocol):
    """A source whose changes can be polled."""

    def version(self, uri: str) -> Hashable:
        """Return a cheap token that differs once the resource has changed, appeared or gone."""

    def release(self, uri: str) -> None:
        """Free whatever `version` keeps for a URI that nobody follows any more."""

    def list_changes(self) -> Iterator[bool]:
        """Yield whether the list has changed, doing a few milliseconds of work for each item."""


class Template(NamedTuple):
    """A URI template that a source offers."""

    description: Json  # The protocol's `ResourceTemplate`.
    # Gives the flat JSON schema of those variables that are known to be more than text.
    # None for a template that needs no tool of its own.
    schemas: Callable[[], Mapping[str, Json]] | None = None

    @property
    def uri_template(self) -> str:
        return str(self.description["uriTemplate"])


@runtime_checkable
class Templated(Protocol):
    """A source that offers URI templates."""

    def templates(self, call: Call) -> list[Template]:
        """Return every template."""

    def complete(
        self, template: str, variable: str, typed: str, others: Mapping[str, str], call: Call
    ) -> Iterator[str]:
        """Yield the variable's values that start with `typed`, given the other variables."""


class QueryResult(NamedTuple):
    """Some consecutive rows of a statement's result."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]  # Whole values: None, numbers, Decimal, text, bytes, dates.
    total: int  # The rows of the whole result, from its first.
    is_lower_bound: bool = False  # Counting stopped early, so there may be more than `total`.
    notes: Sequence[str] = ()


@runtime_checkable
class Queryable(Protocol):
    """A source of databases, which run a caller's SQL themselves."""

    def query(self, uri: str, sql: str, offset: int, limit: int, call: Call) -> QueryResult | None:
        """Run one SELECT, and return up to `limit` rows from `offset`: fewer if they are large.

        Returns None if the URI is not a database or a table of one. Raises `BadRequest` for a
        statement that is wrong or refused.
        """


class LocalFiles(NamedTuple):
    """Regular files in one folder on this machine, named so that any process can open them."""

    folder: str
    identity: tuple[int, int]  # The folder's device and inode, in case its path is replaced.
    names: list[str]


class Batch(NamedTuple):
    """Consecutive files of a listing, whose entries are made only when they are asked for."""

    files: LocalFiles
    last_key: str
    entries: Callable[[Iterable[int]], Iterator[Entry]]  # Takes positions in `files.names`.
    label: Callable[[int], tuple[str, str]]  # A position's name and URI, without any I/O.


class Omission(NamedTuple):
    """A folder whose contents cannot be listed. Never one that the policy hides."""

    uri: str
    kind: str  # A plural, as `BodyInfo.omitted` is.


type Listed = Batch | Entry | Omission


@runtime_checkable
class Batched(Protocol):
    """A source of local files, which are far cheaper to scan in batches than to open one by one."""

    def batches(self, filter: Filter, after: str, call: Call) -> Iterator[Listed]:
        """Yield what `entries` would, with runs of plain files in batches, and what it omits."""


class Recipe(NamedTuple):
    """How another process can make the same source. It can be pickled."""

    path: str
    settings: Hashable  # Sources with equal settings serve the same files, with the same text.
    make: "Callable[[], Indexable]"


class Run(NamedTuple):
    """Consecutive files of one folder, and their keys. It keeps nothing open."""

    files: LocalFiles | None  # None for an archive and its members.
    keys: list[str]


class Inventory(NamedTuple):
    """Every file that a source serves, in order, without a database's tables. Do not change it."""

    listing: list[Run | Omission]
    stamps: dict[str, int]  # By key. The same in every process, until the file is written.
    sizes: dict[str, int]


class Indexable(Source):
    """A source of local files, whose text is worth keeping in a search index."""

    @abstractmethod
    def inventory(self, call: Call) -> Inventory:
        """Return what is served now. This is far quicker than a listing when little has changed."""

    @abstractmethod
    def version(self, uri: str) -> Hashable:
        """Return what `Watchable.version` does."""

    @abstractmethod
    def recipe(self) -> Recipe:
        """Return how to make this source again."""
