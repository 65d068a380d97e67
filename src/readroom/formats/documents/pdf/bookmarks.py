"""Read a PDF's bookmarks, and find the line of the converted text that each one points at."""

import re
from collections import defaultdict
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from readroom.core import humanize
from readroom.formats.documents.pdf import characters
from readroom.formats.documents.pdf.model import Run

# For each kind of destination, which of its numbers is the top of the view.
_TOP = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0}
_NUMBERING = re.compile(r"^(chapter|appendix|第)? ?([\d.]+|[a-z][\d.]* )[ 章節]*")


class Bookmark(NamedTuple):
    level: int
    title: str
    top: float  # Its height above the foot of the page, or 0 if it points at the whole page.


def title_key(text: str) -> str:
    """Strip numbering and spaces from a heading or a bookmark title, to compare the two."""
    return "".join(_NUMBERING.sub("", characters.mend(text).casefold()).split())


def by_page(document: pdfium.PdfDocument) -> dict[int, list[Bookmark]]:
    found: dict[int, list[Bookmark]] = defaultdict(list)
    for bookmark in document.get_toc():
        try:
            title, destination = " ".join(bookmark.get_title().split()), bookmark.get_dest()
        except UnicodeError:
            continue
        if title and destination and (index := destination.get_index()) is not None:
            mode, view = destination.get_view()
            top = view[_TOP[mode]] if _TOP.get(mode, len(view)) < len(view) else 0
            found[index].append(Bookmark(bookmark.level + 1, title, top))
    return found


def place(
    bookmarks: list[Bookmark], printed: list[Run], written: list[str], first_line: int
) -> list[tuple[int, int, str]]:
    """Return the Markdown line number, level and title of each of a page's bookmarks.

    `printed` is the page's text runs. `written` is its Markdown, which starts at line `first_line`.
    """
    bare = [line.lstrip("# ") for line in written]
    keys, placed, after = list(map(title_key, bare)), [], 0
    for level, title, top in bookmarks:
        below = [line for line in printed if line.y < top and line.text]
        words = max(below, key=lambda line: (line.y, -line.left)).text.split() if below else []
        start, key = "".join(words)[:20], title_key(title)
        at_top = [n for n, line in enumerate(bare) if start and start in "".join(line.split())]
        titled = [n for n, one in enumerate(keys) if key and one == key]
        # A heading, or the line that it points at, beats a running head with the same words.
        sure = [n for n in titled if n in at_top or written[n].startswith("#")]
        choices = sure or titled or at_top or [0]
        at = next((n for n in choices if n > after), choices[0])
        # The printed heading may have the number that the bookmark lacks.
        title = bare[at] if at in titled and len(bare[at]) > len(title) else title
        placed.append((first_line + at, level, humanize.one_line(" ".join(title.split()))))
        after = at
    return sorted(placed, key=lambda one: one[0])
