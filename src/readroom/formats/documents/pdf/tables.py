"""Find borderless tables from aligned gaps, and arrange any table's text in rows and columns."""

import bisect
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator

from readroom.formats.documents import markdown
from readroom.formats.documents.pdf import lines
from readroom.formats.documents.pdf.lines import Line
from readroom.formats.documents.pdf.model import Block, Page, Rule, Run

type Row = list[list[Run]]  # The runs of each cell.
type Column = tuple[float, float]  # Its left and right edges.

_NUMBER = r"[-–−+<>(\[$€£¥▲△ ]*\.?\d[\d.,/: ]*[%)\]*円 ]*"
is_number = re.compile(rf"{_NUMBER}(?:(?<= )[-–~] {_NUMBER})?").fullmatch  # Or a range of them.
_IS_CODE = re.compile(r"[;{}]$|^(=|:=|//|/\*|# \w)").search
_MAX_COLUMNS = 200


def find(printed: list[Line], rules: list[Rule]) -> Iterator[Line | Block]:
    """Yield a region's text lines, replacing the lines of each table with one `Block`."""
    index = 0
    while index < len(printed):
        end = extent(printed, index) if len(printed[index]) > 1 else index + 1
        part, index = printed[index:end], end
        divided = [line for line in part if len(line) > 1]
        runs = [run for line in divided for run in line]
        if len(divided) < 2 or _is_code_or_prose(divided):
            yield from part
            continue
        edges = columns(divided)
        spans = [_covered(edges, run) for run in runs]
        is_aligned = sum(len(span) > 1 for span in spans) < len(runs) / 4 and _line_up(runs)
        is_enough = sum(map(len, part)) > 4 or is_number(runs[-1].text)
        if is_aligned and is_enough and 1 < len(edges) < min(_MAX_COLUMNS, len(runs) * 0.7):
            placed = [cells(line, edges) for line in part]
            yield block([texts(row, edges) for row in rows(placed, rules)], part)
            is_uncertain = _joins_columns(runs) or any(
                is_number(run.text) for line in placed for cell in line for run in cell[1:]
            )
        else:
            yield from part
            is_uncertain = len(divided) > 3
        if is_uncertain:
            yield Block("", [], "note")


def extent(printed: list[Line], start: int) -> int:
    """Return the end index of the lines that could form a table from the line at `start`."""
    end = start + 1
    for index in range(start + 1, len(printed)):
        line, above, row = printed[index], printed[index - 1], printed[end - 1]
        first = line[0]
        gap = (min(run.bottom for run in above) - max(run.top for run in line)) / first.size
        if gap > 2.5 or any(run.text == lines.TABLE for run in (*above, *line)):
            break
        if len(line) > 1:
            end = index + 1
            continue
        second = row[1].left if len(row) > 1 else row[0].right + first.size
        if first.left < row[0].right and second < first.right and lines.ems(first.text) > 22:
            break  # Prose runs across the columns.
        if index - end > 3 or first.size > 1.2 * row[0].size:
            break
        is_wrapped = first.left > row[0].right or first.text[0].islower()
        if gap < -0.2 or (end == index and gap < 0.5 and is_wrapped):
            end = index + 1
    return end


def columns(divided: list[Line]) -> list[Column]:
    """Return each table column's left and right edge, trusting lines with the most cells first."""
    found: list[Column] = []
    for line in sorted(divided, key=len)[::-1]:
        for run in line:
            covered = _covered(found, run)
            if not covered:
                found.insert(covered.start, (run.left, run.right))
            elif len(covered) == 1:
                left, right = found[covered.start]
                found[covered.start] = min(left, run.left), max(right, run.right)
    # A heading may be aligned to the left, and its numbers to the right.
    users: list[set[int]] = [set() for _ in found]
    for number, line in enumerate(divided):
        for run in line:
            if len(covered := _covered(found, run)) == 1:
                users[covered.start].add(number)
    for at in reversed(range(1, len(found))):
        if users[at - 1].isdisjoint(users[at]) and _is_nearest(found, at):
            found[at - 1 : at + 1] = [(found[at - 1][0], found[at][1])]
            users[at - 1] |= users.pop(at)
    return found


def cells(line: Line, edges: list[Column]) -> Row:
    """Assign each text run of a line to the first column that it overlaps, or else the nearest."""
    row: Row = [[] for _ in edges]
    for run in line:
        covered = _covered(edges, run)
        near = range(max(covered.start - 1, 0), min(covered.start + 1, len(edges)))
        row[min(covered or [min(near, key=lambda n: abs(sum(edges[n]) / 2 - run.x))])].append(run)
    return row


def rows(printed: list[Row], rules: list[Rule]) -> list[Row]:
    """Join the printed lines of a table that belong to one row because its cells wrap."""
    rights = [
        max((r.right for c in column for r in c), default=0)
        for column in zip(*printed, strict=True)
    ]
    heights = [next(cell for cell in line if cell)[0].y for line in printed]
    full = [y for y, line in zip(heights, printed, strict=True) if all(line)]
    pitch = statistics.median([a - b for a, b in itertools.pairwise(full)] or [0])
    found = printed[:1]
    for line, (above, y) in zip(printed[1:], itertools.pairwise(heights), strict=True):
        first = next(cell for cell in line if cell)[0]
        is_apart = above - y > 1.6 * first.size or lines.is_ruled(rules, y, above, first.x)
        if not is_apart and _continues(found[-1], line, rights, above - y, pitch):
            found[-1] = [upper + lower for upper, lower in zip(found[-1], line, strict=True)]
        else:
            found.append(line)
    return found


def text(cell: list[Run]) -> str:
    if all(run.is_vertical for run in cell):
        return "".join(run.text for run in sorted(cell, key=lambda run: (-run.x, -run.y)))
    if all(run.top - run.bottom > 1.1 * run.size for run in cell):  # Turned on its side.
        return lines.unwrap(run.text for run in sorted(cell, key=lambda run: run.start))
    printed = (lines.join(lines.phrases(line)) for line in lines.group(cell))
    joined = lines.unwrap(printed)
    return joined.rstrip("…. ") or joined if joined.endswith(("…", "....", ". .")) else joined


def texts(row: Row, edges: list[Column]) -> list[str]:
    """Return a row's cells as text, with "←" in each empty cell that its left neighbour spans."""
    found = list(map(text, row))
    for run in itertools.chain(*row):
        for at in _covered(edges, run)[1:]:
            found[at] = found[at] or markdown.MERGED_LEFT
    return found


def block(table: list[list[str]], printed: list[Line]) -> Block:
    used = [any(set(c) - {markdown.MERGED_LEFT} for c in one) for one in zip(*table, strict=True)]
    kept = (list(itertools.compress(row, used)) for row in table)
    return Block(markdown.table(kept), [run for line in printed for run in line], "table")


def carry_headers(pages: list[Page]) -> None:
    """Repeat a table's header after a page break, so that no data row is taken as the header."""
    for before, page in itertools.pairwise(pages):
        last = next((one for one in reversed(before.blocks) if one.runs), None)
        if last and page.blocks and last.kind == page.blocks[0].kind == "table":
            header, rule, *_ = last.text.split("\n")
            first, own_rule, *rest = page.blocks[0].text.split("\n")
            has_numbers = [any(map(is_number, row.split("|"))) for row in (header, first)]
            if rule == own_rule and has_numbers == [False, True]:
                page.blocks[0].text = "\n".join([header, rule, first, *rest])


def _continues(row: Row, line: Row, rights: list[float], step: float, pitch: float) -> bool:
    """Return whether a line, `step` points below `row`, is wrapped text of that row's cells."""
    filled = [at for at, cell in enumerate(line) if cell]
    shared = [(row[at][-1], line[at][0], rights[at]) for at in filled if row[at]]
    if any(is_number(above.text) and is_number(run.text) for above, run, _ in shared):
        return False  # Numbers do not wrap.
    if step < 0.8 * line[filled[0]][0].size:
        return True  # The lines overlap, as those of cells that are centred in height do.
    if line[0] and not row[0]:  # The row may be aligned to its foot.
        is_wrapped = all(_wraps(*pair) and not is_number(pair[1].text) for pair in shared)
        return is_wrapped and 0 < 2 * len(shared) < len(filled)
    if any(row[1:]) and any(is_number(line[at][0].text) for at in filled):
        return False
    if not line[0]:
        is_heading = len(shared) < len(filled) or any(is_number(a.text) for a, _, _ in shared)
        return not is_heading and all(_wraps(*pair) or step < 0.9 * pitch for pair in shared)
    above, run = row[0][-1], line[0][0]
    if any(row[1:]) and len(filled) > 1:
        return step < 0.75 * pitch or (row[0][0].text[0].isupper() and run.text[0].islower())
    if run.text[0].islower() or run.text[0] == "(":
        return not row[0][0].text[0].islower() and not above.text.endswith(":")
    is_hanging = run.left > row[0][0].left + 1 or bool(lines.is_wide(run.text))
    return is_hanging and lines.ems(above.text) > 8 and _wraps(above, run, rights[0])


def _wraps(above: Run, run: Run, right: float) -> bool:
    """Return whether `run` continues the text of `above`, or was too long to fit on that line."""
    word = run.text[0] if lines.is_wide(run.text[0]) else run.text.split(" ", 1)[0]
    is_full = above.right + (lines.ems(word) + 0.3) * run.size > right and lines.ems(above.text) > 4
    is_open = not above.text.endswith((":", "。")) and above.is_bold == run.is_bold
    return is_open and (is_full or run.text[0] == "(" or (" " in above.text and word.islower()))


def _is_code_or_prose(divided: list[Line]) -> bool:
    """Return whether the lines' gaps only align code or justify text."""
    pairs = [pair for line in divided for pair in itertools.pairwise(line)]
    spaces = sum(b.left - a.right < 1.5 * a.size and b.text[0].islower() for a, b in pairs)
    code = sum(bool(_IS_CODE(run.text)) for line in divided for run in line)
    return 2 * code > len(divided) or 2 * spaces > len(pairs)


def _joins_columns(runs: list[Run]) -> bool:
    """Return whether a run has a gap at a place where other lines have a gap or start a cell."""
    stops = [round(x, 1) for run in runs if run.text[0] not in "$€£¥" for x in run.tab_stops]
    starts = Counter([*stops, *(round(run.left, 1) for run in runs)])
    return any(starts[x] > 2 for x in stops)


def _line_up(runs: list[Run]) -> bool:
    """Return whether many text runs are left-, right- or centre-aligned with another run."""
    places = [list(enumerate(round(x / 3) for x in (run.left, run.x, run.right))) for run in runs]
    counts = Counter(itertools.chain(*places))
    return 3 * sum(any(counts[place] > 1 for place in one) for one in places) > len(runs)


def _covered(edges: list[Column], run: Run) -> range:
    start = bisect.bisect(edges, run.left + 1, key=lambda column: column[1])
    return range(start, bisect.bisect(edges, run.right - 1, key=lambda column: column[0]))


def _is_nearest(edges: list[Column], at: int) -> bool:
    """Return whether the gap before a column is no wider than one of the gaps next to it."""
    gaps = [b[0] - a[1] for a, b in itertools.pairwise(edges[max(at - 2, 0) : at + 2])]
    return len(gaps) == 1 or edges[at][0] - edges[at - 1][1] < max(gaps)
