"""Wait, on a worker thread, for what an async function gives."""

import asyncio
import inspect
from collections.abc import Awaitable
from typing import Any

from readroom.core.call import Call


class Loop:
    """The server's event loop, where its async functions expect to run."""

    def __init__(self) -> None:
        self.running: asyncio.AbstractEventLoop | None = None

    def result(self, value: object, call: Call) -> Any:
        if not inspect.isawaitable(value):
            return value
        if self.running is None:
            return asyncio.run(_awaited(value))
        return call.wait_for(asyncio.run_coroutine_threadsafe(_awaited(value), self.running))


async def _awaited(value: Awaitable[object]) -> object:
    return await value
