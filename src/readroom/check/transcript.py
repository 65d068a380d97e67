"""The recorded requests and replies of a checked server, as plain values for the rules."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from readroom.client.session import Handshake
from readroom.core import limits
from readroom.core.json import Json, as_object
from readroom.core.source import META_OVERVIEW
from readroom.formats import mime
from readroom.sources.upstream import repairs
from readroom.tools.resource_read import META_ENCODING
from readroom.wire.messages import RpcError
from readroom.wire.revisions import Revision

MOST_READS = 200  # Of a longer list, only a sample is read.
_ALTERED_KEYS = frozenset({META_OVERVIEW, META_ENCODING, "readroom/converted"})


class Reply(NamedTuple):
    """A request's outcome. One of `result`, `error` and `lost` is set, if the request was sent."""

    method: str
    about: str = ""  # The URI or template that the request named.
    result: Json | None = None
    error: RpcError | None = None
    lost: str = ""  # Why no answer came: a timeout or a closed connection.
    timed_out: bool = False

    @property
    def subject(self) -> str:
        return f"{self.method} {self.about}".strip()

    @property
    def refusal(self) -> str:
        return f"error {self.error.code}, {self.error}" if self.error else self.lost


class Entry(NamedTuple):
    """The facts that the rules need about one listed resource."""

    uri: str
    has_name: bool
    mime: str | None
    size: int | None
    is_dated: bool

    @property
    def is_for_model(self) -> bool:
        """Whether the resource is meant for a model. A `ui://` page is only for display."""
        return not self.uri.startswith("ui://")

    @property
    def is_too_large(self) -> bool:
        return (self.size or 0) > limits.WHOLE_READ_BYTES


class Item:
    """One item in the `contents` of a resources/read result."""

    def __init__(self, uri: str, raw: Json) -> None:
        self.uri, self.raw = uri, raw  # The URI as it was asked for.
        self.text, self.blob = _string(raw.get("text")), _string(raw.get("blob"))
        self.mime = mime.essence(_string(raw.get("mimeType")) or "")
        # The server marks it as a conversion or an overview of the stored bytes.
        self.is_altered = not _ALTERED_KEYS.isdisjoint(as_object(raw.get("_meta")))

    @cached_property
    def data(self) -> bytes | None:
        return None if self.blob is None else repairs.any_base64(self.blob)


def items_of(uri: str, result: Json | None) -> list[Item]:
    contents = (result or {}).get("contents")
    return [Item(uri, as_object(one)) for one in contents] if isinstance(contents, list) else []


class Read:
    def __init__(self, uri: str, entry: Entry | None, reply: Reply) -> None:
        self.uri, self.reply, self.items = uri, reply, items_of(uri, reply.result)
        self.entry = entry  # None for a URI made from a template's completions.
        self.wants_input = (reply.result or {}).get("resultType") == "input_required"
        self.length = sum(len(item.text or "") + len(item.blob or "") for item in self.items)
        self.has_changed = False  # A second read gave other content.


class Era(NamedTuple):
    """A server's replies, under one protocol revision, to an unknown URI and to a subscription."""

    revision: Revision
    unknown: Reply | None  # The reply to a read of a URI that does not exist.
    subscribed: Reply | None


@dataclass
class Transcript:
    name: str
    handshake: Handshake
    start_seconds: float = 0
    older_refusal: str = ""  # Why `initialize` failed.
    eras: list[Era] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    first_page: int = 0  # How many entries came on the first page.
    templates: list[Json] = field(default_factory=list)
    completed: set[str] = field(default_factory=set)  # Templates for which values are offered.
    tools: list[Json] = field(default_factory=list)
    first_tools: int = 0
    pages: dict[str, int] = field(default_factory=dict)
    heads: dict[str, Json] = field(default_factory=dict)  # A list's first page, less its rows.
    refused: dict[str, Reply] = field(default_factory=dict)  # Failed lists, by method.
    looping: list[str] = field(default_factory=list)
    malformed: list[tuple[str, str]] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    timeouts: list[Reply] = field(default_factory=list)
    noise: list[str] = field(default_factory=list)  # Lines on stdout that are not protocol.
    exits: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # What was left undone, and why.

    @property
    def has_resources(self) -> bool:
        return self.handshake.capabilities.get("resources") is not None

    @cached_property
    def for_model(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_for_model]

    @cached_property
    def items(self) -> list[Item]:
        return [item for read in self.reads for item in read.items]

    @cached_property
    def patterns(self) -> list[str]:
        return [one for row in self.templates if (one := _string(row.get("uriTemplate")))]


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None
