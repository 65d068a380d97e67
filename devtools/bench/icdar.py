"""Score PDF tables against the ground truth of the ICDAR 2013 table competition.

A row counts if it has two or more filled cells. It is right if one line of the converted file
holds those cells side by side, each whole and in order. Spaces and empty cells are ignored, so
text with two spaces between cells can be scored as well as a Markdown table. So is case, which the
ground truth often has wrong.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def true_rows(pdf: Path) -> Iterator[list[str]]:
    """Yield the filled cells of each row. A merged cell belongs to its first row."""
    truth = pdf.with_name(f"{pdf.stem}-str.xml")
    for region in ElementTree.parse(truth).iter("region") if truth.exists() else ():
        rows = defaultdict(list)
        for cell in sorted(region.iter("cell"), key=lambda cell: int(cell.get("start-col"))):
            if text := _bare(cell.findtext("content", "")):
                rows[cell.get("start-row")].append(text)
        yield from (row for row in rows.values() if len(row) > 1)


def wrong_rows(rows: list[list[str]], markdown: str) -> list[list[str]]:
    lines = (re.split(r"(?<!\\)\||  ", line) for line in markdown.split("\n"))
    cells = ([cell for cell in map(_bare, line) if cell not in ("", "←")] for line in lines)
    found = "\n".join(f"\0{'\0'.join(line)}\0" for line in cells)
    return [row for row in rows if f"\0{'\0'.join(row)}\0" not in found]


def _bare(text: str) -> str:
    return re.sub(r"\s|<br>|\\", "", unicodedata.normalize("NFKC", text).casefold())
