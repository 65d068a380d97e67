"""Decide what a client sees when a server's own code raises."""

import contextlib
from collections.abc import Iterator

from mcp import MCPError
from mcp.server.mcpserver import exceptions

from readroom.core import log
from readroom.core.errors import Cancelled, Interruption, NotFound, ReadroomError, Unreadable
from readroom.sources.functions.return_values import TypeMismatch


@contextlib.contextmanager
def translated(uri: str) -> Iterator[None]:
    """Convert exceptions to readroom's error types, hiding messages not meant for clients."""
    try:
        yield
    except TypeMismatch as error:
        log.warn(f"{uri!r}: {error}")
        raise
    except (ReadroomError, Cancelled, Interruption):
        raise
    except MCPError as error:
        raise Interruption(error) from None
    except exceptions.ResourceNotFoundError as error:
        raise NotFound("" if str(error).startswith("Unknown resource") else str(error)) from None
    except Exception as error:
        is_wrapped = isinstance(error, exceptions.UnexpectedResourceError)
        cause = error.__cause__ if is_wrapped else error
        if isinstance(cause, FileNotFoundError | NotFound):
            raise NotFound(str(cause) if isinstance(cause, NotFound) else "") from None
        if isinstance(error, exceptions.ResourceError) and not is_wrapped:
            raise Unreadable(str(error)) from None
        log.warn(f"reading {uri!r} failed", trace=True)
        raise Unreadable("its function failed. The server's log has the details.") from None
