"""Find tables drawn with ruling lines. Where lines are missing, gaps in the text divide cells."""

import bisect
import itertools
from collections.abc import Iterator

from readroom.formats.documents import markdown
from readroom.formats.documents.pdf import lines, tables
from readroom.formats.documents.pdf.lines import Line
from readroom.formats.documents.pdf.model import Block, Page, Rule, Run

_SLACK = 3  # Rules this near to each other meet, or are one double rule.
_MAX_RULES = 2000  # More make a drawing.


def find(page: Page) -> tuple[list[Block], list[Run]]:
    """Return a page's tables that have ruling lines, and the text runs outside those tables."""
    found, runs = [], page.runs
    for xs, ys in sorted(_grids(page), key=lambda grid: grid[1][-1] - grid[1][0]):
        for bands in _parts(page, xs, ys, runs):
            if table := _table(page, xs, bands):
                found.append(table)
                used = set(table.runs)
                runs = [run for run in runs if run not in used]
    return found, runs


def _grids(page: Page) -> Iterator[tuple[list[float], list[float]]]:
    """Yield the x and y positions of each group of ruling lines that intersect."""
    if len(page.horizontal_rules) + len(page.vertical_rules) > _MAX_RULES:
        return
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for level in page.horizontal_rules:
        met = {
            upright
            for upright in page.vertical_rules
            if level.low - _SLACK < upright.at < level.high + _SLACK
            and upright.low - _SLACK < level.at < upright.high + _SLACK
        }
        if met:
            joined = [group for group in groups if not met.isdisjoint(group[0])]
            groups = [group for group in groups if met.isdisjoint(group[0])]
            levels = [level, *(rule for _, rules in joined for rule in rules)]
            groups.append((met.union(*(rules for rules, _ in joined)), levels))
    for uprights, levels in groups:
        xs, ys = _positions(list(uprights), levels), _positions(levels, list(uprights))
        if len(xs) > 2 and len(ys) > 1:
            yield xs, ys


def _positions(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    ends = min(rule.low for rule in crossing), max(rule.high for rule in crossing)
    every = sorted([*ends, *(rule.at for rule in rules)])
    return every[:1] + [b for a, b in itertools.pairwise(every) if b - a > _SLACK]


def _parts(
    page: Page, xs: list[float], ys: list[float], runs: list[Run]
) -> Iterator[list[list[Line]]]:
    """Yield each table in a grid, with its text lines grouped between horizontal ruling lines.

    A title, a note or prose that shares the frame is left out.
    """
    inside: list[list[Run]] = [[] for _ in range(len(ys) + 1)]
    for run in runs:
        if xs[0] < run.x < xs[-1]:
            inside[bisect.bisect(ys, run.y)].append(run)
    part: list[list[Line]] = []
    undivided: list[list[Line]] = []
    for band in filter(None, map(lines.group, reversed(inside[1:-1]))):
        y = band[len(band) // 2][0].y
        is_divided = lines.is_ruled(page.vertical_rules, xs[0] + 6, xs[-1] - 6, y)
        if is_divided or 2 * sum(len(lines.phrases(line)) > 1 for line in band) > len(band):
            part, undivided = [*part, *undivided, band], []
        elif len(band) > 3:
            yield part
            part, undivided = [], []
        elif part:
            undivided.append(band)
    # Often only the head of a table is boxed.
    below = [lines.phrases(line) for line in lines.group(inside[0])]
    if 0 < len(part) < 4 and below and not undivided and ys[0] - below[0][0].top < 15:
        body = lines.group(inside[0])[: tables.extent(below, 0)]
        rules, middle = page.vertical_rules, body[len(body) // 2][0].y
        is_numeric = sum(len(one) > 1 and bool(tables.is_number(one[-1].text)) for one in body) > 1
        if is_numeric and not lines.is_ruled(rules, xs[0] + 6, xs[-1] - 6, middle):
            part.append(body)
    yield part


def _table(page: Page, xs: list[float], bands: list[list[Line]]) -> Block | None:
    printed = [line for band in bands for line in band]
    edges = [one for pair in itertools.pairwise(xs) for one in _subcolumns(pair, printed)]
    rows: list[tables.Row] = []
    for band in bands:
        placed = [_cells(line, edges) for line in band]
        if _has_records(placed, len(bands)):
            rows += tables.rows(placed, [])
        else:
            rows.append([list(itertools.chain(*cell)) for cell in zip(*placed, strict=True)])
    counts = [sum(map(bool, row)) for row in rows]
    if sum(count > 1 for count in counts) < 2 or sum(counts) < len(rows) * len(edges) / 10:
        return None  # A chart or a diagram.
    texts = [tables.texts(row, edges) for row in rows]
    heights = [_height(row) for row in rows]
    borders = [
        [lines.is_ruled(page.horizontal_rules, low, high, sum(edge) / 2) for edge in edges]
        for high, low in itertools.pairwise(heights)
    ]
    # Rows that no rule divides, or none between two of their numbers, have no merged cells.
    numbers = [[bool(tables.is_number(text)) for text in row] for row in texts]
    apart = [
        not any(border) or (True, True, False) in zip(*pair, border, strict=True)
        for border, pair in zip(borders, itertools.pairwise(numbers), strict=True)
    ]
    for at in range(len(edges)):
        starts = [n for n, border in enumerate(borders, 1) if border[at] or apart[n - 1]]
        for start, end in itertools.pairwise([0, *starts, len(rows)]):
            _merge_down([row[at] for row in rows[start:end]], texts[start:end], at)
    for number, (row, y) in enumerate(zip(texts, heights, strict=True)):
        _merge_across(
            page, row, edges, y, is_header=number < 2 and not any(map(tables.is_number, row))
        )
    return tables.block(texts, printed)


def _subcolumns(column: tables.Column, printed: list[Line]) -> list[tables.Column]:
    """Split a table column in two or more if most of its lines have numbers separated by gaps."""
    left, right = column
    inside = ([run for run in line if left < run.x < right] for line in printed)
    filled = [lines.phrases(line) for line in inside if line]
    divided = [line for line in filled if any(tables.is_number(run.text) for run in line[1:])]
    if len(divided) < max(2, len(filled) / 2):
        return [column]
    gaps = ((a[1] + b[0]) / 2 for a, b in itertools.pairwise(tables.columns(divided)))
    return list(itertools.pairwise([left, *gaps, right]))


def _cells(line: Line, edges: list[tables.Column]) -> tables.Row:
    row: tables.Row = [[] for _ in edges]
    for run in line:
        # Text that overflows its cell belongs where it starts.
        x = min(run.x, run.left + run.size)
        row[max(bisect.bisect(edges, (x,)) - 1, 0)].append(run)
    return row


def _has_records(band: list[tables.Row], bands: int) -> bool:
    """Return whether the text between two ruling lines is several rows, not one wrapped row."""
    filled = [line for line in band if sum(map(bool, line)) > 1]
    numbers = [
        sum(
            bool(tables.is_number(cell[-1].text)) and cell[-1].text[0] != "("
            for cell in column
            if cell
        )
        for column in zip(*filled, strict=True)
    ]
    stacks, labels = sum(count > 1 for count in numbers), sum(bool(line[0]) for line in filled)
    if stacks:
        return stacks > 2 or labels > 1 or len(filled) > 3
    is_full = len(band[0]) > 2 and all(map(all, band))  # Cells seldom all wrap alike.
    return bands < 3 and labels > (2 if is_full else 3)


def _height(row: tables.Row) -> float:
    """Return a y coordinate inside a table row, even if some of its cells span other rows."""
    heights = sorted(cell[len(cell) // 2].y for cell in row if cell)
    return heights[len(heights) // 2]


def _merge_down(cells: list[list[Run]], texts: list[list[str]], at: int) -> None:
    """Join the texts of vertically merged cells, unless the cells look like separate values."""
    filled = [row[at] for row, cell in zip(texts, cells, strict=True) if cell]
    is_wrapped = all(one[0].islower() or one[0] == "(" or lines.is_wide(one) for one in filled[1:])
    if (
        len(cells) > 1
        and filled
        and (is_wrapped or len(cells) == 2)
        and (len(filled) == 1 or not any(map(tables.is_number, filled)))
    ):
        text = texts[0][at] = lines.unwrap(filled)
        for row in texts[1:]:
            row[at] = "↑" if at and tables.is_number(text) else markdown.repeated(text)


def _merge_across(
    page: Page, row: list[str], edges: list[tables.Column], y: float, is_header: bool
) -> None:
    """Move the text of horizontally merged cells to the first cell, and put "←" in the others."""
    rules = page.vertical_rules
    starts = [n for n, (x, _) in enumerate(edges) if n and lines.is_ruled(rules, x - 5, x + 5, y)]
    for start, end in itertools.pairwise([0, *starts, len(row)] if starts else []):
        filled = [text for text in row[start:end] if text not in ("", markdown.MERGED_LEFT)]
        if len(filled) == 1 and (is_header or markdown.MERGED_LEFT in row[start:end]):
            row[start:end] = filled + [markdown.MERGED_LEFT] * (end - start - 1)
