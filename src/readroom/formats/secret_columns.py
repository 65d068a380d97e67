"""Find the cells of a table whose column has a secret's name, such as "password"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from readroom.core import lazy_re, secrets

_HEAD_LINES = 20
_QUOTED = rb'"(?P<quoted>(?:[^"]++|"")*+)"'
_MARKDOWN_HEADER = lazy_re.compile(rb"^\|(.*)\|\n\| --- \|", re.MULTILINE)
_MARKDOWN_CELL = lazy_re.compile(rb"\| ((?:\\\||[^|\n])*) (?=\|)")


class Header(NamedTuple):
    """The header of a CSV or TSV file."""

    delimiter: bytes
    is_secret: tuple[bool, ...]  # For each column.
    lines: int  # Up to and including the header.


def header_of(head: str) -> Header | None:
    """Return a CSV or TSV text's header row if a column is named like a secret, or else None."""
    is_first = True
    for number, line in enumerate(head.splitlines()[:_HEAD_LINES], 1):
        if (delimiter := max("\t,;|", key=line.count)) in line:
            names = re.findall(f'(?:^|[{delimiter}])("[^"]*"|[^{delimiter}]*)', line)
            found = tuple(secrets.is_secret_name(name.strip('" \ufeff')) for name in names)
            if any(found) and (is_first or number in _header_lines(head)):
                return Header(delimiter.encode(), found, number)
            is_first = False
    return None


def _header_lines(head: str) -> list[int]:
    """Return the line numbers of a CSV file's header rows, which may come after title lines."""
    from readroom.formats.tables import headers

    return [line for line, _ in headers.of_csv(head.splitlines(True)[:_HEAD_LINES])[1].rows]


def in_csv(data: bytes, header: Header, is_start: bool) -> Iterator[tuple[int, int]]:
    """Yield the spans of the secret cells in a chunk of a CSV file, which may start mid-record."""
    field = rb"(?:%b|(?P<bare>[^%b\r\n]*))(?P<end>[%b]|\r\n?|\n|\Z)"
    cells: list[tuple[int, int]] = []
    lines = 0
    for found in re.finditer(field % (_QUOTED, header.delimiter, header.delimiter), data):
        cells.append(found.span("bare" if found["quoted"] is None else "quoted"))
        if found["end"] != header.delimiter:
            lines += 1
            # The first record may have lost its start, so its cells are counted from its end.
            step = -1 if lines == 1 else 1
            if lines > header.lines or not is_start:
                pairs = zip(cells[::step], header.is_secret[::step], strict=False)
                yield from (span for span, is_secret in pairs if is_secret)
            cells = []


def in_markdown(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the spans of the secret cells in the tables of a converted document."""
    for header in _MARKDOWN_HEADER.finditer(data):
        names = (name.strip(b"* ").decode() for name in re.split(rb"(?<!\\)\|", header[1]))
        if any(is_secret := [secrets.is_secret_name(name.partition(" (")[0]) for name in names]):
            at = data.find(b"\n", header.end()) + 1
            while at and data.startswith((b"|", b"\n|"), at):  # A sheet's table may have a gap.
                end = data.find(b"\n", at + 1) + 1
                if _MARKDOWN_HEADER.match(data, at + data.startswith(b"\n", at)):
                    break
                cells = _MARKDOWN_CELL.finditer(data, at, end or len(data))
                pairs = zip(cells, is_secret, strict=False)
                yield from (cell.span(1) for cell, is_masked in pairs if is_masked)
                at = end
