"""Convert a web page to Markdown, without its scripts, styles and menus."""

import base64
import functools
import re
from collections.abc import Mapping
from html import unescape

import html_to_markdown as library

from readroom.formats import encodings
from readroom.formats.documents import markdown

_CHARSET = re.compile(rb"""(?i)<(?:meta\s[^<>]*charset|\?xml[^<>]*encoding)\s*=["'\s]*([\w-]+)""")
_TITLE = re.compile(r"(?i)<title\b[^<>]*>([^<]*)")
_NOT_MARKUP = re.compile(r"(?is)<(script|style|pre|code|textarea)\b.*?(?:</\1|\Z)")
# Jinja and its like, JSP, ERB, PHP, and the attributes of Vue, Angular and Thymeleaf.
_TEMPLATE = re.compile(
    r"\{[{%]|<%|<\?php|\s(?:v-(?:if|for|bind|model)|\*?ng-?(?i:if|for|app)|th:\w+)\b"
)
_KEEPS_LINES = re.compile(r"(?i)style=[^<>]{0,500}white-space:\s*pre")
_WIDE = "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f]"
_WIDE_BREAK = re.compile(rf"(?is)(<pre\b.*?(?:</pre|\Z))|(?<={_WIDE})\r?\n\s*(?={_WIDE})")
_MENUS = ["nav", "[role=navigation]"]
# Bold and italic marks would split a phrase, or a secret from its name.
_UNMARKED = ["b", "strong", "i", "em", "u", "mark"]
_LINK = re.compile(r"\[[^\[\]]*\]\([^()]*\)")
_ESCAPE = re.compile(r"(?s)(?P<code>(?P<ticks>`++).*?(?P=ticks))|\\(?P<escaped>[!\"$-/:-@\[-`{}~])")
_PICTURE = re.compile(r"!\[([^\[\]]*)\]\(<?([^\s()<>]+)>?(?: \"[^\"\n]*\")?\)")


def write(data: bytes, out: markdown.Writer) -> None:
    """Convert HTML to Markdown in `out`, declining a template or a page with only scripts."""
    source = decode(data)
    is_page = "\0" not in source and not _TEMPLATE.search(_NOT_MARKUP.sub("", source))
    if is_page and (text := to_markdown(source, out)):
        out.extend([title(source, text), text])
    else:
        out.is_declined = True


def decode(data: bytes, label: str | None = None) -> str:
    declared = _CHARSET.search(data, 0, 64 * 1024)
    return encodings.decode_labelled(data, label or (declared[1].decode() if declared else None))


def title(source: str, text: str) -> str:
    """Return an HTML page's title as a heading, or "" if `text` already has that heading."""
    found = " ".join(unescape(tag[1]).split()) if (tag := _TITLE.search(source)) else ""
    return "" if f"# {found}\n" in f"{text}\n" else markdown.heading(1, found)


def to_markdown(source: str, out: markdown.Writer, files: Mapping[str, bytes] | None = None) -> str:
    """Convert HTML to Markdown. `files` maps URLs to the pictures that were saved with the page."""

    def picture(found: re.Match[str]) -> str:
        head, _, encoded = found[2].partition(",")
        if files and found[2] in files:
            return out.picture(lambda: files[found[2]], found[1], found[2])
        if re.fullmatch(r"data:image/\w+;base64", head):
            return out.picture(functools.partial(base64.b64decode, encoded), found[1])
        is_inline = head.startswith("data:")  # An SVG, which without text is only an icon.
        return (found[1] and markdown.marker("Drawing", found[1])) if is_inline else found[0]

    text = _convert(source, [])
    if re.search(r"(?i)<nav\b|role=.?navigation", source):
        # A menu is mostly links. One that is left open, or is misused, holds the page's prose.
        shorter = _convert(source, _MENUS)
        text = shorter if 2 * _prose_length(shorter) > _prose_length(text) else text
    text = _PICTURE.sub(picture, text)
    return _ESCAPE.sub(lambda found: found["code"] or found["escaped"], text).strip()


def _prose_length(text: str) -> int:
    return len("".join(re.findall(r"[^\W\d]+", _LINK.sub("", text))))


def _convert(source: str, excluded: list[str]) -> str:
    # A paragraph is one line, wherever its source wraps, so that a search finds any phrase in it.
    if unwraps := not _KEEPS_LINES.search(source):
        source = _WIDE_BREAK.sub(r"\1", source)
    options = library.ConversionOptions(
        wrap=unwraps,
        wrap_width=len(source) + 80,
        bullets="-",
        br_in_tables=True,
        compact_tables=True,
        extract_metadata=False,
        hidden_content="all",  # Tabs and folded sections are hidden until they are clicked.
        sup_symbol="^",
        strip_tags=_UNMARKED,
        exclude_selectors=excluded,
        preprocessing=library.PreprocessingOptions(enabled=False),  # It drops forms and sidebars.
    )
    return library.convert(source, options).content or ""
