"""Find running headers, footers and page numbers, so that a search does not match every page."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from readroom.core import secrets
from readroom.formats import secret_columns
from readroom.formats.documents.pdf import layout, lines
from readroom.formats.documents.pdf.lines import Line
from readroom.formats.documents.pdf.model import Page

_MIN_PAGES = 3
_MAX_LINES = 3
_MARGIN = 0.12  # Of the page's height.


def remove_repeats(pages: list[Page]) -> None:
    """Remove page numbers, and each running header or footer after its first appearance."""
    sizes: Counter[float] = Counter()
    found: dict[tuple[object, ...], list[tuple[Page, Line]]] = defaultdict(list)
    for page in pages:
        for run in page.runs:
            sizes[run.size] += len(run.text)
        for line in _outer_lines(page):
            text, place = " ".join(run.text for run in line), round(line[0].y / 10)
            found[place, text].append((page, line))
            # Only a number that keeps step with the pages may differ: any other is content.
            for number in re.finditer(r"(?<!\d)\d{1,4}(?!\d)", text):
                rest = text[: number.start()], text[number.end() :]
                found[place, *rest, int(number[0]) - page.number].append((page, line))
    body = max(sizes, key=sizes.__getitem__, default=0)
    # A page's picture is refused by its own text, so a line that may hold a secret must stay.
    firsts = {one[0][0].number: one[0][0] for one in found.values() if len(one) >= _MIN_PAGES}
    with_secrets = {number for number, page in firsts.items() if _holds_secret(page)}
    for key, repeats in found.items():
        is_number = len(key) > 2 and not f"{key[1]}{key[2]}".strip("-–— ")
        if len(repeats) >= (2 if is_number else _MIN_PAGES):
            for page, line in repeats[0 if is_number else 1 :]:
                # A slide's title may repeat, and so may "Step 2" after "Step 1".
                is_title = line[0].size > body * 1.15 or (len(key) > 2 and line[0].is_bold)
                if is_number or not (is_title or repeats[0][0].number in with_secrets):
                    page.runs = [run for run in page.runs if run not in line]


def _holds_secret(page: Page) -> bool:
    text = "".join(f"{block.text}\n\n" for block in layout.blocks(page))
    data = text.replace(lines.BREAK, "-").encode(errors="replace")
    return bool(secrets.find(data) or any(secret_columns.in_markdown(data)))


def _outer_lines(page: Page) -> Iterator[Line]:
    """Yield the lines at the top or bottom of a page that a gap separates from the body text."""
    printed = lines.group(page.runs)
    for ordered in (printed, printed[::-1]):
        count = 0
        for index, line in enumerate(ordered[: min(_MAX_LINES, len(ordered) - 1)]):
            first = line[0]
            is_outer = min(first.y, page.height - first.y) < page.height * _MARGIN
            is_boxed = lines.is_ruled(page.vertical_rules, first.right, line[-1].left, first.y)
            if not is_outer or is_boxed or len(line) > 3:
                break
            if abs(first.y - ordered[index + 1][0].y) > 2 * first.size:
                count = index + 1
        yield from ordered[:count]
