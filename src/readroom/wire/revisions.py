"""What differs between the protocol's revisions. Nothing else compares version strings."""

from typing import Any, NamedTuple

_META = "io.modelcontextprotocol/"
META_VERSION = _META + "protocolVersion"
META_CLIENT = _META + "clientInfo"
META_CAPABILITIES = _META + "clientCapabilities"
META_SERVER = _META + "serverInfo"
META_SUBSCRIPTION = _META + "subscriptionId"
META_LOG_LEVEL = _META + "logLevel"
ENVELOPE = frozenset({META_VERSION, META_CLIENT, META_CAPABILITIES, META_LOG_LEVEL})
CARRIED_ON_RETRY = ("inputResponses", "requestState")
# The client capabilities by which a server asks the client for something.
CALLBACKS = ("sampling", "elicitation", "roots")

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
UNSUPPORTED_VERSION = -32022


class Revision(NamedTuple):
    """A version of the protocol, and the features in which it differs from the others."""

    name: str
    stateless: bool = False  # No handshake; results carry a type and cache hints.
    batches: bool = False
    last_modified: bool = True
    declares_completions: bool = True

    @property
    def not_found(self) -> int:
        """The error code for a resource that does not exist."""
        return INVALID_PARAMS if self.stateless else RESOURCE_NOT_FOUND

    def has(self, method: str) -> bool:
        return method not in (_HANDSHAKE_ONLY if self.stateless else _STATELESS_ONLY)


REVISIONS = {
    revision.name: revision
    for revision in (
        Revision("2026-07-28", stateless=True),
        Revision("2025-11-25"),
        Revision("2025-06-18"),
        Revision("2025-03-26", batches=True, last_modified=False),
        Revision("2024-11-05", last_modified=False, declares_completions=False),
    )
}
STATELESS = REVISIONS["2026-07-28"]
NEWEST_HANDSHAKE = REVISIONS["2025-11-25"]

_HANDSHAKE_ONLY = {
    "initialize",
    "ping",
    "resources/subscribe",
    "resources/unsubscribe",
    "logging/setLevel",
}
_STATELESS_ONLY = {"server/discover", "subscriptions/listen"}
CACHEABLE = {
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
}


def listen_ended(request_id: int | str) -> dict[str, Any]:
    """Return the result that ends a `subscriptions/listen` request gracefully."""
    return {"resultType": "complete", "_meta": {META_SUBSCRIPTION: request_id}}


def negotiate(requested: object) -> Revision:
    """Return the revision for an `initialize` reply: as requested if supported, else the newest."""
    known = REVISIONS.get(requested) if isinstance(requested, str) else None
    return known if known and not known.stateless else NEWEST_HANDSHAKE
