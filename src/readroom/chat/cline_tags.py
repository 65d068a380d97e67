"""Parse Cline's XML tags for resource reads and tool calls from a model's streamed reply. No I/O.

The result does not depend on how the stream is split. A tag that is only quoted (in code, in a
block quote or in the model's thinking) is text.
"""

import html
import re
from typing import NamedTuple

from readroom.core import humanize
from readroom.core.json import Json
from readroom.wire import messages

READ, USE = "access_mcp_resource", "use_mcp_tool"
FORMS = {
    READ: f"<{READ}>\n<server_name>SERVER</server_name>\n<uri>URI</uri>\n</{READ}>",
    USE: f"<{USE}>\n<server_name>SERVER</server_name>\n<tool_name>TOOL</tool_name>\n"
    f'<arguments>{{"name": "value"}}</arguments>\n</{USE}>',
}
_THINKING = {"<think>": True, "<thinking>": True, "</think>": False, "</thinking>": False}
_MARKERS = (f"<{READ}>", f"<{USE}>", *_THINKING)
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}|~{3,})([^`]*)", re.DOTALL)
_QUOTED_LINE = re.compile(r" {4}|\t|\s*>")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos);")


class Tag(NamedTuple):
    server: str
    tool: str
    arguments: Json


class Malformed(NamedTuple):
    correction: str


type Piece = str | Tag | Malformed


class Parser:
    def __init__(self) -> None:
        self._buffer = ""
        self._line = ""  # The text so far on this line.
        self._fence = ""
        self._open_tag = ""  # The name of the tag that we are in.
        self._is_thinking = False

    def feed(self, text: str) -> list[Piece]:
        """Parse the next chunk of the reply, and return the text and tags that are now complete."""
        self._buffer += text
        pieces: list[Piece] = []
        while self._buffer and (piece := self._next_piece()) is not None:
            pieces.append(piece)
        return [piece for piece in pieces if piece != ""]

    def finish(self) -> list[Piece]:
        if self._open_tag:
            return [_malformed(self._open_tag, f"is not closed with </{self._open_tag}>")]
        return [self._buffer] if self._buffer else []

    def _next_piece(self) -> Piece | None:
        """Remove and return the buffer's next text or tag, or None if more input is needed."""
        if self._open_tag:
            inside, closer, rest = self._buffer.partition(f"</{self._open_tag}>")
            if not closer:
                return None
            name, self._open_tag, self._buffer, self._line = self._open_tag, "", rest, "."
            return _parse_tag(name, inside)
        if self._buffer[0] != "<" or self._is_quoted():
            plain = re.match(r"\n|.[^<\n]*", self._buffer)
            assert plain
            return self._consume_text(plain[0])
        marker = next((marker for marker in _MARKERS if self._buffer.startswith(marker)), "")
        if not marker:
            is_partial = any(one.startswith(self._buffer) for one in _MARKERS)
            return None if is_partial else self._consume_text("<")
        self._is_thinking = _THINKING.get(marker, self._is_thinking)
        if marker in _THINKING or self._is_thinking:
            return self._consume_text(marker)
        self._open_tag, self._buffer = marker[1:-1], self._buffer[len(marker) :]
        return ""

    def _consume_text(self, text: str) -> str:
        self._buffer = self._buffer[len(text) :]
        if text != "\n":
            self._line += text
            return text
        if fence := _FENCE.fullmatch(self._line):
            if not self._fence:
                self._fence = fence[1]
            elif fence[1].startswith(self._fence) and not fence[2].strip():
                self._fence = ""
        self._line = ""
        return text

    def _is_quoted(self) -> bool:
        span = ""
        for run in re.findall("`+", self._line):
            span = "" if run == span else span or run
        line = self._line
        return bool(self._fence or span or _QUOTED_LINE.match(line) or _FENCE.fullmatch(line))


def find_all(content: str) -> list[Tag]:
    """Return every valid tag in a text, including quoted ones."""
    found = (
        _parse_tag(name, after.partition(f"</{name}>")[0])
        for name in FORMS
        for after in content.split(f"<{name}>")[1:]
    )
    return [tag for tag in found if isinstance(tag, Tag)]


def parse_arguments(text: str) -> Json:
    """Parse a tool call's arguments as a JSON object, or raise ValueError with the reason."""
    try:
        value = messages.decode(text.encode("utf-8", "replace")) if text.strip() else {}
    except messages.RpcError as error:
        cause = error.__context__ if isinstance(error.__context__, ValueError) else error
        raise ValueError(f"are not valid JSON ({humanize.one_line(str(cause))})") from None
    if not isinstance(value, dict):
        raise ValueError("are not a JSON object")
    return value


def _parse_tag(name: str, inside: str) -> Tag | Malformed:
    # The arguments may hold text that looks like the other fields.
    before, opener, rest = inside.partition("<arguments>")
    written, closer, after = rest.rpartition("</arguments>")
    if opener and not closer:
        return _malformed(name, "has no </arguments>")
    values = []
    for field in ("server_name", "uri" if name == READ else "tool_name"):
        value, end, _ = (before + after).partition(f"<{field}>")[2].partition(f"</{field}>")
        if not end or not value.strip():
            return _malformed(name, f"has no <{field}>…</{field}>")
        values.append(_ENTITY.sub(lambda found: html.unescape(found[0]), value.strip()))
    if name == READ:
        return Tag(values[0], "read_resource", {"uri": values[1]})
    try:
        return Tag(values[0], values[1], parse_arguments(written))
    except ValueError as error:
        return _malformed(name, f"has <arguments> that {error}")


def _malformed(name: str, fault: str) -> Malformed:
    return Malformed(f"The <{name}> tag {fault}. Write it again, in this form:\n{FORMS[name]}")
