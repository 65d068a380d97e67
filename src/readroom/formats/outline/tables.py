"""The outline of a CSV file or of a sheet: columns, types, row count, first rows and notes."""

import itertools
from collections.abc import Callable, Sequence

from readroom.core import humanize, limits
from readroom.core.errors import Argument, BadRequest
from readroom.core.selectors import Selector
from readroom.core.source import MemoryBody
from readroom.formats.outline.parts import View
from readroom.formats.tables import quoted, reading, records
from readroom.formats.text import Text

EXAMPLE = "query it with: "
_TABLES = 5


def view(text: Text, selector: Selector) -> View:
    if selector.section:
        problem = "A table has no sections. Query it, or leave out "
        raise BadRequest(problem, Argument("section"), ".")
    if text.body.size <= limits.OUTLINE_BYTES:
        return View(describe(reading.read(text)))
    head = "".join(itertools.islice(records.lines(text), 10_000))
    label = "outline of the first 10,000 lines"
    return View(describe(reading.read(Text(MemoryBody(head), text.call))), label)


def with_sheet(outliner: Callable[[Text, Selector], View], text: Text, selector: Selector) -> View:
    """Return `outliner`'s view of a workbook. A single sheet's outline also lists its columns."""
    found = outliner(text, selector)
    if not (selector.outline and selector.section):
        return found
    sheet = outliner(text, selector._replace(outline=False))
    return found._replace(content=found.content + describe(reading.read(text, sheet_at=sheet.line)))


def describe(tables: list[reading.Table]) -> str:
    found = ""
    for one in tables[:_TABLES]:
        columns = [f"{column.name} {column.type}" for column in one.columns]
        found += described(one.name, one.rows, columns, one.first_rows, one.notes)
    return found or "It has no table.\n"


def described(
    name: str, count: int, columns: list[str], rows: list[str], notes: Sequence[str]
) -> str:
    name = name if name == "data" else quoted(name)
    lines = [
        f"table {name}: {humanize.counted(count, 'row')}",
        f"columns: {humanize.one_line(', '.join(columns), limits.OUTLINE_CHARACTERS // 2)}",
        *rows,
        *(f"note: {note}" for note in notes),
    ]
    return "\n".join(lines) + f"\n{EXAMPLE}SELECT * FROM {name} LIMIT 5\n"
