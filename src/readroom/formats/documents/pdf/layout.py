"""Group a PDF page's text runs into paragraphs and tables, in reading order.

A search works on lines, so a sentence that the page wrapped must become one line again.
"""

import itertools
import re
from collections.abc import Iterator

from readroom.formats.documents.pdf import columns, grids, lines, tables
from readroom.formats.documents.pdf.model import Block, Page, Rule, Run

GAP = "  "
"""For a wide gap outside a table. A bar would change the meaning of an aligned code listing."""

_STARTS_ITEM = re.compile(rf"[{lines.BULLETS}・※①-⑳]|[-*–] |\d+[.)] |[(（]\d+[)）]|\[\d+] ").match
_ENDS_SENTENCE = re.compile(r"[.!?:。」]$").search
_IS_CODE = re.compile(r"[{}\\]$|\);$|^\S+ ?= ?\S|^\d{4}-\d\d-\d\d[ T]\d\d:").search


def blocks(page: Page) -> list[Block]:
    ruled, runs = grids.find(page)
    placed = {_outline(table): table for table in ruled}
    level = [run for run in runs if not run.is_vertical]
    found = list(_flow([*level, *placed], placed, page.horizontal_rules))
    # Vertical lines are read from the right, as level ones are if the page is turned.
    upright = [run for run in runs if run.is_vertical]
    if vertical := list(_flow([_turned(run) for run in upright], {}, None)):
        for block in vertical:
            block.runs = [_turned(run, back=True) for run in block.runs]
        if len(page.vertical_rules) > 4 and len(upright) > len(level):  # A table of vertical text.
            vertical.append(Block("", [], "note"))
        top = max(run.top for run in upright)
        below = (n for n, block in enumerate(found) if block.runs and block.runs[0].y < top)
        at = next(below, len(found))
        found[at:at] = vertical
    for block in found:
        if block.kind == "note":
            block.text = f"[The layout above is uncertain. ?page={page.number} shows it.]"
    return found


def _flow(runs: list[Run], placed: dict[Run, Block], rules: list[Rule] | None) -> Iterator[Block]:
    """Yield the paragraphs and tables that text runs form. If `rules` is None, find no tables."""
    paragraph: list[Run] = []
    was_full = False
    for region in columns.split(runs):
        parts: list[Run | Block] = []
        for part in region if rules is None else tables.find(region, rules):
            if isinstance(part, Block):
                parts.append(part)
                continue
            if words := [run for run in part if run.text != lines.TABLE]:
                parts.append(lines.merge(words, _line_text(words)))
            parts += (placed[run] for run in part if run.text == lines.TABLE)
        for index, one in enumerate(parts):
            near = [run for run in parts[max(index - 5, 0) : index + 4] if isinstance(run, Run)]
            if paragraph and not (
                isinstance(one, Run)
                and _reads_on(paragraph[-1], one)
                and (
                    _wraps(paragraph, one, near)
                    if index
                    else was_full and _turns(paragraph[-1], one)
                )
            ):
                yield _paragraph(paragraph)
                paragraph = []
            if isinstance(one, Run):
                paragraph.append(one)
                was_full = _room(one, near) < 3
            else:
                yield one
    if paragraph:
        yield _paragraph(paragraph)


def _line_text(words: list[Run]) -> str:
    """Join a line's text runs. Narrow, even gaps are taken as the spaces of justified prose."""
    gaps = [(b.left - a.right) / a.size for a, b in itertools.pairwise(words)]
    is_prose = max(gaps, default=0) < 1.2 or (
        len(gaps) > 2 and max(gaps) < min(2.5, 1.8 * min(gaps))
    )
    return lines.join(words) if is_prose else GAP.join(r.text for r in words)


def _reads_on(line: Run, following: Run) -> bool:
    """Return whether two lines' fonts and wording allow them to be in the same paragraph."""
    return (
        abs(following.size - line.size) <= line.size * 0.12
        and line.level == following.level
        and (line.is_bold == following.is_bold or following.text[0].islower())
        and not _STARTS_ITEM(following.text)
        and not any(GAP in one.text or _IS_CODE(one.text) for one in (line, following))
        and not line.text.endswith("。")
        and "…" not in line.text[-8:]
    )


def _wraps(paragraph: list[Run], following: Run, near: list[Run]) -> bool:
    """Return whether the paragraph's last line ended only because it reached the margin."""
    line, start = paragraph[-1], following.text[0]
    if not 0.5 < (line.y - following.y) / line.size < (2.6 if start.islower() else 2.2):
        return False
    if len(paragraph) > 1 and 0 < 1.3 * (paragraph[-2].y - line.y) < line.y - following.y:
        return False
    if following.left > line.right or following.right < line.left:
        return False
    if line.text[-1] == "-" and line.text[-2:-1].isalnum():
        return True
    if lines.is_wide(line.text) or lines.is_wide(start):
        word = 0 if lines.is_wide(start) else lines.ems(following.text.split(" ", 1)[0][:20])
        return lines.ems(line.text) >= 10 and _room(line, near) < 1.6 + word
    room = _room(line, near) - lines.ems(following.text.split(" ", 1)[0][:20])
    if start.islower() and not line.text[-1].isdigit():
        return line.text.count(" ") > 1 and room < max(1.6, lines.ems(line.text) / 4)
    # Lines that end in a number or a full stop may be records, one to a line.
    is_record = line.text[-1] in ".;0123456789" and (
        len(paragraph) == 1 or following.left > line.left + 2
    )
    is_record &= not (start.islower() and following.text.split()[0] != line.text.split()[0])
    return line.text.count(" ") > 3 and room < 1.6 and not is_record


def _turns(line: Run, following: Run) -> bool:
    """Return whether a sentence continues from the bottom of one column to the top of the next."""
    start = following.text[0]
    is_open = not _ENDS_SENTENCE(line.text) and lines.ems(line.text) >= 10
    return is_open and bool(start.islower() or lines.is_wide(start))


def _room(line: Run, near: list[Run]) -> float:
    """Return the distance in ems from a line's end to the right margin of the nearby lines."""
    rights = (other.right for other in near if other.left < line.right)
    return (max(rights, default=line.right) - line.right) / line.size


def _paragraph(printed: list[Run]) -> Block:
    return Block(lines.unwrap(line.text for line in printed), printed)


def _outline(table: Block) -> Run:
    first = lines.merge(table.runs, lines.TABLE)
    top = max(run.top for run in table.runs)
    return first._replace(top=top, bottom=top - first.size, is_vertical=False)


def _turned(run: Run, back: bool = False) -> Run:
    if back:
        return run._replace(left=run.bottom, right=run.top, bottom=-run.right, top=-run.left)
    return run._replace(left=-run.top, right=-run.bottom, bottom=run.left, top=run.right)
