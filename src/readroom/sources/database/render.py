"""Render schemas and rows as Markdown. No value from a database can end a cell, line or fence."""

import re
from collections.abc import Iterator, Sequence

from readroom.core import humanize
from readroom.core.call import Call
from readroom.core.source import MemoryBody
from readroom.formats import mime
from readroom.formats.documents import markdown
from readroom.formats.text import Text
from readroom.sources.database.model import CELL_CHARACTERS, Table

# A backslash is doubled only where it would escape something of ours, so paths stay searchable.
_BEFORE_BAR = re.compile(r"(\\*)\|")
_LINE_END = re.compile(r"\r\n|[\n\r\u2028\u2029]")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]")
_ID_BYTES = 32  # An id or a hash this short would pass for text in some old encoding.


def inline(text: str) -> str:
    """Escape text so that it stays within one line or table cell."""
    if "|" not in text and text.isprintable():
        return text
    text = _LINE_END.sub("\n", _BEFORE_BAR.sub(r"\1\1|", text))
    return humanize.escape_controls(markdown.escape(text))


def cell(value: object, omitted: set[str]) -> str:
    """Format a value as a Markdown cell, and add a reason to `omitted` if content is left out."""
    if value is None:
        return "NULL"
    is_cut = False
    if isinstance(value, bytes):
        size, _, digits = value.replace(bytes(1), b"").decode().partition(":")  # Perhaps UTF-16.
        value, is_cut = _blob_text(bytes.fromhex(digits)), int(size) > CELL_CHARACTERS
        if not value:
            omitted.update(["tables with binary values"] if int(size) else [])
            return f"[blob, {humanize.size(int(size))}]"
    if not isinstance(value, str):
        return str(value)
    if is_cut or len(value) > CELL_CHARACTERS:
        omitted.add("tables with values cut short")
        return f"{inline(value[:CELL_CHARACTERS])}… [cut at {CELL_CHARACTERS:,} characters]"
    return '"NULL"' if value == "NULL" else inline(value)


def _blob_text(data: bytes) -> str:
    """Return the text that a blob holds, or "" if it is binary."""
    if len(data) <= _ID_BYTES:
        short = data.decode("utf-8", "surrogateescape")
        return "" if _NOT_TEXT.search(short) else short
    if not mime.kind_of(body := MemoryBody(data)).is_text:
        return ""
    text = Text(body, Call())
    return text.decode(data[text.start.offset :], text.start)[0]


def table_header(names: Sequence[str]) -> list[str]:
    return [markdown.join_cells(map(inline, names)), markdown.join_cells("---" for _ in names)]


def title(table: Table) -> str:
    return f"{'View' if table.is_view else 'Table'} {inline(table.name)}"


def definition(table: Table) -> list[str]:
    """Return the Markdown paragraphs that describe a table's columns, keys and indexes."""
    columns = table_header(["Column", "Type", "Null", "Default", "Comment"])
    for c in table.columns:
        cells = c.name, c.type, "yes" if c.nullable else "no", c.default, c.comment
        columns.append(markdown.join_cells(map(inline, cells)))
    sql = humanize.escape_controls(_LINE_END.sub("\n", table.sql).strip())
    paragraphs = (
        table.comment and f"Comment: {inline(table.comment)}",
        f"It cannot be described: {inline(table.problem)}" if table.problem else "\n".join(columns),
        "\n".join(f"- {inline(line)}" for line in _constraints(table)),
        markdown.fenced(sql, "sql"),
    )
    return list(filter(None, paragraphs))


def _constraints(table: Table) -> Iterator[str]:
    if table.primary_key:
        yield f"Primary key: {_tuple(table.primary_key)}"
    for columns, target, targets, on_delete in table.foreign_keys:
        line = f"Foreign key: {_tuple(columns)} references {target} {_tuple(targets)}".rstrip()
        yield line + ("" if on_delete in ("", "NO ACTION") else f" on delete {on_delete.lower()}")
    for name, columns, unique, where in table.indexes:
        line = f"{'Unique index' if unique else 'Index'} {name}: {_tuple(columns)}"
        yield line + (where and f" where {where}")
    for check in table.checks:
        yield f"Check: {check}"


def _tuple(names: Sequence[str]) -> str:
    return f"({', '.join(names)})" if names else ""
