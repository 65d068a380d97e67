"""A Room that uses every feature, and makes the usual mistakes."""

import asyncio
import dataclasses
import datetime
import decimal
import itertools
import os
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

import pydantic
from mcp.server.mcpserver import Context, ResourceSecurity
from mcp.server.mcpserver.resources import TextResource
from mcp_types import Completion

from readroom import NotFound, Room


@asynccontextmanager
async def lifespan(_):
    yield {"loop": asyncio.get_running_loop()}


room = Room("everything", lifespan=lifespan)
print("a banner, printed before run")
days, gate, reads = ["2027-01-02", "2027-01-01"], threading.Event(), itertools.count()


@dataclasses.dataclass
class Point:
    x: float


class Model(pydantic.BaseModel):
    city: str


VALUES = {
    "dict": {"市": "東京", "on": datetime.date(2027, 1, 2), "price": decimal.Decimal("1.10")},
    "nan": [float("nan"), Point(float("inf"))],
    "model": Model(city="大阪"),
    "none": None,
    "surrogate": ["\udc93.txt"],
    "bytes": b"plain words",
    "gif": b"GIF89a\x01\0\x01\0\0\0\0;",
    "path": Path(sys.argv[1]) / "big.log",
    "gone": Path(sys.argv[1]) / "gone.log",
}


@room.resource("value://{kind}")
def value(kind: str):
    print("a handler prints")
    os.write(1, b"and so does a library\n")
    if kind == "absent":
        raise NotFound("there is no such kind")
    return VALUES[kind]


@room.resource("wrong://{kind}", mime_type="application/json")
def wrong(kind: str):
    return str({"a": 1})


@room.resource("q://s/{v}")
def echo(v: str) -> str:
    return v


@room.resource("file://notes/{+p}")
def note(p: str) -> str:
    return p


@room.resource("open://{+p}", security=ResourceSecurity(exempt_params={"p"}))
def unguarded(p: str) -> str:
    return p


@room.resource("log://app{?tail,grep,level}")
def app_log(tail: int = 10, grep: str | None = None, level: Literal[1, 2] = 1) -> list:
    return [tail, grep, level]


@room.resource(
    "day://{day}",
    values={"day": lambda: days},
    aliases={"day://latest": lambda: max(days)},
    ttl=1.5,
)
async def day(day: datetime.date, ctx: Context) -> str:
    assert ctx.request_context.lifespan_context["loop"] is asyncio.get_running_loop()
    return f"{day:%A}"


async def towns(country):
    return {"jp": ["京都", "神戸"], "fr": ["Lyon"]}[country]


@room.resource("geo://{country}/{town}", values={"country": ["jp", "fr"], "town": towns})
def place(country: str, town: str) -> str:
    return f"{town}, {country}"


@room.resource("item://{n}", values={"n": range(120)})
def item(n: int) -> str:
    return f"item number {n}"


@room.resource("fleeting://text")
def fleeting() -> str:
    return f"read {next(reads)} of many\n" * 3000


@room.resource("stamped://text", stamp=True)
def stamped(ctx: Context) -> str:
    return "body"


@room.resource("slow://{how}")
def slow(how: str) -> str:
    return str(gate.wait(60))


room.add_resource(TextResource(uri="q://s/fixed", name="fixed", text="added by hand"))


@room.tool()
def open_gate() -> None:
    gate.set()


@room.tool()
def add_day(new: str) -> None:
    days.append(new)
    threading.Thread(target=room.changed, args=[f"day://{new}"]).start()


@room.tool()
async def through_context(uri: str, ctx: Context) -> str:
    await ctx.notify_resource_updated(uri)
    (found,) = await ctx.read_resource(uri)
    return f"{found.mime_type} {found.content}"


@room.tool()
def search_resources():
    return "the server's own \udc93"


@room.completion()
async def complete(ref, argument, context):
    return Completion(values=["the server's own"])


room.run()
