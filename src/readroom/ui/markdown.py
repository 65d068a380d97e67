"""Markdown as a tree of plain elements. It has no address in it that a browser could fetch."""

import unicodedata

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from readroom.core.json import Json
from readroom.formats.outline.markup import FRONT_MATTER


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Let asterisks next to CJK text open and close emphasis, as in `**「重要」**な`.

    CommonMark wants a space on the other side of the punctuation, which these scripts do not use.
    """
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 1] or " "
    if state.src[start] == "*" and {*map(unicodedata.east_asian_width, before + after)} & {*"WFH"}:
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.inline.ruler.at("emphasis", _emphasis)


def elements(source: str) -> list[Json | str]:
    """Parse Markdown into nodes: strings, or objects with a `tag` and `children`."""
    top: list[Json | str] = []
    if front := FRONT_MATTER.match("\n" + source):
        inner = front[0].split("\n")[2:-1]
        top.append({"tag": "pre", "children": ["\n".join(inner)]})
        source = "\n" * (len(inner) + 1) + source[front.end() - 1 :]  # Lines keep their numbers.
    _add_tokens(_PARSER.parse(source), [top])
    return top


def _add_tokens(tokens: list[Token], stack: list[list[Json | str]]) -> None:
    for token in tokens:
        siblings = stack[-1]
        if token.hidden:
            continue
        if token.nesting < 0:
            stack.pop()
        elif token.nesting > 0:
            stack.append([])
            attributes = {"title": token.attrGet("href"), "start": token.attrGet("start")}
            line = {"line": token.map[0] + 1} if token.map else {}
            siblings.append({"tag": token.tag, "children": stack[-1], **attributes, **line})
        elif token.type == "inline":
            _add_tokens(token.children or [], stack)
        else:
            siblings.append(_leaf(token))


def _leaf(token: Token) -> Json | str:
    if token.type == "image":
        label = f"[picture: {token.content}]" if token.content else "[picture]"
        return {"tag": "a", "title": token.attrGet("src"), "children": [label]}
    if token.type == "softbreak":
        return "\n"
    if not token.tag:
        return token.content
    tag = "pre" if token.block and token.content else token.tag
    return {"tag": tag, "children": [token.content]}
