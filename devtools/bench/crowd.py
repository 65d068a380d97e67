"""Many MCP clients on loopback, each with its own connection and one request in flight.

They write HTTP themselves, because a library's client costs more than the servers measured.
"""

import asyncio
import json
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from devtools.bench.rows import Failed, expect

OLD, NEW = "2025-11-25", "2026-07-28"

_INFO = {"name": "bench", "version": "0"}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": NEW,
    "io.modelcontextprotocol/clientInfo": _INFO,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_PATIENCE_SECONDS = 30
_FAULTS = (Failed, OSError, EOFError, ValueError, LookupError)


class Caller:
    def __init__(self, port: int, era: str, token: str) -> None:
        self._port, self._era, self._last_id = port, era, 0
        self._writer: asyncio.StreamWriter | None = None
        self._headers = {
            "host": f"127.0.0.1:{port}",
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            "authorization": f"Bearer {token}",
            "mcp-protocol-version": era,
        }

    async def connect(self) -> None:
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        if self._era == OLD:
            hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": _INFO}
            await self._request("initialize", hello, {})
            await self._post({"method": "notifications/initialized"}, {})

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    async def read(self, uri: str) -> str:
        params, headers = {"uri": uri}, {}
        if self._era == NEW:
            params["_meta"], headers = _ENVELOPE, {"mcp-method": "resources/read", "mcp-name": uri}
        [item] = (await self._request("resources/read", params, headers))["contents"]
        expect(item["uri"], uri)
        return item["text"]

    async def _request(self, method: str, params: object, headers: dict[str, str]) -> Any:
        self._last_id += 1
        body = await self._post({"id": self._last_id, "method": method, "params": params}, headers)
        reply = json.loads(body[body.index(b"{") :])  # JSON, or a stream of one event.
        expect((reply["id"], reply.get("error")), (self._last_id, None))
        return reply["result"]

    async def _post(self, message: dict[str, object], headers: dict[str, str]) -> bytes:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        headers = {**self._headers, **headers, "content-length": str(len(body))}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._writer.write(f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + body)
        status, *lines = (await self._reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        if status.split()[1] not in ("200", "202"):
            raise Failed(status)
        got = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        if "mcp-session-id" in got:
            self._headers["mcp-session-id"] = got["mcp-session-id"]
        if "content-length" in got:
            return await self._reader.readexactly(int(got["content-length"]))
        chunks = []
        while size := int(await self._reader.readline(), 16):
            chunks.append((await self._reader.readexactly(size + 2))[:-2])
        await self._reader.readline()
        return b"".join(chunks)


@dataclass
class Outcome:
    seconds: float = 0
    waits: list[float] = field(default_factory=list)  # Of the right replies, in milliseconds.
    errors: list[str] = field(default_factory=list)  # A client stops at its first.
    samples: list[float] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return len(self.waits) / self.seconds


async def read_for(
    seconds: int, callers: list[Caller], texts: Mapping[str, str], sample: Callable[[], float]
) -> Outcome:
    """Each caller reads at random and checks every reply. `sample` is taken once a second."""
    outcome, uris = Outcome(), list(texts)

    async def keep_reading(caller: Caller, rng: random.Random) -> None:
        try:
            async with asyncio.timeout(seconds + _PATIENCE_SECONDS):
                await caller.connect()
                while True:
                    uri, asked = rng.choice(uris), time.perf_counter()
                    expect(await caller.read(uri), texts[uri])
                    outcome.waits.append((time.perf_counter() - asked) * 1000)
                    if time.perf_counter() > began + seconds:
                        break
        except _FAULTS as error:
            outcome.errors.append(repr(error))
        finally:
            caller.close()

    async def keep_sampling() -> None:
        for second in range(1, seconds + 1):
            await asyncio.sleep(began + second - time.perf_counter())
            outcome.samples.append(sample())

    began = time.perf_counter()
    readers = (keep_reading(caller, random.Random(n)) for n, caller in enumerate(callers))
    await asyncio.gather(keep_sampling(), *readers)
    outcome.seconds = time.perf_counter() - began
    return outcome
