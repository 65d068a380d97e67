"""Choose a PDF's headings: those that its bookmarks and tags name, then those set like one."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.formats.documents.pdf.bookmarks import Bookmark, title_key
from readroom.formats.documents.pdf.model import Block, Page, Run

_LONGEST = 120
_NUMBERED = re.compile(
    r"(?i)\d{1,2}(?:\.\d+)*\.?\s+[^\W\d]|[(（]\d+[)）]|第.{1,3}[章節条]|chapter \d"
)
_CAPTION = re.compile(r"(?i)\W?(fig(ure|\.)?|table|example|listing|[図表표]|그림)\s*[\dIVX]+\b")
_NOT_A_TITLE = re.compile(r"^[•●○■◆▪・*\-–©\[]\s|^[a-z]+ |[。、,;]$|…|://|[=<>{}]")


def with_tags(page: pdfium.PdfPage, layer: object, runs: list[Run]) -> list[Run]:
    """Return the runs, with a level on each that the page's structure tree tags as a heading."""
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
    """Give a level to each block that is a heading."""
    weights: Counter[float] = Counter()
    for run in (run for page in pages for run in page.runs):
        weights[run.size] += len(run.text)
    body = max(weights, key=weights.__getitem__, default=0)
    by_type: list[Block] = []
    for index, page in enumerate(pages):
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
    # A size has the level that the file gives to other headings of that size, or else its rank.
    known = {block.size: block.level for page in pages for block in page.blocks if block.level}
    ranks = sorted(
        {round(size) for size in (*known, *(block.size for block in by_type))}, reverse=True
    )
    for block in by_type:
        block.level = known.get(block.size) or min(ranks.index(round(block.size)) + 1, 4)


def _is_set_as_heading(block: Block, following: list[Block], body: float) -> bool:
    """Return whether a block stands out from the body text, and from the text that it leads."""
    text, size = block.text, block.size
    if len(text) >= _LONGEST or size < 0.9 * body or not (size > 1.04 * body or block.is_bold):
        return False
    if (
        _CAPTION.match(text)
        or _NOT_A_TITLE.search(text)
        or not re.search(r"[^\W\d]\s?[^\W\d]", text)
    ):
        return False
    is_numbered, is_large = bool(_NUMBERED.match(text)), size > 1.15 * body
    if not (is_numbered or is_large or block.is_bold) or (text[-1] in ".:：" and not is_large):
        return False
    if is_numbered and is_large:
        return True
    if not following:
        return size > 1.5 * body
    after = following[0]
    # A series in one style is a list, such as of authors or of labels in a diagram.
    if (after.size, after.is_bold) == (size, block.is_bold) and not _NUMBERED.match(after.text):
        return False
    leads_text = any(len(one.text.encode()) > 60 for one in following)
    return size > 1.5 * body or (after.size <= size + 1 and (leads_text or is_numbered))
