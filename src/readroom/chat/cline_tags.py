"""Find Cline's two tags in a model's message, as it streams. No I/O.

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
_MARKS = (f"<{READ}>", f"<{USE}>", *_THINKING)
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
        self._held = ""
        self._line = ""  # The text so far on this line.
        self._fence = ""
        self._open = ""  # The name of the tag that we are in.
        self._is_thinking = False

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        pieces: list[Piece] = []
        while self._held and (piece := self._take()) is not None:
            pieces.append(piece)
        return [piece for piece in pieces if piece != ""]

    def finish(self) -> list[Piece]:
        if self._open:
            return [_malformed(self._open, f"is not closed with </{self._open}>")]
        return [self._held] if self._held else []

    def _take(self) -> Piece | None:
        """None when only more of the stream can tell."""
        if self._open:
            inside, closer, rest = self._held.partition(f"</{self._open}>")
            if not closer:
                return None
            name, self._open, self._held, self._line = self._open, "", rest, "."
            return _parsed(name, inside)
        if self._held[0] != "<" or self._is_quoted():
            plain = re.match(r"\n|.[^<\n]*", self._held)
            assert plain
            return self._text(plain[0])
        mark = next((mark for mark in _MARKS if self._held.startswith(mark)), "")
        if not mark:
            return None if any(m.startswith(self._held) for m in _MARKS) else self._text("<")
        self._is_thinking = _THINKING.get(mark, self._is_thinking)
        if mark in _THINKING or self._is_thinking:
            return self._text(mark)
        self._open, self._held = mark[1:-1], self._held[len(mark) :]
        return ""

    def _text(self, text: str) -> str:
        self._held = self._held[len(text) :]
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


def within(content: str) -> list[Tag]:
    """Every tag in someone else's text, quoted or not."""
    found = (
        _parsed(name, after.partition(f"</{name}>")[0])
        for name in FORMS
        for after in content.split(f"<{name}>")[1:]
    )
    return [tag for tag in found if isinstance(tag, Tag)]


def arguments_in(text: str) -> Json:
    """Raises ValueError with what is wrong."""
    try:
        value = messages.decode(text.encode("utf-8", "replace")) if text.strip() else {}
    except messages.RpcError as error:
        cause = str(error).removeprefix("Not JSON: ").partition(". ")[0]
        raise ValueError(f"are not valid JSON ({humanize.one_line(cause)})") from None
    if not isinstance(value, dict):
        raise ValueError("are not a JSON object")
    return value


def _parsed(name: str, inside: str) -> Tag | Malformed:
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
        return Tag(values[0], values[1], arguments_in(written))
    except ValueError as error:
        return _malformed(name, f"has <arguments> that {error}")


def _malformed(name: str, fault: str) -> Malformed:
    return Malformed(f"The <{name}> tag {fault}. Write it again, in this form:\n{FORMS[name]}")
