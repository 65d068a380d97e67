"""The interface that every resource provider implements: list entries and open their content.

Methods block, and are called from worker threads. A source lists lazily and reads in
pieces, so that no caller needs a whole list or a whole file in memory.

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
    """Raised by `open` for a folder's URI. The URIs of the folder's entries start with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix


@dataclass(frozen=True, slots=True, kw_only=True)
class BodyInfo:
    """What a source knows about a resource's content, apart from its bytes."""

    name: str = ""  # Its ending hints at the MIME type.
    mime: str | None = None  # As declared by the source.
    modified: float | None = None
    version: Hashable | None = None  # Equal versions mean equal bytes. None means unknown.
    is_utf8: bool = False  # Known to be UTF-8 text, so no encoding is guessed.
    encoding: str | None = None  # The user's choice for text that is not UTF-8.
    is_blob: bool = False  # Given as bytes, so a resource read does not turn it into text.
    is_generated: bool = False  # May differ on every read, so pages come from a snapshot.
    needs_masking: bool = False  # A mounted file, whose secrets `open_converted` masks.
    ttl_ms: int | None = None
    meta: Json | None = None  # The protocol's `_meta`.
    next_uri: str | None = None  # The next page's URI, if this is one page of a resource.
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
        """This body without secret masking, to count lines or prefilter. Never display it."""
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
    """Wraps another body to truncate it or override its `info`. `close` closes the wrapped body."""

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
    """One resource in a listing. A file's entry keeps its folder open, so avoid storing many."""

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
        """Return the entry as an MCP `Resource`, or None if it was deleted after being listed."""
        return {"uri": self.uri, "name": self.name, **(self.fields or {})}

    def version(self) -> Hashable | None:
        """Return the resource's version token, or None if that requires opening the resource."""
        return None

    def open(self, source: "Source", call: Call) -> Body:
        """Open the resource. `source` must be the source that listed this entry."""
        return source.open(self.uri, call)


class Source(ABC):
    """A place that resources come from, such as a folder, a database or another server."""

    @abstractmethod
    def summary(self) -> str:
        """Return a short description of this source's contents, for a model. Must be quick."""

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
        """The explanation to show a model when the source has no entries."""
        return ""


@runtime_checkable
class Watchable(Protocol):
    """A source whose changes can be polled."""

    def version(self, uri: str) -> Hashable:
        """Return a cheap token that differs once the resource has changed, appeared or gone."""

    def release(self, uri: str) -> None:
        """Free the state that `version` keeps for a URI, once the URI has no subscribers."""

    def list_changes(self) -> Iterator[bool]:
        """Poll the resource list a few milliseconds at a time, yielding whether it changed."""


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
        """Yield completions for a template variable, given the other variables' values."""


class QueryResult(NamedTuple):
    """One page of the rows that a SQL statement returned."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]  # Whole values: None, numbers, Decimal, text, bytes, dates.
    total: int  # The rows of the whole result, from its first.
    is_lower_bound: bool = False  # Counting stopped early, so there may be more than `total`.
    notes: Sequence[str] = ()


@runtime_checkable
class Queryable(Protocol):
    """A source of databases, which run a caller's SQL themselves."""

    def query(self, uri: str, sql: str, offset: int, limit: int, call: Call) -> QueryResult | None:
        """Run one SELECT, and return up to `limit` rows from `offset`, or fewer for large rows.

        Returns None if the URI is not a database or a table of one. Raises `BadRequest` for a
        statement that is wrong or refused.
        """


class LocalFiles(NamedTuple):
    """Regular files in one folder on this machine, named so that any process can open them."""

    folder: str
    identity: tuple[int, int]  # The folder's device and inode, in case its path is replaced.
    names: list[str]


class Batch(NamedTuple):
    """Consecutive files of a listing, whose `Entry` objects are created only on demand."""

    files: LocalFiles
    last_key: str
    entries: Callable[[Iterable[int]], Iterator[Entry]]  # Takes positions in `files.names`.
    label: Callable[[int], tuple[str, str]]  # A position's name and URI, without any I/O.


class Omission(NamedTuple):
    """A folder whose contents cannot be listed. Folders hidden by policy are never reported."""

    uri: str
    kind: str  # A plural, as `BodyInfo.omitted` is.


type Listed = Batch | Entry | Omission


@runtime_checkable
class Batched(Protocol):
    """A source of local files, which are far cheaper to scan in batches than to open one by one."""

    def batches(self, filter: Filter, after: str, call: Call) -> Iterator[Listed]:
        """Yield the listing with plain files grouped in batches, plus each unlistable folder."""


class Recipe(NamedTuple):
    """A picklable description from which another process can recreate a source."""

    path: str
    settings: Hashable  # Sources with equal settings serve the same files, with the same text.
    make: "Callable[[], Indexable]"


class Run(NamedTuple):
    """Consecutive files of one folder, with their listing keys. Keeps no descriptor open."""

    files: LocalFiles | None  # None for an archive and its members.
    keys: list[str]


class Inventory(NamedTuple):
    """A read-only, ordered snapshot of every file that a source serves, without database tables."""

    listing: list[Run | Omission]
    stamps: dict[str, int]  # By key. The same in every process, until the file is written.
    sizes: dict[str, int]


class Indexable(Source):
    """A source of local files, whose text is worth keeping in a search index."""

    @abstractmethod
    def inventory(self, call: Call) -> Inventory:
        """Return the files served now. Much quicker than `entries` when few files changed."""

    @abstractmethod
    def version(self, uri: str) -> Hashable:
        """Return a cheap token that changes when the resource is modified, created or deleted."""

    @abstractmethod
    def recipe(self) -> Recipe:
        """Return the description from which another process can recreate this source."""
