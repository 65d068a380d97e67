"""Markdown as a tree of plain elements. It has no address in it that a browser could fetch."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

from readroom.core.json import Json

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def elements(source: str) -> list[Json | str]:
    """Parse Markdown into nodes: strings, or objects with a `tag` and `children`."""
    top: list[Json | str] = []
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
            siblings.append({"tag": token.tag, "children": stack[-1], **attributes})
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
