"""Find the name of the column that contains a search match in a Markdown table, CSV or TSV file.

The text is read a second time, only as far as the last match that was asked about.
"""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from readroom.core.limits import MIB
from readroom.formats import mime
from readroom.formats.text import CHUNK, Text
from readroom.search.folding import readable
from readroom.search.lines import Match

DELIMITED = ("text/csv", "text/tab-separated-values")
_CSV_REACH = 4 * MIB  # Further on, only a match that shows its whole record is given a column.
_HEADER_CHARACTERS = 100_000
_BAR = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[ |:]*+-[ |:-]*\r?")  # The line under a Markdown table's header.


class _Row(NamedTuple):
    line: str = ""
    names: tuple[str, ...] = ()  # Empty outside a table.
    delimiter: str = ""  # Empty in Markdown.
    opened: str = ""  # Stands for the earlier lines of a record whose quoted field goes on.


class Columns:
    """Looks up the column names of the matches in one text. Matches must be passed in order."""

    def __init__(self, text: Text) -> None:
        info = text.body.info
        kinds = {mime.essence(info.mime or ""), mime.by_name(info.name)}
        self._is_csv, self._is_markdown = bool(kinds & {*DELIMITED}), "text/markdown" in kinds
        self._rows = _csv_rows(text) if self._is_csv else _markdown_rows(text)
        self._row, self._line, self._offset = _Row(), 0, 0

    def label(self, match: Match, section: str) -> str:
        """Return `section`, followed by the match's column name if the match is in a table."""
        may_be_row = self._is_csv or (self._is_markdown and re.search("[|…]", match.text))
        name = self._name(match) if may_be_row else ""
        return ", ".join(filter(None, [section, name and f"column {name}"]))

    def _name(self, match: Match) -> str:
        for row in itertools.islice(self._rows, max(0, match.line - self._line)):
            self._row, self._line, self._offset = row, self._line + 1, 0
            if self._line == match.line:  # An excerpt shows escapes resolved.
                self._row = row._replace(line=readable(row.line.encode()).decode(errors="replace"))
        row, before = self._row, match.text[: match.span[0]]
        if self._line != match.line:
            row = row._replace(opened="")
            if _index(match.text, row.delimiter) != len(row.names) - 1 or "…" in match.text:
                return ""
        elif before.startswith("…") and not row.line.startswith(match.text):  # An excerpt.
            start = row.line.find(match.text[1:].removesuffix("…"), self._offset)
            if start < 0:
                return ""
            before, self._offset = row.line[: start + len(before) - 1], start + 1
        at = _index(row.opened + before, row.delimiter)
        return row.names[at].strip() if at < len(row.names) else ""


def _index(before: str, delimiter: str) -> int:
    """Return a position's column index, given the text of its row before that position."""
    if not delimiter:
        return len(_BAR.findall(before.lstrip().removeprefix("|")))
    return _unquoted(before, delimiter).count(delimiter)


def _unquoted(record: str, delimiter: str) -> str:
    """Remove a CSV record's quoted fields. An unclosed quoted field is replaced by a NUL."""
    field = rf'(?<![^{delimiter}])"(?:[^"]++|"")*+("?)'
    return re.sub(field, lambda found: "" if found[1] else "\0", record)


def _markdown_rows(text: Text) -> Iterator[_Row]:
    names: tuple[str, ...] = ()
    previous = ""
    for line, following in itertools.pairwise(itertools.chain(_lines(text, math.inf), [""])):
        if "|" in line and "|" in following and _RULE.fullmatch(following):
            names = tuple(_BAR.split(line.strip().removeprefix("|")))
            yield _Row(line)
        else:
            # A sheet's table can go on after an empty line.
            if line.strip() and not (line.startswith("|") or ("|" in line and previous.strip())):
                names = ()
            yield _Row(line, names)
        previous = line


def _csv_rows(text: Text) -> Iterator[_Row]:
    from readroom.formats.tables import headers

    lines, opened = _lines(text, _CSV_REACH), ""
    head = list(itertools.islice(lines, headers.HEAD_ROWS))
    delimiter, header = headers.of_csv([f"{line[:_HEADER_CHARACTERS]}\n" for line in head])
    names = tuple(header.names) if header.names[1:] else ()
    for number, line in enumerate(itertools.chain(head, lines), 1):
        yield _Row(line, names if number >= header.start else (), delimiter, opened)
        if '"' in line:
            bare = _unquoted(opened + line, delimiter)
            opened = delimiter * bare.count(delimiter) + '"' if bare.endswith("\0") else ""


def _lines(text: Text, reach: float) -> Iterator[str]:
    at, pieces = text.start, [""]
    while at.offset < reach:
        content, at = text.decode(text.body.read(at.offset, CHUNK), at)
        first, *others = content.split(text.line_end)
        pieces.append(first)
        if others or not content:
            yield from ["".join(pieces), *others[:-1]]
            pieces = others[-1:]
        if not content:
            return
