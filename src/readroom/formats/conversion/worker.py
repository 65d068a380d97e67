"""A process that converts documents, so that a crash or a hang costs only that document."""

import json
import os
import sys
from typing import IO

from readroom.core import limits
from readroom.core.errors import Unreadable
from readroom.core.json import Json


def send(stream: IO[bytes], header: Json, data: bytes) -> None:
    stream.write(json.dumps({**header, "length": len(data)}).encode() + b"\n")
    stream.write(data)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[Json, bytes] | None:
    line = stream.readline()
    if not line.endswith(b"\n"):
        return None
    header = json.loads(line)
    length = header.pop("length")
    data = stream.read(length)
    return (header, data) if len(data) == length else None


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        limit = limits.CONVERTER_MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (limit if hard < 0 else min(limit, hard), hard))
    while job := receive(sys.stdin.buffer):
        _alarm(limits.CONVERSION_SECONDS + 5)
        send(replies, *_run_job(*job))
        _alarm(0)


def _alarm(seconds: int) -> None:
    """Make this process exit after `seconds`, so a hang ends even if the server was killed."""
    if sys.platform != "win32":
        import signal

        signal.alarm(seconds)


def _run_job(job: Json, data: bytes) -> tuple[Json, bytes]:
    from readroom.formats import documents

    try:
        if "page" in job:
            return {}, documents.render_page(data, job["page"])
        facts = documents.convert(job["kind"], data)._asdict()
    except Unreadable as error:
        return {"error": str(error)}, b""
    markdown = facts.pop("markdown")
    return facts, markdown.encode("utf-8", "replace")


if __name__ == "__main__":
    main()
