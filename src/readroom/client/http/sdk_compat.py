"""The only private SDK name that the client imports. A test fails if the SDK moves it."""

from mcp.shared._per_request_error import PerRequestError

__all__ = ["PerRequestError"]
