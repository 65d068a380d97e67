"""Detect a PDF's headings: first from its bookmarks and structure tags, then from typography."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.formats.documents.pdf import lines
from readroom.formats.documents.pdf.bookmarks import Bookmark, title_key
from readroom.formats.documents.pdf.model import Block, Page, Run

_LONGEST = 120
_NUMBERED = re.compile(
    r"(?i)\d{1,2}(?:\.\d+)*\.?\s+[^\W\d]|[(（]\d+[)）]|第.{1,3}[章節条]|chapter \d"
)
_CAPTION = re.compile(r"(?i)\W*(fig(ure|\.)?|table|example|listing|[図表표]|그림)\s*[\dIVX]+\b")
_NOT_A_TITLE = re.compile(r"^[•●○■◆▪・*\-–©\[]\s|^[a-z]+ |[。、,;]$|…|://|[=<>{}]")
_TITLE_CASE = re.compile(r"(?:[A-Z\d]\S* (?:[a-z]{1,4} )*)+[A-Z]\S*").fullmatch
_ITALIC = re.compile(rb"(?i)italic|oblique|(cm|sf)ti|(?-i:It)$").search


def with_italics(layer: object, run: Run) -> Run:
    """Return a text run, with `is_italic` set if it is in title case and an italic font."""
    if len(run.text) >= _LONGEST or not _TITLE_CASE(run.text):
        return run
    name = ctypes.create_string_buffer(200)
    for index in (run.start, run.start + len(run.text) - 1):
        raw.FPDFText_GetFontInfo(layer, index, name, len(name), None)
        if not _ITALIC(name.value):
            return run
    return run._replace(is_italic=True)


def with_tags(page: pdfium.PdfPage, layer: object, runs: list[Run]) -> list[Run]:
    """Return the text runs, with a level on each that the structure tree tags as a heading."""
    tree = raw.FPDF_StructTree_GetForPage(page)
    tops = (
        raw.FPDF_StructTree_GetChildAtIndex(tree, n)
        for n in range(raw.FPDF_StructTree_CountChildren(tree))
    )
    levels = dict(pair for top in tops for pair in _tagged(top, 0))
    raw.FPDF_StructTree_Close(tree)

    def level(run: Run) -> int:
        drawn = raw.FPDFText_GetTextObject(layer, run.start)
        return levels.get(raw.FPDFPageObj_GetMarkedContentID(drawn), 0)

    return [run._replace(level=level(run)) for run in runs] if levels else runs


def _tagged(element: object, level: int) -> Iterator[tuple[int, int]]:
    """Yield the id and level of each piece of content that is inside a heading element."""
    name = (ctypes.c_ushort * 8)()
    raw.FPDF_StructElement_GetType(element, name, ctypes.sizeof(name))
    if found := re.match(r"(?:H([1-6])?|Title)\0", "".join(map(chr, name))):
        level = int(found[1] or 1)
    for index in range(raw.FPDF_StructElement_CountChildren(element)):
        if child := raw.FPDF_StructElement_GetChildAtIndex(element, index):
            yield from _tagged(child, level)
        elif level and (id := raw.FPDF_StructElement_GetChildMarkedContentID(element, index)) >= 0:
            yield id, level


def assign_levels(pages: list[Page], bookmarks: dict[int, list[Bookmark]]) -> None:
    """Set the heading level of each text block that is a heading."""
    weights: Counter[float] = Counter()
    for run in (run for page in pages for run in page.runs):
        weights[run.size] += len(run.text)
    body = max(weights, key=weights.__getitem__, default=0)
    by_type: list[Block] = []
    for index, page in enumerate(pages):
        page.blocks = _regrouped(page.blocks, body)
        blocks = [block for block in page.blocks if block.kind in ("text", "table")]
        short = [one for one in blocks if one.kind == "text" and len(one.text) < _LONGEST]
        for block in short:
            block.level = min(run.level for run in block.runs)
        for mark in bookmarks.get(index, ()):
            if named := [one for one in short if title_key(one.text) == title_key(mark.title)]:
                max(named, key=lambda one: (one.size, one.is_bold)).level = mark.level
        by_type += (
            block
            for at, block in enumerate(blocks)
            if block.kind == "text"
            and not block.level
            and _is_set_as_heading(block, blocks[at + 1 : at + 4], body)
        )
    # Words that recur in the margins are a running header, unless they are as large as a title.
    outer = [
        (block, re.sub(r"[\d\s]", "", block.text))
        for page in pages
        for block in page.blocks
        if block.runs and abs(block.runs[0].y - page.height / 2) > 0.38 * page.height
    ]
    counts = Counter(words for _, words in outer)
    title = max(1.4 * body, 13)
    running = {id(block) for block, words in outer if counts[words] > 1 and block.size < title}
    by_type = [block for block in by_type if id(block) not in running]
    # A size has the level that the file gives to other headings of that size, or else its rank.
    known = {block.size: block.level for page in pages for block in page.blocks if block.level}
    ranks = sorted(
        {round(size) for size in (*known, *(block.size for block in by_type))}, reverse=True
    )
    for block in by_type:
        block.level = known.get(block.size) or min(ranks.index(round(block.size)) + 1, 4)


def _regrouped(blocks: list[Block], body: float) -> list[Block]:
    """Split a numbered heading from the paragraph below, and join the lines of a large title."""
    found: list[Block] = []
    for block in blocks:
        if block.kind == "text":
            first, *rest = block.runs
            is_larger = rest and first.size > 1.04 * rest[-1].size
            if is_larger and _NUMBERED.match(first.text) and block.text.startswith(first.text):
                found.append(Block(first.text, [first]))
                block = Block(block.text[len(first.text) :].lstrip(), rest)
            elif above := [
                one for one in found[-2:] if first.size > 1.4 * body and _goes_on(one, first)
            ]:
                above[-1].text += " " * (not lines.is_wide(block.text[0])) + block.text
                above[-1].runs += block.runs
                continue
        found.append(block)
    return found


def _goes_on(block: Block, line: Run) -> bool:
    if block.kind != "text" or _NUMBERED.match(line.text):
        return False
    last = block.runs[-1]
    is_under = 0 < last.y - line.y < 1.5 * line.size and line.left < last.right
    return is_under and (last.size, last.is_bold, last.level) == (
        line.size,
        line.is_bold,
        line.level,
    )


def _is_set_as_heading(block: Block, following: list[Block], body: float) -> bool:
    """Return whether a block's font stands out from the body text and from the next block."""
    text, size = block.text, block.size
    if re.fullmatch(r"[IVX]+\. [A-Z &-]{4,60}", text):  # Small capitals are no larger or bolder.
        return True
    is_emphatic = block.is_bold or all(run.is_italic for run in block.runs)
    if len(text) >= _LONGEST or size < 0.9 * body or not (size > 1.04 * body or is_emphatic):
        return False
    if (
        _CAPTION.match(text)
        or _NOT_A_TITLE.search(text)
        or not re.search(r"[^\W\d]\s?[^\W\d]", text)
    ):
        return False
    is_numbered, is_large = bool(_NUMBERED.match(text)), size > 1.15 * body
    if not (is_numbered or is_large or is_emphatic) or (text[-1] in ".:：" and not is_large):
        return False
    if is_numbered and is_large:
        return True
    if not following:
        return size > 1.5 * body
    after = following[0]
    # A series in one style is a list, such as of authors or of labels in a diagram.
    if _style(after) == _style(block) and not _NUMBERED.match(after.text):
        return False
    leads_text = sum(len(one.text.encode()) for one in following) > 80
    return size > 1.5 * body or (after.size <= size + 1 and (leads_text or is_numbered))


def _style(block: Block) -> tuple[float, bool, bool]:
    return block.size, block.is_bold, block.runs[0].is_italic
