"""Wait, on a worker thread, for what an async function gives."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Awaitable
from typing import Any

from readroom.core.call import Call
from readroom.core.errors import Cancelled


class Loop:
    """The server's event loop, where its async functions expect to run."""

    def __init__(self) -> None:
        self.running: asyncio.AbstractEventLoop | None = None

    def result(self, value: object, call: Call) -> Any:
        if not inspect.isawaitable(value):
            return value
        if self.running is None:
            return asyncio.run(_awaited(value))
        future = asyncio.run_coroutine_threadsafe(_awaited(value), self.running)
        call.on_cancel(future.cancel)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise Cancelled from None


async def _awaited(value: Awaitable[object]) -> object:
    return await value
