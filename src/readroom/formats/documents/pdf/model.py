"""The data model of a PDF page, between text extraction and Markdown output.

A conversion has three steps. Each page is read into runs, to which any other source of text
may add. `layout.blocks(page)` puts those into paragraphs and tables, in reading order. The blocks
of all pages are then given heading levels and written.

Lengths are in points, and heights grow upwards from the foot of the upright page.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Run(NamedTuple):
    """Words on one printed line with no wide gap between them."""

    text: str
    left: float
    right: float
    bottom: float
    top: float
    size: float
    is_bold: bool = False
    start: int = -1  # The index of its first character in PDFium's text page, if it has one.
    is_vertical: bool = False
    level: int = 0  # The heading level that the file gives it, if any.
    is_italic: bool = False  # Known only for a run that could be a heading.
    tab_stops: tuple[float, ...] = ()  # Where words start after a gap that is wider than a space.

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.bottom + self.top) / 2


class Rule(NamedTuple):
    """A ruling line: a horizontal or vertical stroke, or a side of a filled rectangle."""

    at: float  # The height of a horizontal rule, or the x of a vertical one.
    low: float
    high: float


@dataclass(slots=True)
class Block:
    """A paragraph as one line of text, a table as Markdown, or a note that readroom adds.

    A change of size, boldness or level ends a paragraph.
    """

    text: str
    runs: list[Run]  # In reading order. Empty only in a note.
    kind: Literal["text", "table", "note"] = "text"
    level: int = 0  # If not 0, the block is written as a heading.

    @property
    def size(self) -> float:
        return max(self.runs, key=lambda run: len(run.text)).size if self.runs else 0

    @property
    def is_bold(self) -> bool:
        return bool(self.runs) and all(run.is_bold for run in self.runs)


@dataclass(slots=True)
class Page:
    number: int = 1
    height: float = 0
    runs: list[Run] = field(default_factory=list)  # In any order.
    horizontal_rules: list[Rule] = field(default_factory=list)
    vertical_rules: list[Rule] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
