"""Encode and decode JSON-RPC messages, one on each line of UTF-8."""

import json
import math
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from readroom.core import limits
from readroom.core.json import Json
from readroom.wire.revisions import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_VERSION = rb'(?:[,\s]*"jsonrpc"\s*:\s*"2.0")?'
_ID = rb'[,\s]*"id"\s*:\s*(?P<id>\d{1,18})'
_RESULT_START = rb'\s*\{%s(?:%s)?%s[,\s]*"result"' % (_VERSION, _ID, _VERSION)
_RESULT_END = rb"%s%s\s*\}\s*\n" % (_ID, _VERSION)
_TAIL_BYTES = 200
_SEARCH_FACTOR = 16  # An oversized line's id is sought for this many times the limit.


class Oversized(NamedTuple):
    """Stands for a line that was skipped because it is over the size limit."""

    id: int | None  # Of the request that it answers, if that could be found.


class RpcError(Exception):
    """A JSON-RPC error. `wire` is the error object as it is sent."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.wire: Json = {"code": code, "message": message}
        if data is not None:
            self.wire["data"] = data


def failure(request_id: object, error: RpcError) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.wire}


def malformed() -> RpcError:
    advice = 'A request needs "jsonrpc": "2.0", a method, and an integer or string id.'
    return RpcError(INVALID_REQUEST, advice)


def internal_error() -> RpcError:
    return RpcError(INTERNAL_ERROR, "Internal error. The server's stderr has the details.")


def out_of_memory() -> RpcError:
    return RpcError(INTERNAL_ERROR, "The server ran out of memory. Ask for less at a time.")


def too_busy() -> RpcError:
    busy = f"{limits.REQUESTS_IN_FLIGHT:,} requests are in flight. Wait for their replies."
    return RpcError(INTERNAL_ERROR, busy)


def encode(message: object) -> bytes:
    # A lone surrogate comes out as its JSON escape, which is how it came in.
    return (_encode(message) + "\n").encode("utf-8", "backslashreplace")


def decode(line: bytes) -> Any:
    """Parse one line as strict JSON, or raise an `RpcError` that says what is wrong."""
    try:
        message = _decode(line.decode().removeprefix("\ufeff"))
    except RecursionError:
        raise _too_deep() from None
    except MemoryError:
        raise out_of_memory() from None
    except ValueError as error:
        raise RpcError(PARSE_ERROR, f"Not JSON: {error}. Send one UTF-8 message a line.") from None
    if line.count(b"[") + line.count(b"{") > limits.NESTING and is_too_deep(message):
        raise _too_deep()
    return message


def salvage(line: bytes) -> tuple[Any, str]:
    """Leniently parse a line from a server. Return (message or None, stray text to report)."""
    try:
        message = decode(line)
        if _is_rpc(message):
            return message, ""
    except RpcError:
        pass
    text = line.decode("utf-8", "replace").strip()
    # A banner with no line end runs into the next message.
    start = max(text.find('{"'), 0)
    try:
        message = _decode_leniently(text[start:])
    except (ValueError, RecursionError):
        return None, text
    if not _is_rpc(message) or is_too_deep(message):
        return None, text
    if text[:start] or "\ufffd" not in text:
        return message, text[:start] or f"a message that is not valid JSON: {text[:40]}"
    return message, "a message that is not UTF-8, so its text is garbled. Try PYTHONUTF8=1 there."


def _is_rpc(message: object) -> bool:
    if isinstance(message, list):
        return bool(message) and all(isinstance(one, dict) and _is_rpc(one) for one in message)
    if not isinstance(message, dict):
        return False
    is_response = "id" in message and ("result" in message or "error" in message)
    return is_response or ("jsonrpc" in message and "method" in message)


def lines(stream: IO[bytes], limit: int) -> Iterator[bytes | Oversized]:
    """Yield each non-blank line, or `Oversized` in place of a line over `limit` bytes."""
    while line := stream.readline(limit + 1):
        if len(line) > limit and not line.endswith(b"\n"):
            match, line = re.match(_RESULT_START, line), line[-_TAIL_BYTES:]
            if match and not match["id"]:  # The TypeScript SDK puts the id last.
                line = _skip_line(line, stream, _SEARCH_FACTOR * limit)
                match = re.search(_RESULT_END, line)
            yield Oversized(int(match["id"]) if match else None)
            _skip_line(line, stream, math.inf)
        elif not line.isspace():
            yield line


def _skip_line(line: bytes, stream: IO[bytes], limit: float) -> bytes:
    """Discard the rest of a line, or about `limit` bytes of it. Return the last few bytes read."""
    while limit > 0 and not line.endswith(b"\n") and (more := stream.readline(limits.MIB)):
        line, limit = (line + more)[-_TAIL_BYTES:], limit - len(more)
    return line


def _lax_float(written: str) -> float | None:
    """Parse a number. Return None for NaN or infinity, which cannot be written back as JSON."""
    return number if math.isfinite(number := float(written)) else None


def _strict_float(written: str) -> float:
    if (number := _lax_float(written)) is None:
        raise ValueError(f"{written[:40]} is not a finite number")
    return number


_decode = json.JSONDecoder(parse_constant=_strict_float, parse_float=_strict_float).decode
_decode_leniently = json.JSONDecoder(parse_constant=_lax_float, parse_float=_lax_float).decode


def _too_deep() -> RpcError:
    return RpcError(INVALID_REQUEST, f"The message nests over {limits.NESTING} deep. Flatten it.")


def is_too_deep(message: object, limit: int = limits.NESTING) -> bool:
    """Return whether arrays and objects nest more than `limit` levels deep."""
    level: list[Any] = [message] if isinstance(message, dict | list) else []
    for _ in range(limit):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [value for values in inner for value in values if isinstance(value, (dict, list))]
        if not level:
            return False
    return True
