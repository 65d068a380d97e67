"""The headings found in docling's test PDFs, beside those in docling's own expected Markdown."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from devtools.bench.rows import Figures, Row, Target, expect
from devtools.bench.work import Work
from devtools.toolchain import Unavailable
from readroom.formats.documents import convert

# Every PDF there with expected Markdown, but for three whole papers.
_FILES = (
    *("2305.03393v1-pg9", "amt_handbook_sample", "code_and_formula", "multi_page"),
    *("normal_4pages", "picture_classification", "redp5110_sampled", "right_to_left_01"),
    *("right_to_left_02", "right_to_left_03", "table_mislabeled_as_picture"),
)
_EXPECTED = 65


def _headings(markdown: str) -> Counter[str]:
    """Count headings by their letters, so that numbers and spacing do not matter."""
    titles = re.findall(r"(?m)^#+ (.*)", unicodedata.normalize("NFKC", markdown).casefold())
    return Counter(re.sub(r"[\W\d_]", "", title) or title for title in titles)


def compare(checkout: Path) -> tuple[Counter[str], Counter[str]]:
    """Return the expected headings and ours, each with its file's name."""
    folder, expected, given = checkout / "tests/data/pdf", Counter(), Counter()
    for name in _FILES:
        theirs = (folder / f"groundtruth/{name}.md").read_text("utf-8")
        ours = convert("pdf", (folder / f"sources/{name}.pdf").read_bytes()).markdown
        expected.update(f"{name}: {title}" for title in _headings(theirs).elements())
        given.update(f"{name}: {title}" for title in _headings(ours).elements())
    return expected, given


def measure(work: Work) -> Figures:
    if not (checkout := work.given.get("docling")):
        raise Unavailable("give --docling, the path of a checkout of docling-project/docling")
    expected, given = compare(checkout)
    expect(expected.total(), _EXPECTED)
    found = (expected & given).total()
    note = f"{found} found, {given.total()} given"
    return Figures(
        100 * found / _EXPECTED, 100 * found / given.total(), "of those given", "%", note
    )


_TARGET = Target(
    "50, and 4 in 5 right", lambda got: got.ours >= 100 * 50 / _EXPECTED and got.theirs >= 80
)
ROWS = [Row("pdf-headings", f"Find {_EXPECTED} headings in docling's PDFs", _TARGET, measure)]
