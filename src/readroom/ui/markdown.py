"""Markdown as a tree of plain elements. It has no address in it that a browser could fetch."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

from readroom.core.json import Json

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def elements(source: str) -> list[Json | str]:
    """An element is text, or a `tag` with `children`, and perhaps a `title` or a `start`."""
    top: list[Json | str] = []
    _add(_PARSER.parse(source), [top])
    return top


def _add(tokens: list[Token], open_lists: list[list[Json | str]]) -> None:
    for token in tokens:
        here = open_lists[-1]
        if token.hidden:
            continue
        if token.nesting < 0:
            open_lists.pop()
        elif token.nesting > 0:
            open_lists.append([])
            about = {"title": token.attrGet("href"), "start": token.attrGet("start")}
            here.append({"tag": token.tag, "children": open_lists[-1], **about})
        elif token.type == "inline":
            _add(token.children or [], open_lists)
        else:
            here.append(_leaf(token))


def _leaf(token: Token) -> Json | str:
    if token.type == "image":
        label = f"[picture: {token.content}]" if token.content else "[picture]"
        return {"tag": "a", "title": token.attrGet("src"), "children": [label]}
    if token.type == "softbreak":
        return "\n"
    if not token.tag:
        return token.content
    return {
        "tag": "pre" if token.block and token.content else token.tag,
        "children": [token.content],
    }
