"""The one private name of the SDK that the client needs. A test fails if it moves."""

from mcp.shared._per_request_error import PerRequestError

__all__ = ["PerRequestError"]
