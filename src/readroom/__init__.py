"""MCP Resources that work in every client."""

from typing import TYPE_CHECKING

from readroom.core.errors import NotFound

if TYPE_CHECKING:
    from readroom.room import Room

__all__ = ["NotFound", "Room"]
__version__ = "0.1.0"


def __getattr__(name: str) -> "type[Room]":
    # Room needs the SDK, which the command must start without.
    if name != "Room":
        raise AttributeError(f"module 'readroom' has no attribute {name!r}")
    from readroom.room import Room

    return Room
