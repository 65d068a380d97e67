"""Find the headings of Markdown, reStructuredText and HTML.

Regular expressions do it in linear time. A full parser is too slow for a whole corpus.
"""

import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from readroom.core import humanize
from readroom.formats import detect, mime

type Found = tuple[int, int, str]  # A heading's offset, level and title.

FRONT_MATTER = re.compile(r"\n\ufeff?(---|\+\+\+)[ \t\r]*\n(?!\s*\n)(?s:.*?)^\1[ \t\r]*$", re.M)
_BLOCK = re.compile(
    r"\n(?:[ \t]*+(?:[-*+] +|\d++[.)] +)?(?P<fence>`{3,}+(?!.*`)|~{3,})"
    r"|[ \ufeff]{0,3}+(?:(?P<marks>#{1,6})[ \t\u3000](?P<title>.*)|(?P<rule>=+|--+)[ \t\r]*$"
    r"|(?P<tag><h[1-6]\b.*)|<!--(?s:.*?)(?:-->|\Z)))",
    re.MULTILINE,
)
_NOT_PARAGRAPH = re.compile(r"\A(?: {4}|\t)|^ *(?:[-*+] |\d+[.)] |[>|]|<(?!a ))", re.MULTILINE)
_INLINE = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])|(?::[\w:]+:)?(?P<ticks>`++)(?P<code>.+?)(?P=ticks)"
    r"|!\[[^\]]*\]\([^)]*\)|\[(?P<link>[^\]]*)\]\([^)]*\)"
    r"|(?<!\w)(?P<marks>\*\*?|_)(?P<emphasis>[^\s*_][^*]*?)(?P=marks)(?!\w)"
    r"|</?(?:a|b|i|em|strong|span|code|small|sup|img|br|Badge)\b[^<>]*>|<!--.*?-->"
    r"|\{(?:[: ]*#|/\*)[^{}]*\}|\s#+\s*$"
)
_UNDERLINED = re.compile(
    r"^(?:([!-/:-@\[-`{-~])\1++[ \t\r]*\n)?(.++)\n(([!-/:-@\[-`{-~])\4++)[ \t\r]*$", re.MULTILINE
)
_ELEMENT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|template)\b.*?(?:</\1|\Z)"
    r"|<h([1-6])\b[^<>]*>((?:(?!</?h[1-6]).)*+)",
    re.DOTALL | re.IGNORECASE,
)
_TAG = re.compile(r"<a\b[^<>]*>\s*(?:[¶#§🔗]|&para;)\s*</a>|<[^<>]*>")
_LONGEST_TITLE = 1000  # With its markup.


class Heading(NamedTuple):
    line: int  # From 1.
    level: int  # From 1.
    title: str  # Without markup.


def headings(text: str, name: str, mime_type: str | None = None) -> list[Heading]:
    """Return a text's headings. Its MIME type, or else its name, tells the syntax."""
    scan = SCANNERS.get(mime.essence(mime_type or "")) or SCANNERS.get(type_by_name(name))
    if scan is _html and not mime_type and not text.lstrip().startswith(("<", "{")):
        scan = _markdown  # A page is converted, and a template is not.
    found, line, done = [], 1, 0
    for offset, level, title in scan(text) if scan else ():
        line, done = line + text.count("\n", done, offset), offset
        found.append(Heading(line, level, title))
    return found


def type_by_name(name: str) -> str:
    """Return the MIME type of the text that a file of this name is served as, or ""."""
    name = detect.inner_name(name.lower()).removesuffix(".txt")  # Sphinx publishes `.rst.txt`.
    return mime.by_name(name) or detect.MARKDOWN * (name.rpartition(".")[2] in detect.ENDINGS)


def plain(title: str) -> str:
    """Return a title without its links, anchors, emphasis, code marks and escapes."""

    def keep(found: re.Match[str]) -> str:
        nested = found["link"] or found["emphasis"]
        return plain(nested) if nested else found["escaped"] or found["code"] or ""

    return _tidy(_INLINE.sub(keep, title[:_LONGEST_TITLE]))


def _tidy(title: str) -> str:
    return humanize.one_line(" ".join(html.unescape(title[:_LONGEST_TITLE]).split()))


def _markdown(text: str) -> Iterator[Found]:
    text = "\n" + text  # A pattern that starts with a literal is searched for far faster.
    front = FRONT_MATTER.match(text)
    done = front.end() if front else 0
    while found := _BLOCK.search(text, done):
        start, end = found.span()
        if fence := found["fence"]:
            closer = re.compile(rf"\n[ \t]*+{fence[0]}{{{len(fence)},}}+[ \t\r]*$", re.MULTILINE)
            end = closed.end() if (closed := closer.search(text, end)) else len(text)
        elif found["marks"] and (title := plain(found["title"])):
            yield start, len(found["marks"]), title
        elif found["tag"]:
            yield from ((start, level, title) for _, level, title in _html(found["tag"]))
        elif found["rule"]:
            above = re.split(r"\n[ \t\r]*(?:\n|\Z)", text[done:start])[-1].lstrip("\r\n")
            if not _NOT_PARAGRAPH.search(above) and (title := plain(above)):
                yield start - len(above) - 1, 1 if "=" in found["rule"] else 2, title
        done = end


def _restructured_text(text: str) -> Iterator[Found]:
    levels: dict[tuple[bool, str], int] = {}  # Styles rank in the order of their first use.
    for found in _UNDERLINED.finditer(text):
        over, title, rule, mark = found.groups()
        is_title = (over == mark or not title[0].isspace()) and re.search(r"[^\W_]", title)
        if is_title and len(rule) >= min(len(title.strip()), 4) and (title := plain(title)):
            yield found.start(), levels.setdefault((over == mark, mark), len(levels) + 1), title


def _html(text: str) -> Iterator[Found]:
    for found in _ELEMENT.finditer(text):
        if found[2] and (title := _tidy(_TAG.sub("", found[3]))):
            yield found.start(), int(found[2]), title


SCANNERS: dict[str, Callable[[str], Iterator[Found]]] = {
    detect.MARKDOWN: _markdown,
    "text/x-rst": _restructured_text,
    "text/html": _html,
}
