"""MCP Resources that work in every client."""

import gc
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
    # Collections would take a fifth of this import's time, and find almost nothing.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        from readroom.room import Room
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # They now count as old, without having been scanned.
        if was_enabled:
            gc.enable()
    globals()[name] = Room
    return Room
