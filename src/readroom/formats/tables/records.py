"""Split a CSV text, or the Markdown of a sheet, into rows of cells with their line numbers."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from readroom.core import limits
from readroom.formats.documents import markdown
from readroom.formats.text import CHUNK, Text

type Row = tuple[int, list[str]]

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 20_000
_DECLARED = re.compile(r'"?sep=([^\w"\n])"?[,;\t]*\s*', re.IGNORECASE)
_HIDDEN = re.compile(r" \(hidden (?:row|column)\)")
_NOT_CELLS = re.compile(r"\|( --- \|)+$|<!-- .* -->$|Shape: |Comment on [A-Z]+\d+: |\[This sheet ")


def lines(text: Text) -> Iterator[str]:
    """Yield each line of a text with LF as its line break."""
    at = text.start
    pieces: list[str] = []
    while True:
        text.call.check()
        content, at = text.decode(text.body.read(at.offset, CHUNK), at)
        whole, end, rest = content.rpartition(text.line_end)
        if end or not content:
            yield from io.StringIO("".join([*pieces, whole, end]), newline=None)
            pieces = []
        if not content:
            return
        pieces.append(rest)


def delimiter_of(source: Iterable[str]) -> str:
    """Return the CSV delimiter: the declared one, or the one that splits lines most evenly."""
    head = [line[:_SAMPLE_CHARACTERS] for line in itertools.islice(source, _SAMPLE_LINES)]
    if head and (declared := _DECLARED.fullmatch(head[0])):
        return declared[1]
    if all(re.fullmatch(r"[-\d.]*(,\d+)?\s*", line) for line in head[1:]) and head[1:]:
        return max(";\t,|", key=head[0].count)  # It may be one column with decimal commas.
    head = [re.sub(r"(?<=\d),(?=\d)", "", one) if re.search("[;\t]", one) else one for one in head]

    def evenness(delimiter: str) -> int:
        widths = Counter(len(cells) for _, cells in of_csv(head, delimiter) if cells[1:])
        return widths.total() + max(widths.values(), default=0)

    return max("\t;,|", key=evenness) if any(map(evenness, "\t;|")) else ","


def of_csv(source: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield CSV records. If quotes are unbalanced, each line is a record, so no row is lost."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MIB))
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in source:
            taken.append(line)
            yield line

    reader = csv.reader(take(), delimiter=delimiter, skipinitialspace=True, strict=True)
    mark, number = re.escape(delimiter), 1
    field = re.compile(rf'{mark} *+(?:"((?:[^"]|"")*+)" *(?={mark}|$)|([^{mark}]*))')
    while True:
        try:
            for cells in reader:
                is_declaration = number == 1 and _DECLARED.fullmatch(taken[0])
                if '="' in taken[0]:  # How exporters keep a code's zeros from a spreadsheet.
                    cells = [re.sub(r'^="([^"]*)"$', r"\1", cell) for cell in cells]
                yield number, [] if is_declaration else list(map(str.strip, cells))
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            for line in taken:
                found = field.findall(delimiter + line)
                yield number, [(inner.replace('""', '"') or bare).strip() for inner, bare in found]
                number += 1
            taken.clear()


def of_sheet(source: Iterable[str], first: int) -> Iterator[Row]:
    """Yield the rows of a converted sheet's Markdown. `first` is the first line's number."""
    labels: dict[str, int] = {}
    for number, marked in zip(itertools.count(first), source):
        if _NOT_CELLS.match(line := _HIDDEN.sub("", marked).removesuffix("\n")):
            continue
        if line.startswith("| ") and line.endswith(" |"):
            cells = line[2:-2].replace("\\|", "\0").replace("<br>", "\n").split(" | ")
            yield number, [cell.replace("\0", "|") for cell in cells]
            continue
        cells = line.split(" | ")
        pairs = [cell.partition(": ") for cell in cells]
        if all(label in labels and value for label, _, value in pairs):  # A sparse table's row.
            placed = {labels[label]: value for label, _, value in pairs}
            cells = [placed.get(at, "") for at in range(max(placed) + 1)]
        elif len(cells) > len(labels):
            labels = {cell[: markdown.LONGEST_LABEL]: at for at, cell in enumerate(cells)}
        yield number, cells
