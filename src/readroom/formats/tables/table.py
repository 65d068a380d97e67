"""Convert a table's rows to typed values, with notes on rows and cells that are left out."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from readroom.core import humanize
from readroom.formats.tables import headers, values
from readroom.formats.tables.records import Row

_BATCH_ROWS, _SHOWN_ROWS, _MOST_NOTES = 5000, 3, 12
_MAY_BE_TOTAL = re.compile(
    "otal|OTAL|計|Sum|SUM|sum(?:me)?(?![a-z])|esamt|平均|verage|VERAGE|Avg|Mean"
)
_AVERAGE = re.compile(r"(?i)(average|avg|mean)\b|平均")
_TOTAL = re.compile(
    r"(?i)\W*((grand|sub)?-?total(s|e|général)?|(zwischen|gesamt)?sum(me)?|(ins)?gesamt"
    r"|総?[合小総累]?計|合計金?額)\W*(\(.*\)|（.*）)?"
)
_HAS_TOTAL = re.compile(r"(?i)\b(sub)?totals?\b|計$")
_KEY = re.compile(
    r"(?i)(\b|_)(id|no\.?|code)$|^(year|month|week|day|fy|#|[年月週期日]度?)$|番号$|コード$"
)
_REMARK = re.compile(r"^[※*#(（注]|^以上|[:：。]|\.$|(\s\S+){3}")


class Column(NamedTuple):
    name: str
    type: str
    source: str  # The SQL that takes it from the file of rows.


class Builder:
    """Writes a table's typed rows as CSV.

    A record has a field for each column, one for extra cells, and one with a JSON object of the
    values that do not fit their column's type.
    """

    def __init__(self, header: headers.Header, types: list[values.Type], file: TextIO) -> None:
        self._header, self._types = header, [*types, values.Type("VARCHAR")]
        self._writer = csv.writer(file, lineterminator="\n")
        self._numbers = [at for at, one in enumerate(types) if one.name == "number"]
        self._labels = [at for at, one in enumerate(types) if one.name != "number"] or [0]
        self._amounts = {at for at in self._numbers if not _KEY.search(header.names[at])}
        self._batch: list[Row] = []
        self._sums = dict.fromkeys(self._numbers, 0.0)
        self._summed = 0  # How many of the waiting rows are in the sums.
        self._sums_at_totals = {at: {0.0} for at in self._numbers}
        self._lengths: dict[int, tuple[int, int]] = {}  # The longest whole part and fraction.
        self._events: dict[tuple[int, str], tuple[int, int, str]] = {}
        self.count = 0
        self.shown: list[str] = []

    def add(self, rows: Iterable[Row]) -> None:
        header, width, has_gap = self._header, len(self._types) - 1, False
        repeats = [[*cells, *[""] * width][:width] for _, cells in header.rows]
        named = max((len(cells) for _, cells in header.rows), default=width)
        above, label = [""] * width, self._labels[0]
        for line, cells in rows:
            if line < header.start or not any(cells):
                has_gap = line > header.start
                continue
            if len(cells) > named and any(cells[named:]):
                self._note("more cells than the header, so values may be shifted", line, cells)
            extra = " | ".join(filter(None, cells[width:])) if len(cells) > width else ""
            if len(cells) != width:
                cells = [*cells, *[""] * width][:width]
            if "←" in (joined := "".join(cells)) or "↑" in joined:
                cells = self._unmerged(cells, above)
            may_be_total = _MAY_BE_TOTAL.search(joined) or not cells[label]
            if cells in repeats:
                self._note("repeats of the header, left out", line, [])
            elif width > 1 and cells.count("") == width - 1 and self._is_remark(cells, has_gap):
                self._note("remarks, left out", line, cells)
                continue
            elif not self.count and self._is_units(cells):
                self._note("units, left out", line, cells)
            elif may_be_total and self._is_total(line, cells, above):
                self._note("totals, left out", line, cells)
            else:
                self._batch.append((line, [*cells, extra]))
                above, self.count = cells, self.count + 1
                if len(self._batch) >= _BATCH_ROWS:
                    self._flush()
            has_gap = False
        self._flush()

    def finish(self) -> tuple[list[Column], list[str]]:
        """Return the table's columns, and the notes about its columns and rows."""
        columns, notes, taken = list[Column](), list[str](), set[str]()

        def add(wanted: str, kind: str, source: str) -> str:
            name, count = wanted, 1
            while name.lower() in taken:
                name = f"{wanted}_{(count := count + 1)}"
            taken.add(name.lower())
            columns.append(Column(name, kind, f"({source})::{kind}"))
            return name

        names = {}
        for at, name in enumerate([*self._header.names, ""]):
            if name or at in self._lengths:
                names[at] = add(name or f"column{at + 1}", self._sql_type(at), f"c{at}")
        for (at, what), (count, line, text) in sorted(self._events.items()):
            where = f"{'first ' * (count > 1)}at line {line}{text and f': {text}'}"
            if at < 0:
                notes.append(f"{what}: {humanize.counted(count, 'row')} ({where})")
                continue
            source = f"c{len(self._types)}::JSON->>'c{at}'"
            kept = [one.name for one in columns if source in one.source]
            original = kept[0] if kept else add(f"{names[at]}_text", "VARCHAR", source)
            counted = humanize.counted(count, "value")
            notes.append(f"{names[at]}: {counted} {what}, kept as written in {original} ({where})")
        notes += [f"{name}: {note}" for at, name in names.items() if (note := self._types[at].note)]
        more = len(notes) - _MOST_NOTES
        return columns, notes[:_MOST_NOTES] + [f"{more} more notes, on later columns"] * (more > 0)

    def _sql_type(self, at: int) -> str:
        name, (whole, scale) = self._types[at].name, self._lengths.get(at, (0, 0))
        if name != "number":
            return name if name != "date" else "TIMESTAMP" if whole > 10 else "DATE"
        if scale > 12 or whole > 24:
            return "DOUBLE"
        return f"DECIMAL(38,{scale})" if scale or whole > 18 else "BIGINT"

    def _note(self, what: str, line: int, cells: Sequence[str], column: int = -1) -> None:
        count, first, text = self._events.get((column, what)) or (0, line, _brief(cells))
        self._events[column, what] = count + 1, first, text

    def _unmerged(self, cells: list[str], above: list[str]) -> list[str]:
        """Fill the cells that a merged cell covers. Amounts are not copied, to keep sums right."""
        return [
            "" if cell == "←" else upper if cell == "↑" and at not in self._amounts else cell
            for at, (cell, upper) in enumerate(zip(cells, above, strict=True))
        ]

    def _is_remark(self, cells: list[str], has_gap: bool) -> bool:
        text = max(cells)
        is_typed = self._types[cells.index(text)].name != "VARCHAR"
        return values.kind(text) == "word" and bool(has_gap or is_typed or _REMARK.search(text))

    def _is_units(self, cells: list[str]) -> bool:
        has_label = any(cells[at].strip("-") and cells[at][0] not in "([（" for at in self._labels)
        return bool(self._numbers) and not (has_label or re.search(r"\d", "".join(cells)))

    def _is_total(self, line: int, cells: list[str], above: list[str]) -> bool:
        """Return whether a row is a total, by its label, empty cells and the sum above it."""
        words = [cell for at, cell in enumerate(cells) if cell and at in self._labels]
        words += [cells[at] for at in self._numbers if _MAY_BE_TOTAL.search(cells[at])]
        if words and not any(map(_MAY_BE_TOTAL.search, words)):
            return False
        waiting, self._summed = self._batch[self._summed :], len(self._batch)
        for at in self._numbers:
            self._sums[at] += sum(self._amount(at, row) for _, row in waiting)
        found = ((at, self._amount(at, cells)) for at in self._numbers)
        fits = [round(self._sums[at] - n, 2) in self._sums_at_totals[at] for at, n in found if n]
        adds_up = any(fits) and 2 * sum(fits) >= len(fits)
        is_sparse = any(above[at] and not self._types[at].parse(cells[at]) for at in self._labels)
        if is_named := any(_TOTAL.fullmatch("".join(word.split())) for word in words):
            is_total = adds_up or is_sparse or (len(set(words)) == 1 and bool(fits))
        elif is_named := any(map(_AVERAGE.match, words)):
            is_bare = is_sparse and any(map(_AVERAGE.fullmatch, words))
            is_total = is_bare or (self.count > 1 and self._is_average(cells))
        elif is_named := any(map(_HAS_TOTAL.search, words)):
            is_total = adds_up and (is_sparse or self.count > 1)
            is_named = is_sparse or any(re.search("(?i)[合小総]計|total", word) for word in words)
        else:
            is_total = adds_up and is_sparse and self.count > 1
            is_named = (self.count > 1 and adds_up) or (is_sparse and bool(words))
        if is_total:
            for at, total in self._sums.items():
                self._sums_at_totals[at].add(round(total, 2))
        elif is_named and fits:
            self._note("may be totals, but are counted as data", line, cells)
        return is_total

    def _is_average(self, cells: list[str]) -> bool:
        """Return whether a row has its column's mean, to the precision that the cell shows."""
        found = ((total, self._types[at].parse(cells[at])) for at, total in self._sums.items())
        return any(
            abs(total / self.count - float(n)) <= 0.501 / 10 ** len(n.partition(".")[2][:9])
            for total, n in found
            if n
        )

    def _amount(self, at: int, cells: list[str]) -> float:
        return float(self._types[at].parse(values.unstruck(cells[at])) or 0)

    def _flush(self) -> None:
        """Convert and write the buffered rows. Each distinct value in a column is parsed once."""
        if not self._batch:
            return
        lines, rows = zip(*self._batch, strict=True)
        columns: list[Sequence[str | None]] = []
        misfits: dict[int, dict[str, str]] = {}
        for at, (one, cells) in enumerate(zip(self._types, zip(*rows, strict=True), strict=True)):
            if one.parse is str:
                columns.append(cells)
                self._lengths |= {at: (0, 0)} if any(cells) else {}
                continue
            parsed = {cell: one.parse(cell) for cell in set(cells) if cell}
            if odd := {cell for cell, value in parsed.items() if value is None}:
                parsed |= {cell: one.parse(values.unstruck(cell)) for cell in odd}
                for line, cell in zip(lines, cells, strict=True):
                    if cell in odd:
                        misfits.setdefault(line, {})[f"c{at}"] = cell
                        what = "merged with the one above" if cell == "↑" else "of another type"
                        what = "with struck text, counted" if parsed[cell] else f"{what}, so NULL"
                        self._note(what, line, [cell], at)
            columns.append(converted := list(map(parsed.get, cells)))
            if parsed:
                parts = [(value or "").partition(".") for value in parsed.values()]
                whole, scale = self._lengths.get(at, (0, 0))
                whole = max(whole, *[len(part[0]) for part in parts])
                self._lengths[at] = whole, max(scale, *[len(part[2]) for part in parts])
            if at in self._sums:
                self._sums[at] += sum(map(float, filter(None, converted[self._summed :])))
        encoded = {line: json.dumps(cells) for line, cells in misfits.items()}
        self._writer.writerows(zip(*columns, map(encoded.get, lines), strict=True))
        for line, row in self._batch[: _SHOWN_ROWS - len(self.shown)]:
            self.shown.append(
                humanize.one_line(f"line {line}: {' | '.join(row).rstrip('| ')}", 300)
            )
        self._batch, self._summed = [], 0


def _brief(cells: Sequence[str]) -> str:
    return humanize.one_line(" | ".join(filter(None, cells)), 60)
