"""Split a text into passage-sized spans, and choose which sentences of a span to show."""

import re
from collections.abc import Callable, Iterator

from readroom.formats.outline import prose
from readroom.search.ranking import terms

_BREAKS = ("\n#", "\n\n", "\n\r\n", "\n", "。", ". ", ",", " ")  # The best first.
_FENCE = "```"
_RULE = re.compile(r"\|[ :|]*-[ :|-]*\r?$")  # Under a table's header.
_RULE_LINE = re.compile(rf"\n{_RULE.pattern}", re.MULTILINE)
_CODE = r"^[ \t]*```(?s:.*?)(?:```.*\n?|\Z)"
_CODE_OR_LINE = re.compile(rf"{_CODE}|.+\n?", re.MULTILINE)
_CODE_OR_PARAGRAPH = re.compile(
    rf"{_CODE}|.+(?:\n[ >]*(?!```|\d+\. ):?[\w(\[`].*)*\n?", re.MULTILINE
)
_FRONT_MATTER = re.compile(r"---\r?\n(?s:.*?)\n---\s+(?=\S)")
_SENTENCE_END = re.compile(r"(?<=[.!?]\s)(?<!\d\. )(?=[^a-z\s])|(?<=[。！？])(?![」）\r\n])")
_ESCAPE = re.compile(r"(`[^`\n]*`)|\\([-.()_*#+\[\]!])")
_RST_MARKUP = re.compile(r"^(?:([=~^*#+-])\1{2,}|\.\. _.*:)\r?\n", re.MULTILINE)  # Rules, labels.
_WINDOW = 300  # Longer sentences and lines are shown in parts.


def spans(text: str, start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut a part of a text into spans of about `size`, between paragraphs where it can."""
    while end - start > size * 3 // 2:
        low, high = start + size // 3, start + size
        for mark in _BREAKS:
            if (at := text.rfind(mark, low, high)) >= 0:
                high = at + len(mark.rstrip("#"))
                break
        if text.count(_FENCE, start, high) % 2:
            closing = text.find(f"{_FENCE}\n", high, min(end, high + size))
            high = closing + len(_FENCE) + 1 if closing >= 0 else high
        yield start, high
        start = high
    if start < end:
        yield start, end


def excerpt(
    text: str, name: str, start: int, end: int, size: int, weigh: Callable[[str], float]
) -> str:
    """Return an excerpt of about `size` characters: a span's best sentences and their neighbours.

    Sentences keep their order, with "…" at each gap. A table row is preceded by its header row.
    """
    in_code = text.count(_FENCE, 0, start) % 2 == 1
    is_markdown = name.lower().endswith((".md", ".mdx", ".markdown"))
    if is_markdown and not start and (metadata := _FRONT_MATTER.match(text, 0, end)):
        start = metadata.end() if weigh(text[metadata.end() : end]) else 0
    span, is_rst = f"{_FENCE}\n" * in_code + text[start:end], prose.is_rst(text, name)
    blocks = _CODE_OR_PARAGRAPH if is_markdown or is_rst else _CODE_OR_LINE
    span = _RST_MARKUP.sub("", span) if is_rst else span
    units = list(_units(blocks.findall(span), size, is_markdown))
    own = [0, *(weigh(unit) for unit in units), 0]
    # An answer often follows the sentence that has the question's words.
    worth = [own[at + 1] + 0.4 * own[at] + 0.2 * own[at + 2] for at in range(len(units))]
    chosen: set[int] = set()
    top = worth.index(max(worth)) if units else 0
    for at in sorted(range(len(units)), key=lambda at: (-worth[at], abs(at - top))):
        if not chosen or len(units[at]) <= size:
            chosen.add(at)
            size -= len(units[at])
        elif worth[at] < worth[top] / 2:
            break
    shown: list[str] = []
    header = _header(text, name, start)
    for at, unit in enumerate(units):
        if at + 1 < len(units) and _RULE.match(units[at + 1]):
            header = unit
        elif at in chosen and not _RULE.match(unit):
            if shown and at - 1 not in chosen and not header:
                shown.append("…\n" if shown[-1].endswith("\n") else "… ")
            if header and (unit.startswith("|") or not header.startswith("|")):
                shown.append(header if not shown or shown[-1].endswith("\n") else "\n" + header)
                header = ""
            shown.append(unit)
    return "".join(shown).replace("\r\n", "\n").strip("\n").rstrip()


def plain(text: str) -> str:
    """Drop the link targets, anchors and escapes of Markdown prose."""
    return _ESCAPE.sub(lambda m: m[1] or m[2], terms.without_targets(text))


def _units(blocks: list[str], size: int, is_markdown: bool) -> Iterator[str]:
    """Yield the code blocks, table rows and sentences of a text, each with its line break."""
    for block in blocks:
        if block.lstrip().startswith(_FENCE):
            pieces = [block] if len(block) <= size * 3 // 2 else block.splitlines(keepends=True)
        else:
            block = plain(block) if is_markdown and not block.startswith("    ") else block
            pieces = [block] if block.startswith("|") else _SENTENCE_END.split(block)
        for piece in filter(str.strip, pieces):
            if len(piece) <= size or (piece is block and _FENCE in piece[:80]):
                yield piece
            else:
                yield from (piece[low:high] for low, high in spans(piece, 0, len(piece), _WINDOW))


def _header(text: str, name: str, start: int) -> str:
    """Return the header of the table in which a span starts, or "" if it starts in none."""
    if start and name.lower().endswith((".csv", ".tsv")):
        return text[:_WINDOW].partition("\n")[0] + "\n"
    if not text.startswith("|", start):
        return ""
    block = max(0, text.rfind("\n\n", 0, start), text.rfind("\n\r\n", 0, start))
    rules = [found.start() for found in _RULE_LINE.finditer(text, block, start + _WINDOW)]
    if not (rule := max((at for at in rules if at < start), default=0)):
        return ""
    return text[text.rfind("\n", 0, rule) + 1 : rule][:_WINDOW] + "\n"
